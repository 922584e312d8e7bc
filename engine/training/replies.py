"""Trains CSN and KPN to choose a conversation's next reply."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from engine.selection import csn
from engine.selection.csn import ReplyRanker
from engine.selection.kpn import Kpn, Situation
from engine.selection.texts import Encode, Texts
from engine.training.choices import Choice, choice_loss, marks
from engine.training.trainer import Plan, train

_REPLIES = 5
_LAMBDA = 0.5


def grounds(encode: Encode, batch: Sequence[Choice]) -> tuple[Texts, Texts]:
    context = Texts.of(encode, [choice.context for choice in batch], csn.TURNS)
    return context, Texts.of(encode, [choice.document for choice in batch])


def candidates(encode: Encode, batch: Sequence[Choice]) -> Texts:
    return Texts.of(encode, [choice.candidates for choice in batch])


def situation(encode: Encode, batch: Sequence[Choice]) -> Situation:
    goals, facts = [choice.goals for choice in batch], [choice.document for choice in batch]
    return Situation.of(encode, [choice.turns for choice in batch], goals, facts)


def train_coarse(model: ReplyRanker, choices: Sequence[Choice], encode: Encode, plan: Plan, target: Path) -> None:
    """The cheap part, with the rest of the batch's replies as the wrong ones."""

    def loss(batch: list[Choice]) -> Tensor:
        replies = Texts.of(encode, [[choice.candidates[0] for choice in batch]])
        return cross_entropy(model.coarse(*grounds(encode, batch), replies), torch.arange(len(batch)))

    train(model, choices, loss, plan, target)


def train_fine(model: ReplyRanker, choices: Sequence[Choice], encode: Encode, plan: Plan, target: Path) -> None:
    """The word-by-word part. It learns most from choices that `train_coarse` has not seen."""
    model.gist.requires_grad_(False)

    def loss(batch: list[Choice]) -> Tensor:
        model.gist.eval()
        replies = candidates(encode, [choice.among(_REPLIES) for choice in batch])
        return choice_loss(model(*grounds(encode, batch), replies), [[0]] * len(batch))

    train(model, choices, loss, plan, target)


def planning_loss(covered: Tensor, facts: Tensor, at: Situation, batch: Sequence[Choice]) -> Tensor:
    """L_kp, and the same loss for each goal's being covered."""
    done = marks([choice.covered for choice in batch], covered.shape[1])
    used = marks([choice.used for choice in batch], facts.shape[1])
    goals = binary_cross_entropy_with_logits(covered, done.float(), at.goals.present.float(), reduction="sum")
    return (goals + binary_cross_entropy_with_logits(facts, used.float(), reduction="sum")) / len(batch)


def train_kpn(model: Kpn, choices: Sequence[Choice], encode: Encode, plan: Plan, target: Path) -> None:
    def loss(batch: list[Choice]) -> Tensor:
        at = situation(encode, batch)
        found = model(at, candidates(encode, [choice.among(_REPLIES) for choice in batch]))
        planning = planning_loss(found.covered, found.facts, at, batch)
        return _LAMBDA * planning + choice_loss(found.replies, [[0]] * len(batch))  # λ L_kp + L_rs

    train(model, choices, loss, plan, target, size=lambda choice: len(choice.document))
