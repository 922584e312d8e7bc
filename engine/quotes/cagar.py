"""CAGAR (ch. 5): a candidate generator that scores by encoder, and TADM's dual matching as its re-ranker."""

from enum import IntEnum

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from engine.ranking.matching import DualMatching

QUOTE_ENCODER = "sentence-transformers/all-mpnet-base-v2"
MAX_TOKENS = 160
WIDTH = 768

_LAYERS = range(4, 12)
_RANK = 24
_ADAPTED = {
    "attention.attn.q": (WIDTH, WIDTH),
    "attention.attn.v": (WIDTH, WIDTH),
    "attention.attn.o": (WIDTH, WIDTH),
    "intermediate.dense": (WIDTH, 4 * WIDTH),
    "output.dense": (4 * WIDTH, WIDTH),
}


class View(IntEnum):
    """What a text is to its quote. A conversation is read as a situation."""

    SITUATION = 0
    MEANING = 1
    TEXT = 2


def sum_views(vectors: Tensor, owners: Tensor, views: Tensor) -> Tensor:
    """[quotes, views, width]"""
    sums = vectors.new_zeros((int(owners.max()) + 1) * len(View), vectors.shape[1])
    return sums.index_add_(0, owners * len(View) + views, vectors).view(-1, len(View), vectors.shape[1])


class Adapter(nn.Module):
    """A low-rank change to one linear layer of the encoder."""

    def __init__(self, target: str, inputs: int, outputs: int) -> None:
        super().__init__()
        self.target = target
        self.down = nn.Parameter(torch.randn(_RANK, inputs) / inputs**0.5)
        self.up = nn.Parameter(torch.zeros(outputs, _RANK))


class Cagar(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.adapters = nn.ModuleList(
            Adapter(f"encoder.layer.{layer}.{name}", *shape) for layer in _LAYERS for name, shape in _ADAPTED.items()
        )
        self.whitening = nn.Linear(WIDTH, WIDTH).requires_grad_(False)
        self.offsets = nn.Parameter(torch.zeros(len(View), WIDTH))
        self.figurative = nn.Sequential(nn.Linear(WIDTH, 128), nn.GELU(), nn.Dropout(0.2), nn.Linear(128, WIDTH))
        self.view_weights = nn.Parameter(torch.ones(len(View)))
        self.matching = DualMatching(WIDTH, segments=1)
        self.rerank = nn.Linear(self.matching.features, 1, bias=False)

    def merge_into(self, encoder: nn.Module) -> None:
        """After this the adapters cost no time."""
        for adapter in self.adapters:
            assert isinstance(adapter, Adapter)
            weight = encoder.get_parameter(f"{adapter.target}.weight")
            weight.data.copy_(weight.float().cpu() + adapter.up @ adapter.down)

    def project(self, pooled: Tensor, views: Tensor) -> Tensor:
        """P of eq. 5.1. A quote's own words are a metaphor, and pass through a head of their own (§5.2.2)."""
        vectors = self.whitening(pooled) + self.offsets[views]  # [texts, width]
        return normalize(vectors + (views == View.TEXT)[:, None] * self.figurative(vectors), dim=-1)

    def combine(self, sums: Tensor) -> Tensor:
        """One vector a quote, from the sum of its projected texts of each view: [quotes, views, width]."""
        return normalize((sums * self.view_weights[:, None]).sum(-2), dim=-1)

    def forward(self, states: Tensor, closest: Tensor) -> Tensor:
        """The re-ranker's scores (§5.2.4), [batch, candidates], which are added to the generator's."""
        matches = self.matching(states, closest, torch.zeros(states.shape[:2], dtype=torch.long, device=states.device))
        scores: Tensor = self.rerank(matches[:, :, 0])[..., 0]
        return scores
