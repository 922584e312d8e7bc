"""Trains the answer-oriented ranker against two discriminators: is a passage relevant, and does it hold the answer?"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from engine.errors import QuothError
from engine.evaluation.metrics import contains
from engine.evaluation.suites import sample
from engine.ranking.answer_ranker import AnswerRanker, Discriminator, Slate, slate_of
from engine.ranking.ranker import Ranked, rank
from engine.ranking.tadm import Tadm, pad
from engine.training.conversations import Suite, read_corpus
from engine.training.ranker import Example, Workshop
from engine.training.trainer import Plan, train

_CASES_A_SUITE = 800
_SAMPLES = 4
_ANSWER_WEIGHT = 0.25  # λ1
_REGULARISER_WEIGHT = 1.0  # λ2


@dataclass(frozen=True)
class Lesson:
    slate: Slate
    holds: Tensor
    """Whether each candidate holds the answer's words, be it by chance."""
    true: Tensor
    """Whether it also supports the answer. At least one does."""


class Game(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.generator = AnswerRanker(width)
        self.relevance = Discriminator(width)
        self.answer = Discriminator(width)


def train_answers(workshop: Workshop, tadm: Tadm, suites: Sequence[Path], out: Path, *, seed: int) -> AnswerRanker:
    model = fit(suite_lessons(workshop, tadm, suites), workshop.folder, seed=seed)
    out.mkdir(parents=True, exist_ok=True)
    save_file({name: weight.half() for name, weight in model.state_dict().items()}, out / "answers.safetensors")
    return model


def suite_lessons(workshop: Workshop, tadm: Tadm, suites: Sequence[Path]) -> list[Lesson]:
    """The candidates are TADM's shortlist, as in a reply."""
    lessons = []
    for folder in suites:
        cases = sample(folder / "train.jsonl", _CASES_A_SUITE, answerable=True)
        for example in workshop.examples(Suite(f"answers-{folder.name}", read_corpus(folder / "corpus.jsonl"), cases)):
            shortlist = [ranked for ranked in ranking_of(workshop, tadm, example) if ranked.probability]
            holds = torch.tensor([contains(ranked.passage.text, example.case.answers) for ranked in shortlist])
            true = holds & torch.tensor([ranked.passage.document in example.case.relevant for ranked in shortlist])
            if true.any():
                lessons.append(Lesson(slate_of(question_states(example), shortlist), holds, true))
    if not lessons:
        raise QuothError('No case has "answers" that stand word for word in its "relevant" documents.')
    return lessons


def ranking_of(workshop: Workshop, tadm: Tadm, example: Example) -> list[Ranked]:
    return rank(tadm, workshop.cross, example.question, example.features, example.passages)


def question_states(example: Example) -> Tensor:
    leading = example.features.states[0, 0]
    return leading[leading.any(-1)]


def fit(lessons: Sequence[Lesson], work: Path, *, seed: int, adversarial: bool = True, epochs: int = 2) -> AnswerRanker:
    torch.manual_seed(seed)
    game = Game(lessons[0].slate.question.shape[-1])
    plan, loss = Plan(epochs=epochs, rate=1e-2, seed=seed), partial(_loss, game, adversarial=adversarial)
    train(game, lessons, loss, plan, work / "answer-game.safetensors", size=lambda lesson: len(lesson.true))
    return game.generator.requires_grad_(False)


def _loss(game: Game, lessons: list[Lesson], *, adversarial: bool) -> Tensor:
    """The three players' losses, summed: no gradient of one reaches another. Trained plainly, the first is alone."""
    slate = Slate.stack([lesson.slate for lesson in lessons])
    true, holds = pad([lesson.true for lesson in lessons]), pad([lesson.holds for lesson in lessons])
    policy: Tensor = game.generator(slate)
    regulariser = -_mean(policy, true)
    if not adversarial:
        return regulariser

    drawn = torch.multinomial(policy.detach().exp(), _SAMPLES, replacement=True)
    relevance, answer = game.relevance(slate), game.answer(slate)
    fake = logsigmoid(-relevance.gather(1, drawn))
    relevance_loss = -_mean(logsigmoid(relevance), true) - fake.mean()
    answer_loss = -_mean(logsigmoid(answer), holds) - _mean(logsigmoid(-answer), slate.present & ~holds)

    cost = (fake - _ANSWER_WEIGHT * logsigmoid(answer.gather(1, drawn))).detach()
    reinforce: Tensor = ((cost - cost.mean(1, keepdim=True)) * policy.gather(1, drawn)).mean()
    return reinforce + _REGULARISER_WEIGHT * regulariser + relevance_loss + answer_loss


def _mean(values: Tensor, among: Tensor) -> Tensor:
    """Every question weighs the same."""
    return ((values * among).sum(1) / among.sum(1).clamp(min=1)).mean()
