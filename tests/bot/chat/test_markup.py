import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.chat.markup import highlight, parse
from bot.chat.outlet import Span
from bot.chat.splitting import text_of


@pytest.mark.parametrize(
    ("text", "spans"),
    [
        ("**a** _b_ [c](d) <i> `open", [Span("**a** _b_ [c](d) <i> `open")]),
        ("Use `x` or ``a`b``.", [Span("Use "), Span("x", "code"), Span(" or "), Span("a`b", "code"), Span(".")]),
        ("A\n```py\n  x\n\ny\n```\nB", [Span("A\n"), Span("  x\n\ny", "block", language="py"), Span("\nB")]),
        ("~~~\r\n`x`\r\n~~~", [Span("`x`", "block")]),
        ("````\n```\nx\n```\n````", [Span("```\nx\n```", "block")]),
        ("```sh\nmake ru", [Span("make ru", "block", language="sh")]),
        ("```x = 1\n```", [Span("x = 1", "block")]),
        ("```x``` y", [Span("x", "code"), Span(" y")]),
    ],
)
def test_only_code_is_markup(text, spans):
    assert list(parse(text)) == spans


@given(st.lists(st.sampled_from(["`", "```", "~~~", "\n", "\r\n", " ", "é", "字", "*", "😀"])).map("".join))
def test_only_delimiters_are_dropped(text):
    def words(text):
        return [character for character in text if character not in "`~ \r\n"]

    assert words(text_of(parse(text))) == words(text)


def test_an_answer_is_set_in_bold_where_it_stands_whole_outside_code():
    spans = parse("In 1985 `85` cost 85 pounds.")
    assert highlight(spans, "85") == (*spans[:2], Span(" cost "), Span("85", "bold"), Span(" pounds."))
    assert highlight(spans, None) == highlight(spans, "198") == spans
