import pytest
import torch

from engine.selection.names import HEADS
from engine.selection.selectors import build_selector
from engine.selection.sentences import head_scorer, load_selector
from engine.selection.texts import Recent, Texts
from engine.training.choices import Choice, TfIdf
from engine.training.selectors import train_selector

FACTS = (
    "Honey bees live in hives of up to fifty thousand workers.",
    "The violin has four strings, tuned in fifths.",
    "Volcanoes erupt when magma rises through the crust.",
)
REMARKS = ("I keep bees.", "I play the violin.", "I climbed a volcano.")


@pytest.mark.parametrize("name", HEADS)
def test_a_shipped_selector_finds_the_sentence_whatever_pads_it(name, encode):
    head = load_selector(name, None)
    scores = head_scorer(head, encode)(["I play the violin.", "Hello!"], FACTS)
    assert scores.index(max(scores)) == 1
    context = Texts.of(encode, [["I play the violin.", "Hello!"], REMARKS], head.turns)
    padded = head(context, Texts.of(encode, [FACTS, (*FACTS, *REMARKS)]))
    assert padded[0, :3].tolist() == pytest.approx(scores, abs=1e-3)


@pytest.mark.parametrize("name", ["average-bilinear", "gru-multi-head", "shallow-dimension-wise", *HEADS[-4:]])
def test_a_selector_learns_to_answer_an_earlier_turn(name, encode, tmp_path):
    choices = [Choice((REMARKS[at - 1], REMARKS[at]), FACTS, frozenset({at})) for at in range(3)]

    def picks(head):
        return [int(torch.tensor(head_scorer(head, encode)(each.context, FACTS)).argmax()) for each in choices]

    assert picks(build_selector(name).eval()) == [2, 0, 1]
    train_selector(name, choices, encode, tmp_path, seed=0, epochs=10, rate=0.05)
    assert picks(load_selector(name, tmp_path)) == [0, 1, 2]


def test_glks_moves_on_from_what_it_has_said(encode):
    sentences = ["The violin has four strings, tuned in fifths.", "Violins were first made in Italy."]
    score = head_scorer(load_selector("glks", None), encode)
    for said in (0, 1):
        scores = score(["I love the violin.", sentences[said], "Tell me about violins."], sentences)
        assert scores[said] < scores[1 - said]


def test_odd_texts_get_finite_scores(encode):
    score = head_scorer(load_selector("dam", None), encode)
    assert torch.tensor(score(["", "🎻"], ["", "[SEP]", "word " * 3000])).isfinite().all()
    assert score(["Anything?"], []) == []


def test_a_cache_smaller_than_a_request_still_answers_it():
    asked = []
    recent = Recent(lambda texts: asked.extend(texts) or [text.upper() for text in texts], 2)
    assert recent(["a", "b", "a", "c"]) == ["A", "B", "A", "C"]
    assert recent(["c", "b"]) == ["C", "B"]
    assert asked == ["a", "b", "c", "b"]


def test_a_reply_is_labelled_with_its_source_or_with_none():
    similarity = TfIdf(FACTS)
    assert similarity.source("Yes, it has four strings.", FACTS, 0.1) == 1
    assert similarity.source("Good night!", FACTS, 0.1) is None
