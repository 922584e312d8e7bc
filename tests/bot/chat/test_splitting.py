from hypothesis import given
from hypothesis import strategies as st

from bot.chat.outlet import Span
from bot.chat.splitting import split, text_of

SPANS = st.lists(
    st.builds(
        Span,
        st.text("ab.*`\n 字😀\u0301", min_size=1, max_size=80),
        st.sampled_from(["plain", "bold", "code", "block"]),
        st.sampled_from([None, "https://example.org"]),
        st.sampled_from(["", "py"]),
    ),
    max_size=6,
)


def within(limit):
    return lambda spans: len(text_of(spans)) <= limit


def styled_characters(spans):
    return [(character, span.style, span.link, span.language) for span in spans for character in span.text]


@given(SPANS, st.integers(12, 120))
def test_parts_fit_and_lose_nothing(spans, limit):
    def fits(part):
        return sum(len(span.text) + span.text.count("*") + 8 * (span.style != "plain") for span in part) <= limit

    parts = split(spans, fits)
    assert all(fits(part) and text_of(part).strip() for part in parts)
    before, after = styled_characters(spans), styled_characters(span for part in parts for span in part)
    assert [each for each in after if not each[0].isspace()] == [each for each in before if not each[0].isspace()]


def test_prefers_paragraphs_then_sentences_then_words():
    text = "One two three.\n\nFour. Five six seven. Eight nine ten eleven twelve"
    parts = [text_of(part) for part in split([Span(text)], within(26))]
    assert parts == ["One two three.\n\n", "Four. Five six seven. ", "Eight nine ten eleven ", "twelve"]


def test_a_block_moves_whole_if_it_can_and_else_breaks_between_lines():
    block = Span("  one\n  two\n  six", "block", language="py")
    assert split([Span("Look:\n"), block], within(20)) == [(Span("Look:\n"),), (block,)]
    halves = [(Span(text, "block", language="py"),) for text in ("  one\n  two\n", "  six")]
    assert split([block], within(15)) == halves


def test_keeps_an_emoji_whole():
    family = "👨‍👩‍👧"
    assert [text_of(part) for part in split([Span(family * 3)], within(12))] == [family * 2, family]
