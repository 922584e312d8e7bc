import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.knowledge import index, index_vectors
from engine.knowledge.index import ShelfIndex
from engine.knowledge.index_keys import Keys
from engine.knowledge.sentences import split_sentences
from engine.knowledge.terms import terms


def row(number, text, vector=(1, 0)):
    return number, Keys(np.array(vector, np.float16), np.array(terms(text), np.uint32), 0).pack()


def by_keywords(shelf, text):
    query = np.unique(np.array(terms(text), np.uint32))
    return shelf.by_keywords(query, np.ones(len(query), np.float32), 1).tolist()


@pytest.mark.parametrize(
    ("query", "found"),
    [("BOATS", [1]), ("cafe", [2]), ("图书馆在哪里", [3]), ("книгу", [4]), ("zebra", []), ("the", [])],
)
def test_keywords_match_across_case_inflection_accents_and_scripts(query, found):
    texts = ["Booking a boat", "The café", "学校的图书馆九点开门", "Новые книги", ""]
    assert by_keywords(ShelfIndex([row(number, text) for number, text in enumerate(texts, 1)]), query) == found


def test_an_update_drops_the_old_and_finds_the_new():
    shelf = ShelfIndex([row(1, "old boat"), row(2, "oar", (0, 1))])
    shelf.update({2, 3}, [row(3, "new boat")])
    assert by_keywords(shelf, "old boat") == [3]
    assert shelf.vectors.search(np.array([[1, 0]], np.float32), 5) == [[3, 2]]


def test_a_growing_shelf_turns_approximate_and_still_finds_each_passage(monkeypatch):
    for module in (index, index_vectors):
        monkeypatch.setattr(module, "EXACT_UP_TO", 5000)
    vectors = np.random.default_rng(0).normal(size=(8000, 32)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    rows = [row(number, "", vector) for number, vector in enumerate(vectors)]
    shelf = ShelfIndex(rows[:100])
    shelf.update(range(8000), rows[100:])
    shelf.update(range(1, 8000), [])
    assert shelf.vectors.approximate
    assert shelf.vectors.search(vectors[1:50], 1) == [[number] for number in range(1, 50)]
    assert shelf.vectors.search(vectors[:1], 1) != [[0]]


@pytest.mark.parametrize(
    "sentences",
    [
        ["Dr. Lee met J. R. Hart in the U.S. in 1990.", 'He said "Hi."', "Pi is 3.14!"],
        ["Run `a. B` now.", "It is No. 5."],
        ["你好。", "世界！"],
    ],
)
def test_sentences_end_where_readers_end_them(sentences):
    assert split_sentences(" ".join(sentences)) == sentences


def test_steps_and_code_stay_whole():
    parts = ["Do this:", "1. Open it. Wait.\n2. Close it.", "```\na. B\n\nc\n```", "- Be kind. No insults.", "Done."]
    assert split_sentences("\n\n".join(parts)) == parts


def test_a_lone_step_with_many_lines_is_no_trap():
    assert len(split_sentences("1. Install it" + "\n    more text here" * 300)) == 1


@given(st.text(alphabet="aB1. \n`?。"))
def test_splitting_loses_nothing(text):
    assert "".join("".join(split_sentences(text)).split()) == "".join(text.split())
