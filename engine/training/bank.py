"""What depends on CAGAR's weights: the distress detector, and the built-in bank's encodings."""

import random
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from engine.quotes.builtin import builtin_quotes
from engine.quotes.distress import DistressDetector
from engine.quotes.recommender import Recommender
from engine.training.conversations import TEXT, written_cases
from engine.training.intents import read_lines
from engine.training.trainer import Plan, train

_ORDINARY = 1500
_CAUTION = 1.4  # A glib proverb costs more than a withheld one.


def finish_bank(device: torch.device, out: Path, *, seed: int) -> None:
    recommender = Recommender(device, out)
    recommender.save_bank(out / "bank.safetensors")
    train_distress(recommender, out, seed=seed)


def train_distress(recommender: Recommender, out: Path, *, seed: int) -> None:
    sad = read_lines(TEXT / "moods" / "distress.txt")
    ordinary = [situation for quote in builtin_quotes() for situation in quote.situations]
    ordinary += [line for path in sorted((TEXT / "intents").glob("*.txt")) for line in read_lines(path)]
    ordinary += sorted({case.turns[-1].text for case in written_cases("*")})
    calm = read_lines(TEXT / "moods" / "everyday.txt") + random.Random(seed).sample(ordinary, _ORDINARY)
    vectors = recommender.sketcher.encoder.embed(sad + calm)
    labels = (torch.arange(len(vectors)) < len(sad)).float()
    torch.manual_seed(seed)
    model = DistressDetector(vectors.shape[1])

    def loss(rows: list[int]) -> Tensor:
        balance = torch.tensor(_CAUTION * len(calm) / len(sad))
        return binary_cross_entropy_with_logits(model(vectors[rows]), labels[rows], pos_weight=balance)

    train(
        model,
        range(len(vectors)),
        loss,
        Plan(epochs=30, batch=64, rate=1e-2, decay=0.3, seed=seed),
        out / "distress.safetensors",
    )
