import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.chat.outlet import Span
from bot.discord.markdown import render
from tests.standins.discord_markdown import displayed, parse

FRAGMENTS = [
    *"*_~`|\\<>[]()#-:@.1a é😀\n",
    *["**", "```", "||", "~~", "# ", "-# ", "> ", ">>> ", "- ", "1. ", "](", ":smile:", "@everyone", "@here"],
    *["<@1>", "<@&2>", "<#3>", "<t:4:R>", "<:a:5>", "</ask:6>", "https://", "https://a.example/b_c_", "ftp://x"],
]
texts = st.lists(st.sampled_from(FRAGMENTS), max_size=8).map("".join)
inline_spans = st.lists(st.builds(Span, texts, st.sampled_from(["plain", "bold", "italic", "code"])), max_size=4)
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=300)


def links(content):
    return {run.link for run in parse(content) if run.link}


@seeded
@given(inline_spans)
def test_readers_see_each_character_in_its_own_style_and_no_other(spans):
    content = render(spans)
    assert displayed(content) == "".join(span.text for span in spans)
    shown = [(character, run) for run in parse(content) for character in run.text.replace("\u200b", "")]
    for (character, run), style in zip(shown, [span.style for span in spans for _ in span.text], strict=True):
        assert run.styles <= {style}
        assert run.styles == {style} - {"plain"} or run.link or character.isspace()
        assert run.link in (None, run.text)


@seeded
@given(texts, texts.filter(str.strip), texts, texts)
def test_nothing_breaks_out_of_a_code_block(before, code, language, after):
    content = render([Span(before), Span(code, "block", language=language), Span(after)])
    assert displayed(content) == before + code.strip("\n") + after
    assert [run.styles for run in parse(content) if run.styles] == [{"block"}]


@seeded
@given(texts, texts, texts)
def test_a_link_keeps_its_label_and_leads_to_its_address(before, label, after):
    content = render([Span(before + " "), Span(label, link="https://docs.example/a_b"), Span(" " + after)])
    assert label in displayed(content)
    assert "https://docs.example/a_b" in links(content)
    assert all(run.link in (None, run.text, "https://docs.example/a_b") and not run.styles for run in parse(content))


@pytest.mark.parametrize(
    ("text", "url"),
    [
        ("See https://a.example/snake_case_name?x=1&y=*2#top.", "https://a.example/snake_case_name?x=1&y=*2#top"),
        ("(https://a.example/Mercury_(planet))", "https://a.example/Mercury_(planet)"),
        ("[your bank](https://elsewhere.example)", "https://elsewhere.example"),
    ],
)
def test_urls_stay_usable_and_bring_no_preview(text, url):
    content = render([Span(text)])
    assert f"<{url}>" in content
    assert (displayed(content), links(content)) == (text, {url})


def test_an_address_cannot_break_out_of_its_link():
    content = render([Span("Notes", link="https://a.example/my notes>) **x**")])
    assert content == "[Notes](<https://a.example/my%20notes%3E%29%20%2A%2Ax%2A%2A>)"


def test_only_web_addresses_become_links():
    assert render([Span("Notes", link="file:///notes.md")]) == "Notes"


def test_ordinary_prose_is_left_alone():
    prose = "Well-known fact: it's 3.5 km (about 2 miles), open 9:30 to 5 > mail a@b.example, #1 choice!"
    assert render([Span(prose)]) == prose
