"""Trains the verdict on what the trained ranker and the frozen reader make of each case."""

import random
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits
from tqdm import tqdm

from engine.ranking.cues import previous_message, read_cues
from engine.ranking.ranker import rank
from engine.ranking.tadm import Tadm
from engine.ranking.verdict import Verdict, read_contenders, verdict_features
from engine.training.conversations import Suite
from engine.training.ranker import Example, Workshop
from engine.training.trainer import Plan, train

_CASES_A_SIDE = 160


@dataclass(frozen=True)
class _Judged:
    features: Tensor
    group: tuple[str, bool]
    answerable: bool


def train_verdict(workshop: Workshop, model: Tadm, suites: Iterable[Suite], out: Path, *, seed: int) -> None:
    """Within each suite and kind of question the two classes weigh the same, so that no suite's style is a clue."""
    examples = [example for suite in suites for example in workshop.examples(_sample(suite, seed))]
    rows = [row for example in tqdm(examples, "reading", mininterval=5) if (row := _judge(workshop, model, example))]
    sizes = Counter((row.group, row.answerable) for row in rows)
    torch.manual_seed(seed)
    verdict = Verdict()

    def weight(row: _Judged) -> float:
        return min(sizes[row.group, True], sizes[row.group, False]) / sizes[row.group, row.answerable]

    def loss(batch: list[_Judged]) -> Tensor:
        logits = verdict(torch.stack([row.features for row in batch]))
        labels = torch.tensor([float(row.answerable) for row in batch])
        return binary_cross_entropy_with_logits(logits, labels, torch.tensor(list(map(weight, batch))))

    train(
        verdict, rows, loss, Plan(epochs=80, batch=128, rate=5e-2, decay=0.01, seed=seed), out / "verdict.safetensors"
    )


def _sample(suite: Suite, seed: int) -> Suite:
    """Reading is the costly part, so a suite gives as many answerable cases as its unanswerable ones can balance."""
    cases, chosen = random.Random(seed).sample(suite.cases, len(suite.cases)), []
    for opening in (True, False):
        own = [case for case in cases if (len(case.turns) == 1) == opening]
        unanswerable = [case for case in own if not case.relevant][:_CASES_A_SIDE]
        chosen += unanswerable + [case for case in own if case.relevant][: len(unanswerable) * 3 // 2]
    return Suite(f"verdict-{suite.name}", suite.documents, chosen)


def _judge(workshop: Workshop, model: Tadm, example: Example) -> _Judged | None:
    """An answerable case whose passage was not read teaches nothing."""
    ranking = rank(model, workshop.cross, example.question, example.features, example.passages)
    contenders = read_contenders(workshop.reader, example.question, ranking)
    found = any(contender.ranked.passage.document in example.case.relevant for contender in contenders)
    if example.case.relevant and not found:
        return None
    previous = previous_message(read_cues(example.case.turns))
    features = verdict_features(workshop.cross, example.question, previous, ranking, contenders)
    return _Judged(features, (example.suite, bool(features[0])), found)
