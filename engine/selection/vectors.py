"""Matching functions and aggregators over whole texts' vectors (§3.2). Matching functions broadcast."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from engine.selection.texts import WIDTH

NARROW = 32
ABSENT = -1e4
"""The score of padding."""


def cosines(left: Tensor, right: Tensor) -> Tensor:
    """[batch, M, width] and [batch, N, width], of unit length → [batch, N, M]"""
    return right @ left.mT


def feed_forward(inputs: int, outputs: int = 1, hidden: int = NARROW) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.Tanh(), nn.Linear(hidden, outputs))


class Narrow(nn.Module):
    """Projects unit vectors."""

    def __init__(self, inputs: int = WIDTH, outputs: int = NARROW, dropout: float = 0.2) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Dropout(dropout), nn.Linear(inputs, outputs))

    def forward(self, vectors: Tensor) -> Tensor:
        narrow: Tensor = self.layers(8 * vectors)
        return narrow


class Say(nn.Module):
    """How much a learned term adds to a cosine. It starts at nothing, so an untrained head matches by cosine."""

    def __init__(self) -> None:
        super().__init__()
        self.scale = nn.Parameter(torch.zeros(()))

    def forward(self, term: Tensor) -> Tensor:
        return 10 * self.scale * term


class Dot(nn.Module):
    def forward(self, left: Tensor, right: Tensor) -> Tensor:
        return (left * right).sum(-1) / math.sqrt(NARROW)  # Eq. 3.7


class Bilinear(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.eye(NARROW))

    def forward(self, left: Tensor, right: Tensor) -> Tensor:
        return torch.sigmoid((left @ self.weight * right).sum(-1) / NARROW**0.5)  # Eq. 3.2, 3.8


class Cosine(nn.Module):
    def forward(self, left: Tensor, right: Tensor) -> Tensor:
        return (normalize(left, dim=-1) * normalize(right, dim=-1)).sum(-1)  # Eq. 3.3, 3.9


class MultiHead(nn.Module):
    def __init__(self, heads: int = 4) -> None:
        super().__init__()
        self.left, self.right = nn.Linear(NARROW, NARROW, bias=False), nn.Linear(NARROW, NARROW, bias=False)
        self.join = nn.Linear(heads, 1)

    def forward(self, left: Tensor, right: Tensor) -> Tensor:
        products = (self.left(left) * self.right(right)).unflatten(-1, (self.join.in_features, -1))
        score: Tensor = self.join(products.sum(-1) / products.shape[-1] ** 0.5)  # Eq. 3.4, 3.5, 3.10
        return score[..., 0]


class DimensionWise(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.score = feed_forward(4 * NARROW)

    def forward(self, left: Tensor, right: Tensor) -> Tensor:
        left, right = torch.broadcast_tensors(left, right)
        score: Tensor = self.score(torch.cat([left, right, left * right, (left - right).abs()], -1))  # Eq. 3.6, 3.11
        return score[..., 0]


MATCHES: dict[str, type[nn.Module]] = {
    "dot": Dot,
    "bilinear": Bilinear,
    "cosine": Cosine,
    "multi-head": MultiHead,
    "dimension-wise": DimensionWise,
}


# Aggregators take [..., steps, features], newest first, with [..., steps] true where there is a step.


class Average(nn.Module):
    def forward(self, steps: Tensor, present: Tensor) -> Tensor:
        return (steps * present[..., None]).sum(-2) / present.sum(-1, keepdim=True).clamp(min=1).sqrt()  # USE_T


class Recurrent(nn.Module):
    """The last state after reading from oldest to newest. Padding leaves the state alone."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.cell = nn.GRUCell(features, NARROW)

    def forward(self, steps: Tensor, present: Tensor) -> Tensor:
        state = steps.new_zeros(*steps.shape[:-2], NARROW)
        for step in reversed(range(steps.shape[-2])):
            after = self.cell(steps[..., step, :].flatten(0, -2), state.flatten(0, -2)).view_as(state)
            state = torch.where(present[..., step, None], after, state)
        return state


class Convolved(nn.Module):
    """Convolution and max-pooling along the turns: the third axis of DAM's 3D convolution."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.convolve = nn.Conv1d(features, NARROW, 3, padding=1)

    def forward(self, steps: Tensor, present: Tensor) -> Tensor:
        found: Tensor = self.convolve((steps * present[..., None]).flatten(0, -3).mT).mT.relu()
        return torch.amax(found.unflatten(0, steps.shape[:-2]) * present[..., None], -2)


class Gist(nn.Module):
    """Scores texts against a few summary vectors: a cosine with each, and a bilinear form of low rank."""

    def __init__(self, shares: list[float], rank: int) -> None:
        super().__init__()
        self.shares = nn.Parameter(torch.tensor(shares))
        self.left, self.right = Narrow(len(shares) * WIDTH, rank, 0.3), Narrow(WIDTH, rank, 0.1)
        self.say = Say()

    def forward(self, summaries: Tensor, texts: Tensor) -> Tensor:
        """[batch, summaries, WIDTH] and [batch, texts, WIDTH] → [batch, texts]"""
        learned = cosines(self.left(summaries.flatten(1))[:, None], self.right(texts))[..., 0]
        score: Tensor = 10 * cosines(summaries, texts) @ self.shares + self.say(learned / NARROW)
        return score
