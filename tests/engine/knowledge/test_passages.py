import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.knowledge.documents import Document, Section
from engine.knowledge.passages import split


def prose(words):
    return " ".join(["Ten short words make up each of these plain sentences."] * (words // 10))


def cut(text):
    return [section.text for section in split(Document("id", "", (Section(text),)))]


@pytest.mark.parametrize(
    ("paragraphs", "sizes"),
    [([200], [200]), ([220], [110, 110]), ([510], [170] * 3), ([190, 200], [190, 200]), ([60] * 4, [120, 120])],
)
def test_passages_are_even_and_end_where_the_text_does(paragraphs, sizes):
    passages = cut("\n\n".join(map(prose, paragraphs)))
    assert [len(passage.split()) for passage in passages] == sizes
    assert all(passage.endswith(".") for passage in passages)


def test_a_passage_never_crosses_a_section():
    sections = (Section("One.", "A", "page 1", "#a"), Section("Two.", "B"))
    assert split(Document("id", "", (*sections, Section(" ")))) == list(sections)


@pytest.mark.parametrize(
    "block", ["```\n" + "x = 1\n\n" * 90 + "```", "\n".join(f"{step}. {prose(30)}" for step in range(1, 10))]
)
def test_a_block_stays_whole_with_its_lead_in(block):
    assert f"Do this:\n\n{block}" in cut(f"{prose(150)}\n\nDo this:\n\n{block}\n\n{prose(150)}")


def test_each_piece_of_a_huge_code_block_is_fenced():
    passages = cut("```python\n" + "    x = 1\n" * 900 + "```")
    assert len(passages) > 1
    assert all(each.startswith("```python\n    x") and each.endswith("1\n```") for each in passages)


@pytest.mark.parametrize("unit", ["x", "字", "word ", "一句话。", "a\n"])
def test_text_without_stops_or_spaces_is_bounded(unit):
    passages = cut(unit * 20_000)
    assert max(map(len, passages)) <= 2500
    assert "".join(passages).count(unit.strip()) == 20_000


@given(st.lists(st.sampled_from([prose(70), "word " * 90, "\n\n", "\n1. Step", " Run:", "字" * 300, " "]), max_size=20))
def test_no_text_is_lost_or_repeated(parts):
    text = "".join(parts)
    assert "".join("".join(cut(text)).split()) == "".join(text.split())
