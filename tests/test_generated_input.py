"""Generated input to the parsers and renderers: each gives a result or a plain refusal, and nothing else."""

import contextlib
import random
from types import SimpleNamespace

import pytest
import telegram
from hypothesis import given
from hypothesis import strategies as st

from bot.chat.markup import parse, parse_unfinished
from bot.chat.splitting import split, text_of
from bot.discord import markdown
from bot.discord.outlets import MAX_CONTENT
from bot.discord.reading import read_subjects, read_text
from bot.discord.shards import parse_shards
from bot.telegram import rendering
from bot.telegram.reading import command_in, invocation_of, message_of
from engine.errors import QuothError
from engine.knowledge.drafts import draft
from engine.knowledge.readers.file import File
from engine.quotes.formats import read_quotes
from tests.engine.knowledge.readers.handbook import FORMATS

PIECES = [
    *("<@1>", "<@!2>", "<@&3>", "<#4>", "<a:wave:5>", "<@", ">", "9" * 30, "@everyone", "@quoth_bot", "/ask", "/start"),
    *(
        "```",
        "`",
        "~~~",
        "**",
        "_",
        "[",
        "](",
        ")",
        "https://a.example/",
        "\n",
        "\r",
        " ",
        "\0",
        "\u202e",
        "😀",
        "-",
        "/",
    ),
]
BYTES = [
    b"\0",
    b"\xff",
    b"\n",
    b'"',
    b",",
    b"<",
    b">",
    b"{{",
    b"[[",
    b"]",
    b"}",
    b"\\ud800",
    b"&#xD800;",
    b"1e999",
    b"#",
]

texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=20).map("".join)


def damaged(data, chance):
    for _ in range(chance.randint(1, 4)):
        start = chance.randrange(len(data) + 1)
        end = start + chance.choice([0, 0, 1, 8, 200])
        data = data[:start] + chance.choice([*BYTES, b"", data[start:end] * 20]) + data[end:]
    return data


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("suffix", FORMATS)
def test_a_damaged_document_is_refused_or_read_into_text_that_can_be_stored(suffix):
    chance, whole = random.Random(suffix), FORMATS[suffix]()
    for _ in range(25):
        with contextlib.suppress(QuothError):
            for document in draft(File.named(f"handbook{suffix}", damaged(whole, chance))).drafts:
                for piece in document.pieces:
                    wording = piece.wording
                    assert wording.text.strip()
                    assert b"\0" not in f"{document.key} {wording.title} {wording.heading} {wording.text}".encode()


@pytest.mark.parametrize(
    ("name", "whole"),
    [
        ("q.jsonl", b'{"id": "a", "text": "Haste makes waste.", "situations": ["A rush"]}\n{"text": "Look first."}'),
        ("q.json", b'{"quotes": [{"text": "Haste makes waste.", "author": "Anon"}, "Look first."]}'),
        ("q.csv", b'text,author\n"Haste, they say, makes waste.",Anon\nLook first.,\n'),
        ("q", b"Haste makes waste.\n  -- Anon\n%\nLook first.\n%\n"),
    ],
)
def test_a_damaged_quote_file_is_refused_or_read_into_text_that_can_be_stored(tmp_path, name, whole):
    chance = random.Random(name)
    for _ in range(50):
        (file := tmp_path / name).write_bytes(damaged(whole, chance))
        with contextlib.suppress(QuothError):
            for quote in read_quotes(file).quotes:
                assert quote.text.strip() and f"{quote.id} {quote.text} {quote.author}".encode()


@given(texts)
def test_discords_tags_become_names(text):
    plain = read_text(SimpleNamespace(user=None), text, None, {1: "Ada"})
    assert "Ada" in plain or "<@1>" not in text
    assert all(subject.key.startswith("discord:") for subject in read_subjects(text, None, {}))


@given(texts, st.sampled_from(["private", "supergroup"]))
def test_any_telegram_text_is_a_message_or_a_command(text, kind):
    api = SimpleNamespace(id=1, username="quoth_bot")
    message = telegram.Message.de_json({"message_id": 2, "date": 1, "chat": {"id": -3, "type": kind}, "text": text})
    assert len(message_of(api, message).text) <= len(text)
    if command := command_in(message):
        assert text.startswith("/") and invocation_of(api, message, command).argument in text


@given(st.text("0123456789-/, x", max_size=7))
def test_shards_are_in_range_or_refused(setting):
    with contextlib.suppress(QuothError):
        shards = parse_shards(setting)
        assert shards and all(0 <= shard.id < shard.count for shard in shards)


@pytest.mark.parametrize("piece", ["`", "` ``", "~~~\n", " ", "\n", "*", "@a", "/a", ":a", "1", "https://a(", "😀"])
def test_a_long_run_of_markup_is_delivered_in_parts_that_fit(piece):
    spans = parse_unfinished(text := f"a{piece * (4200 // len(piece))}z")
    assert spans == parse(text)
    for fits in (lambda part: len(markdown.render(part)) <= MAX_CONTENT, rendering.fits):
        parts = split(spans, fits)
        assert all(map(fits, parts)) and "".join("".join(map(text_of, parts)).split()) == "".join(
            text_of(spans).split()
        )
