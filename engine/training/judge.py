"""Trains the judge's probe. A question's wrong passages are negatives too, so its wording alone is no clue."""

import random
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits
from tqdm import tqdm

from engine.models import Models
from engine.ranking.answer_ranker import prefer_answers
from engine.ranking.cues import previous_message, read_cues
from engine.ranking.judge import Probe, hearings, sense, weights_name
from engine.ranking.ranker import rank, read
from engine.ranking.verdict import read_contenders, verdict_features
from engine.training.conversations import Suite, written_cases
from engine.training.memo import Memo
from engine.training.ranker import Workshop
from engine.training.trainer import Plan, train

_PUBLIC, _WRITTEN, _OF_COMMUNITIES = 130, 120, 1000  # Cases of a suite, on each side.
_PENALTY = 6e-5


@dataclass(frozen=True)
class Heard:
    suite: str
    state: Tensor
    clues: Tensor
    answers: bool


def train_judge(workshop: Workshop, models: Models, suites: Iterable[Suite], out: Path, *, seed: int) -> None:
    rows = [row for suite in suites for row in hear(workshop, models, sample(suite, seed))]
    fit(rows, out / f"{weights_name(models.generator_name)}.safetensors", seed=seed)


def sample(suite: Suite, seed: int) -> Suite:
    """The communities are the nearest thing to real use, and give the most."""
    cases, chosen = random.Random(seed).sample(suite.cases, len(suite.cases)), []
    written = {case.id for case in written_cases(suite.name)}
    for answerable, is_written in product((True, False), repeat=2):
        most = _OF_COMMUNITIES if suite.name == "communities" else _WRITTEN if is_written else _PUBLIC
        alike = [case for case in cases if (bool(case.relevant), case.id in written) == (answerable, is_written)]
        chosen += alike[:most]
    return Suite(f"judge-{suite.name}", suite.documents, chosen)


@torch.no_grad()
def hear(workshop: Workshop, models: Models, suite: Suite) -> Iterator[Heard]:
    memo = workshop.folder / f"{weights_name(models.generator_name)}.memo"
    states = Memo[str, Tensor](lambda requests: [sense(models.generator, each) for each in requests], memo)
    for example in tqdm(workshop.examples(suite), "hearing", mininterval=10):
        question, previous = example.question, previous_message(read_cues(example.case.turns))
        ranking = rank(models.tadm, workshop.cross, question, example.features, example.passages)
        leading = read(workshop.sketcher, example.case.turns[-1:]).sketches[0].leading
        ranking = prefer_answers(models.answers, question, leading, ranking)
        contenders = read_contenders(workshop.reader, question, ranking)
        first = models.verdict.confidence(verdict_features(workshop.cross, question, previous, ranking, contenders))
        score = partial(_sentence_scores, workshop, question)
        for hearing in hearings(score, question, previous, ranking, contenders, first):
            answers = hearing.evidence.passage.document in example.case.relevant
            (state,) = states([hearing.request])
            yield Heard(suite.name, state, torch.tensor(hearing.clues), answers)
            if answers:  # As in a reply, the hearing ends here.
                break


def fit(rows: Sequence[Heard], target: Path, *, seed: int) -> Probe:
    states, clues = torch.stack([row.state for row in rows]), torch.stack([row.clues for row in rows])
    labels = torch.tensor([float(row.answers) for row in rows])
    sizes = Counter((row.suite, row.answers) for row in rows)
    weights = torch.tensor(
        [(1 + sizes[row.suite, not row.answers] / sizes[row.suite, row.answers]) / 2 for row in rows]
    )
    torch.manual_seed(seed)
    probe = Probe(states.shape[1])
    probe.centre.copy_(states.mean(0))
    probe.spread.copy_(states.std(0) + 1e-3)

    def loss(batch: list[int]) -> Tensor:
        error = binary_cross_entropy_with_logits(probe(states[batch], clues[batch]), labels[batch], weights[batch])
        return error.add(probe.state.weight.square().sum(), alpha=_PENALTY)

    train(probe, range(len(rows)), loss, Plan(epochs=40, batch=128, rate=3e-2, decay=0, seed=seed), target)
    return probe


def _sentence_scores(workshop: Workshop, question: str, sentences: Sequence[str]) -> list[float]:
    return workshop.cross([(question, sentence) for sentence in sentences])[:, 0].tolist()
