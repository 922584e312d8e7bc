import pytest

from bot.chat import phrases, tables
from bot.chat.cipher import erase_sealed
from bot.chat.outlet import Undeliverable
from engine.quotes.quote import Quote
from tests.bot.chat.room import ADA, BOB, HALL, Room, message, person, place, rows

CLEO, MODERATOR = person("Cleo"), person("Mod", moderator=True)


@pytest.fixture
def stored(engine):
    async def stored(space=HALL.space):
        return [(quote.text, quote.author) for quote in await engine.quote_store.all(space)]

    return stored


@pytest.mark.parametrize(
    ("typed", "text", "author"),
    [
        ("Less is more — Robert Browning", "Less is more", "Robert Browning"),
        ("“Less is more.” - ada_99", "Less is more.", "ada_99"),
        ("Wait — then act -- Martin Luther King Jr.", "Wait — then act", "Martin Luther King Jr."),
        ("Life — what a thing", "Life — what a thing", None),
        ("Trust me — I know better.", "Trust me — I know better.", None),
        ('"Yes" means "no"', '"Yes" means "no"', None),
    ],
)
async def test_a_typed_quote_may_name_its_author_and_meaning(room, engine, typed, text, author):
    assert (await room.command("addquote", f"{typed} | Why")).startswith("Added q1")
    assert await engine.quote_store.all(HALL.space) == [Quote("q1", text, author, meaning="Why")]
    assert await room.command("addquote", typed) == phrases.QUOTE_DUPLICATE


@pytest.mark.sqlite
async def test_a_message_is_saved_word_for_word_and_encrypted(room, stored, settings):
    await room.command("addquote", target=message("Marmalade — Always | ever", author=person("Paddington")))
    assert await stored() == [("Marmalade — Always | ever", "Paddington")]
    files = b"".join(path.read_bytes() for path in settings.home.glob("quoth.db*"))
    assert b"Marmalade" not in files and b"Paddington" not in files


async def test_what_cannot_be_added_is_explained(chat, room, stored):
    assert "Give me the quote" in await room.command("addquote")
    assert "no text" in await room.command("addquote", target=message(""))
    assert "4,000" in await room.command("addquote", "x" * 4001)
    staff = Room(chat, place("1", "11", restricted=True))
    assert await staff.command("addquote", target=message("Secret.")) == phrases.SAVE_RESTRICTED
    assert await stored() == []


async def test_search_lists_the_newest_first_and_counts_the_rest(room, engine):
    await engine.quote_store.add(HALL.space, [Quote("", f"Saying {n}") for n in range(1, 11)])
    lines = (await room.command("findquote")).splitlines()
    assert (lines[0], lines[-1]) == ("q10 “Saying 10”", "…and 2 more.")
    assert await room.command("findquote", "saying 7") == "q7 “Saying 7”"


async def test_nothing_crosses_a_space(chat, room, stored):
    await room.command("addquote", "Ours alone.")
    other = Room(chat, place("2", "20"))
    assert await other.command("findquote", "ours") == phrases.NO_QUOTE_MATCHES
    assert await other.command("exportquotes") == phrases.NO_OWN_QUOTES
    assert "Give me the id" in await other.command("removequote", "q1", author=MODERATOR)
    assert await stored() == [("Ours alone.", None)]


@pytest.mark.parametrize("remover", [ADA, BOB, MODERATOR])
async def test_removal_is_for_moderators_and_whoever_added_or_said_it(room, stored, remover):
    await room.command("addquote", target=message("Oops.", author=BOB))
    assert await room.command("removequote", "q1", author=CLEO) == phrases.QUOTE_NOT_YOURS
    assert await room.command("removequote", "1", author=remover) == phrases.QUOTE_REMOVED
    assert await stored() == []


async def test_forget_erases_saved_messages_and_the_record_of_sending_them(chat, room, engine, database, stored):
    await room.command("addquote", target=message("Oops.", author=BOB))
    await room.command("addquote", "Less is more.", author=BOB)
    engine.bank = await engine.quote_store.get(["q1"], [HALL.space])
    await room.command("quote", "mistakes")
    await room.press(room.last_id, room.last.buttons[0].data)
    assert await rows(database, tables.turns)
    await Room(chat, place("2", "20")).command("forget", author=BOB)
    assert (await stored(), await rows(database, tables.turns)) == ([("Less is more.", None)], [])


async def test_a_lost_key_costs_only_the_quotes_from_chat(room, engine, database, stored):
    await room.command("addquote", "From chat.")
    await engine.quote_store.add(HALL.space, [Quote("", "From a file.")])
    await erase_sealed(database)
    assert await stored() == [("From a file.", None)]


async def test_the_terminal_is_shown_its_export_and_no_card_buttons(chat):
    terminal = Room(chat, place(platform="terminal"))
    await terminal.command("addquote", "Less is more.")
    assert '"q1","Less is more."' in await terminal.command("exportquotes")
    await terminal.command("quote", "patience")
    assert [button.label for button in terminal.last.buttons] == ["Send 1", "Send 2", "Send 3", "More"]


async def test_an_export_that_cannot_be_sent_is_explained(chat, monkeypatch):
    class NoFiles(Room):
        async def send(self, post):
            if post.file:
                raise Undeliverable("no permission")
            return await super().send(post)

    await (room := NoFiles(chat)).command("addquote", "Less is more.")
    assert "not allowed to send files" in await room.command("exportquotes")
    monkeypatch.setattr("bot.chat.call.MAX_UPLOAD_BYTES", 10)
    assert "too many" in await room.command("exportquotes")
