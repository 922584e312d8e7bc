"""Trains a sentence selector."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from engine.selection.selectors import Glks, Selector, build_selector
from engine.selection.texts import Encode, Texts
from engine.training.choices import Choice, choice_loss
from engine.training.trainer import Plan, train

_SENTENCES = 10  # As in §3.3.1. Heads that read vectors alone can afford every sentence.


def train_selector(
    name: str, choices: Sequence[Choice], encode: Encode, out: Path, *, seed: int, epochs: int = 2, rate: float = 5e-3
) -> Selector:
    torch.manual_seed(seed)
    head = build_selector(name)
    if isinstance(head, Glks):  # It alone must learn not to repeat itself.
        choices = [replace(choice, candidates=(*choice.candidates, *choice.said)) for choice in choices]

    def loss(batch: list[Choice]) -> Tensor:
        if head.reads_tokens:
            batch = [choice.among(_SENTENCES) for choice in batch]
        context = Texts.of(encode, [choice.context for choice in batch], head.turns)
        scores = head(context, Texts.of(encode, [choice.candidates for choice in batch]))
        return choice_loss(scores, [choice.right for choice in batch])

    plan = Plan(epochs=epochs, batch=16 if head.reads_tokens else 32, rate=rate, seed=seed)
    train(head, choices, loss, plan, out / f"selector-{name}.safetensors", size=lambda choice: len(choice.candidates))
    return head
