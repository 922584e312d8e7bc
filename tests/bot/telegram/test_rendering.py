from hypothesis import given
from hypothesis import strategies as st

from bot.chat.outlet import Span
from bot.telegram.rendering import WORD_JOINER, fits, render, render_plain
from tests.standins.telegram_rules import check_text, covered, overlap, pings

PIECES = ["@", "@alice", "/", "/forget", "@quoth_bot", "bob", "_", "*", "`", "<b>", "😀", "é", "漢", " ", "\n", "."]
TEXTS = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=6).map("".join)
STYLES = st.sampled_from(["plain", "bold", "italic", "code", "block"])
LINKS = st.sampled_from([None, None, "https://example.org/a", "tg://user?id=7", "TG://user?id=7"])
SPANS = st.lists(st.builds(Span, TEXTS, STYLES, LINKS), max_size=6).map(lambda spans: [*spans, Span(".")])


def wire(rendered):
    return [entity.to_dict() for entity in rendered.entities]


@given(SPANS)
def test_text_arrives_exactly_and_nothing_in_it_is_live(spans):
    rendered = render(spans)
    entities = wire(rendered)
    assert rendered.text == "".join(span.text for span in spans)
    assert pings(rendered.text, entities) == []
    check_text(rendered.text, entities)
    for code in (entity for entity in entities if entity["type"] in ("code", "pre")):
        assert [other for other in entities if overlap(code, other)] == [code]


@given(SPANS)
def test_the_plain_fallback_looks_the_same_and_nothing_in_it_is_live(spans):
    plain = render_plain(spans)
    assert plain.text.replace(WORD_JOINER, "") == render(spans).text.replace(WORD_JOINER, "")
    assert pings(plain.text) == []
    assert plain.entities == ()


def test_offsets_are_utf16_units():
    rendered = render(
        [Span("😀😀 "), Span("𝒷old", "bold", "https://example.org"), Span("x = 1", "block", language="python")]
    )
    assert [(entity["type"], covered(rendered.text, entity)) for entity in wire(rendered)] == [
        ("bold", "𝒷old"),
        ("text_link", "𝒷old"),
        ("pre", "x = 1"),
    ]
    assert rendered.entities[-1].language == "python"


def test_addresses_paths_and_fractions_are_left_alone():
    assert render([Span("Mail a@example.org, see https://example.org/a/b or /usr/bin, and/or 1/2.")]).entities == ()


def test_a_name_split_by_a_character_that_telegram_drops_is_inert():
    rendered = render([Span("@\u202ealice")])
    assert [covered(rendered.text, entity) for entity in wire(rendered)] == ["@\u202ealice"]


def test_a_lone_surrogate_can_be_sent():
    assert render([Span("a\ud83db", "bold")]).text == "a?b"


def test_what_fits():
    assert fits([Span("a" * 4096)])
    assert not fits([Span("a" * 4096), Span("b")])
    assert not fits([Span("@bob " + "a" * 4091)]), "the plain fallback would be too long"
    assert fits([Span("@bob " * 100)])
    assert not fits([Span("@bob " * 101)]), "Telegram would ignore the last entity, and ping"
