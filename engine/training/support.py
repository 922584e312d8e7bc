"""Trains the support scorer on responses that people labelled: BEGIN's dev files."""

import csv
from collections.abc import Iterator
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from engine.errors import QuothError
from engine.generation.support import Claim, SupportScorer, load_entailment, support_features
from engine.training.trainer import Plan, train


def read_begin(path: Path) -> Iterator[tuple[Claim, bool]]:
    with path.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            yield Claim(row["response"], row["knowledge"]), row["begin_label"] == "Fully attributable"


def train_support(folder: Path, device: torch.device, out: Path, *, seed: int) -> None:
    labelled = [row for path in sorted(folder.glob("begin/*/begin_dev_*.tsv")) for row in read_begin(path)]
    if not labelled:
        raise QuothError(f"{folder} holds no begin/ with dev files.")
    features = support_features(load_entailment(device), [claim for claim, _ in labelled])
    labels = torch.tensor([supported for _, supported in labelled], dtype=torch.float32)
    balance = (1 - labels.mean()) / labels.mean()
    torch.manual_seed(seed)
    model = SupportScorer()

    def loss(rows: list[int]) -> Tensor:
        return binary_cross_entropy_with_logits(model(features[rows]), labels[rows], pos_weight=balance)

    plan = Plan(epochs=60, batch=128, rate=3e-2, decay=0.01, seed=seed)
    train(model, range(len(labelled)), loss, plan, out / "support.safetensors")
