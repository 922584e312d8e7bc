"""Dual matching (§4.2.2): MLLC over the first tokens of two texts, MLST over their salient tokens."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from engine.ranking.sketch import Sketch

TOKENS = 20
"""Of each cue, in each layer."""


@dataclass(frozen=True)
class Alignment:
    """Each cue token's closest match in each candidate. It has no parameters, so training computes it once."""

    states: Tensor  # [cues, layer, tokens, width], zero where there is no token
    closest: Tensor  # [candidates, cues, layer, tokens]


def align(cues: Sequence[Sketch], candidates: Sequence[Sketch]) -> Alignment:
    width = cues[0].leading.shape[1]
    states = torch.zeros(len(cues), 2, TOKENS, width)
    closest = torch.zeros(len(candidates), len(cues), 2, TOKENS)
    for layer, part in enumerate(("leading", "salient")):
        for place, cue in enumerate(cues):
            tokens = getattr(cue, part)[:TOKENS]
            states[place, layer, : len(tokens)] = normalize(tokens, dim=-1)
        present = states[:, layer].any(-1)
        queries = states[:, layer][present].T
        for place, candidate in enumerate(candidates):
            if len(keys := getattr(candidate, part)):
                closest[place, :, layer][present] = (keys @ queries).amax(0)
    return Alignment(states, closest)


class DualMatching(nn.Module):
    """Learns which of a cue's tokens matter. Each head averages their matches by its own attention."""

    def __init__(self, width: int, segments: int, heads: int = 2) -> None:
        super().__init__()
        self.features = 2 * heads
        self.segments = nn.Embedding(segments, 16)
        self.project = nn.Sequential(nn.Dropout(0.2), nn.Linear(width, 16))
        self.attend = nn.Parameter(torch.randn(2, 16, heads) * 0.1)

    def forward(self, states: Tensor, closest: Tensor, segments: Tensor) -> Tensor:
        """[batch, candidates, cues, features]"""
        hidden = torch.tanh(4 * self.project(states) + self.segments(segments)[:, :, None, None])
        logits = torch.einsum("bclth,lhk->bcltk", hidden, self.attend)
        attention = logits.masked_fill(~states.any(-1, keepdim=True), -1e4).softmax(-2)
        return torch.einsum("bnclt,bcltk->bnclk", closest, attention).flatten(-2)
