"""TADM, the topic-aware dual-matching ranker (§4.2.2), and the tensors that it reads."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import regex
import torch
from torch import Tensor, nn

from engine.knowledge.terms import words
from engine.ranking.candidates import SIGNALS, Candidates
from engine.ranking.cues import Cue, Segment
from engine.ranking.matching import Alignment, DualMatching

_THIRD_PERSON = {"he", "she", "him", "her", "his", "hers", "it", "its", "they", "them", "their"}
_POINTING = {"this", "that", "these", "those", "there", "then", "one", "else", "other", "another", "also", "too"}
_NAME = regex.compile(r"(?<=[\p{L},] )\p{Lu}\p{L}")
_TRAITS = 14


@dataclass(frozen=True)
class Features:
    """One conversation and its candidates, or a padded batch of them."""

    segments: Tensor  # [cues]
    traits: Tensor  # [cues, _TRAITS]
    signals: Tensor  # [candidates, cues, SIGNALS]
    states: Tensor  # see `Alignment`
    closest: Tensor
    present: Tensor  # [candidates, cues], false in padding

    @classmethod
    def of(cls, cues: Sequence[Cue], vectors: Tensor, candidates: Candidates, alignment: Alignment) -> Self:
        signals = torch.from_numpy(candidates.signals)
        best = signals[..., [SIGNALS.index(name) for name in ("cosine", "bm25", "covered")]].amax(0)
        wording = torch.tensor([_wording(cue) for cue in cues])
        traits = torch.cat([wording, torch.from_numpy(candidates.specificity), best, vectors @ vectors[:1].T], dim=1)
        segments = torch.tensor([cue.segment for cue in cues])
        present = torch.ones(signals.shape[:2], dtype=torch.bool)
        return cls(segments, traits.float(), signals, alignment.states, alignment.closest, present)

    @classmethod
    def stack(cls, items: Sequence[Self], device: torch.device | None = None) -> Self:
        return cls(*(pad([getattr(item, field.name) for item in items]).to(device) for field in fields(cls)))


def pad(tensors: Sequence[Tensor]) -> Tensor:
    """Stacks tensors of different sizes, in full precision."""
    shape = [max(sizes) for sizes in zip(*(tensor.shape for tensor in tensors), strict=True)]
    dtype = torch.float32 if tensors[0].is_floating_point() else tensors[0].dtype
    padded = torch.zeros(len(tensors), *shape, dtype=dtype)
    for row, tensor in zip(padded, tensors, strict=True):
        row[tuple(slice(size) for size in tensor.shape)] = tensor
    return padded


def _wording(cue: Cue) -> list[float]:
    said = words(cue.text)
    return [
        0.75**cue.age,
        math.log1p(min(cue.age, 12)) / 2,
        math.log1p(min(len(said), 60)) / 3,
        not _THIRD_PERSON.isdisjoint(said),
        not _POINTING.isdisjoint(said),
        _NAME.search(cue.text) is not None,
        "?" in cue.text,
    ]


def _mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.GELU(), nn.Dropout(0.1), nn.Linear(hidden, outputs))


class Tadm(nn.Module):
    """A first score shortlists candidates for the cross-encoder; the second gives p(passage | conversation).

    Each score adds the message's own match to the history's, and a gate decides how far to look back.
    """

    def __init__(self, width: int, hidden: int = 32, *, matching: bool = True) -> None:
        super().__init__()
        self.segments = nn.Embedding(len(Segment), 8)
        self.matching = DualMatching(width, len(Segment)) if matching else None
        self.cue = _mlp(2 * _TRAITS + 8, hidden, hidden)
        self.pair = nn.Linear(len(SIGNALS) + (self.matching.features if self.matching else 0), hidden)
        self.mix = nn.Sequential(nn.GELU(), nn.Linear(hidden, hidden))
        self.look_back = nn.Linear(hidden, 1)
        self.candidate = _mlp(3 * hidden, 2 * hidden, hidden)
        self.first = _mlp(2 * hidden, hidden, 1)
        self.second = _mlp(3 * hidden + 4, 2 * hidden, 1)
        self.trust = _mlp(_TRAITS + 1, 16, 1)

    def forward(self, features: Features) -> tuple[Tensor, Tensor]:
        """First scores [batch, candidates], and states [batch, candidates, 2 × hidden] for `rescore`."""
        traits, signals, real = features.traits, features.signals, features.present[:, :, :1]
        cues = self.cue(torch.cat([traits, traits[:, :1].expand_as(traits), self.segments(features.segments)], -1))
        if self.matching:
            matches = self.matching(features.states, features.closest, features.segments)
            signals = torch.cat([signals, 2 * (matches - matches.amax(1, keepdim=True))], -1)
        pairs = self.mix(self.pair(3 * signals) + cues[:, None])  # [batch, candidates, cues, hidden]

        history = features.present[:, :1, :, None] & (features.segments != Segment.MESSAGE)[:, None, :, None]
        attention = self.look_back(cues)[:, None].masked_fill(~history, -1e4).softmax(2) * history
        strongest = (pairs.relu() * history).amax(2)
        own = self.candidate(torch.cat([pairs[:, :, 0], (attention * pairs).sum(2), strongest], -1))
        states = torch.cat([own, _rivals(own, real)], -1)
        return self.first(states)[..., 0].masked_fill(~real[..., 0], -1e4), states

    def rescore(self, features: Features, first: Tensor, states: Tensor, cross: Tensor, listed: Tensor) -> Tensor:
        """Final scores for the `listed` candidates, given the cross-encoder's scores against the message."""
        best = cross.masked_fill(~listed, -1e4).amax(1, keepdim=True)
        scores = torch.stack([cross, cross - best, best.expand_as(cross), first.log_softmax(1).clamp(min=-12)], -1) / 4
        own = states[..., : states.shape[-1] // 2]
        leader = (cross.masked_fill(~listed, -1e4).softmax(1)[..., None] * own).sum(1, keepdim=True)
        trust = torch.sigmoid(self.trust(torch.cat([features.traits[:, 0], best / 4], -1)))
        change = self.second(torch.cat([states, leader.expand_as(own), scores], -1))[..., 0]
        final: Tensor = first + trust * (cross - best) + change
        return final.masked_fill(~listed, -1e4)


def _rivals(states: Tensor, real: Tensor) -> Tensor:
    """How far each candidate stands from the strongest, feature by feature."""
    return states - states.masked_fill(~real, -1e4).amax(1, keepdim=True)
