import pytest
import torch

from engine.knowledge.documents import Passage
from engine.ranking.answer_ranker import AnswerRanker, Slate, prefer_answers
from engine.ranking.ranker import Ranked
from engine.ranking.sketch import Sketch
from engine.training import answers
from engine.training.answers import Lesson, fit

WIDTH = 32
WHO, WHEN, PERSON, DATE = torch.randn(4, WIDTH, generator=torch.Generator().manual_seed(0))


def sketch(kind):
    states = torch.randn(int(torch.randint(2, 6, ())), WIDTH)
    states[1] = kind + 0.3 * states[1]
    return Sketch(states[:1], states)


def lessons(count):
    """The retriever cannot tell the passage that names a person from the one that gives a date."""
    made = []
    for number in range(count):
        sketches = [sketch(PERSON), sketch(DATE), *(sketch(torch.randn(WIDTH)) for _ in range(number % 3))]
        true = torch.arange(len(sketches)) == number % 2
        made.append(Lesson(Slate.of([WHO, WHEN][number % 2][None], sketches, torch.rand(len(sketches))), true, true))
    return made


def accuracy(model, tests):
    return sum(bool(each.true[model(Slate.stack([each.slate])).argmax()]) for each in tests) / len(tests)


@pytest.mark.parametrize("teacher", ["labels", "both", "discriminators"])
def test_it_learns_which_passage_holds_the_kind_of_answer_asked_for(tmp_path, monkeypatch, teacher):
    if teacher == "discriminators":  # REINFORCE is then the generator's only gradient.
        monkeypatch.setattr(answers, "_REGULARISER_WEIGHT", 0)
    torch.manual_seed(0)
    training, tests = lessons(256), lessons(60)
    assert accuracy(AnswerRanker(WIDTH), tests) < 0.6
    assert accuracy(fit(training, tmp_path, seed=0, adversarial=teacher != "labels", epochs=8), tests) > 0.9


def test_only_a_factual_question_reorders_the_shortlist(tmp_path):
    torch.manual_seed(0)
    model = fit(lessons(256), tmp_path, seed=0, epochs=8)
    kinds = {"date": (DATE, 0.6), "person": (PERSON, 0.4), "unlisted": (PERSON, 0.0)}
    ranking = [
        Ranked(Passage(0, name, "", "", sketch=sketch(kind).pack()), probability, 0.0, torch.zeros(0))
        for name, (kind, probability) in kinds.items()
    ]
    weighed = prefer_answers(model, "Who built it?", WHO[None], ranking)
    assert [ranked.passage.document for ranked in weighed] == ["person", "date", "unlisted"]
    assert sum(ranked.probability for ranked in weighed) == pytest.approx(1)
    assert prefer_answers(model, "Is it open?", WHO[None], ranking) == ranking


def test_padding_changes_no_score(tmp_path):
    torch.manual_seed(0)
    made = lessons(64)
    model = fit(made, tmp_path, seed=0)
    together = model(Slate.stack([each.slate for each in made[:6]]))
    for row, each in zip(together, made, strict=False):
        torch.testing.assert_close(row[: len(each.true)], model(Slate.stack([each.slate]))[0])
