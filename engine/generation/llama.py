"""Llama's forward pass over one pool of keys and values.

Every branch of every reply shares the pool and the prefix at its start. A pass takes any mix of prompts and drafts as
one flat list of rows, and a mask keeps the branches apart.
"""

import heapq
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import rms_norm, scaled_dot_product_attention, silu

from engine.generation.backbone import Branch, Feed
from engine.generation.llama_weights import Checkpoint


def is_plain_llama(config: Mapping[str, Any]) -> bool:
    extras = ("rope_scaling", "attention_bias", "mlp_bias", "quantization_config")
    rope = config.get("rope_parameters") or {}
    return (
        config.get("model_type") == "llama"
        and config.get("hidden_act") == "silu"
        and rope.get("rope_type", "default") == "default"
        and not any(config.get(extra) for extra in extras)
    )


class Llama:
    can_rewind = True

    def __init__(self, checkpoint: Checkpoint, prefix: Sequence[int], *, capacity: int, cache: torch.dtype) -> None:
        config = checkpoint.config
        self.capacity = capacity
        self._device, self._dtype = checkpoint.device, checkpoint.dtype
        self._embeddings, self._layers = checkpoint.embeddings(), list(checkpoint.layers())
        self._norm, self._head = checkpoint.norm("model.norm"), checkpoint.head()
        self._heads, self._epsilon = config["num_attention_heads"], config["rms_norm_eps"]
        self._groups = config.get("num_key_value_heads", self._heads)
        self._size = config.get("head_dim") or config["hidden_size"] // self._heads

        slots = len(prefix) + capacity
        theta = (config.get("rope_parameters") or config).get("rope_theta", 10_000)
        angles = torch.outer(torch.arange(slots), theta ** -(torch.arange(0, self._size, 2) / self._size))
        turns = torch.stack([angles.cos().repeat(1, 2), torch.cat([-angles.sin(), angles.sin()], 1)])
        self._rotary = turns[:, :, None].to(self._device, self._dtype)  # [cos and sin, position, 1, size]

        # Slots are taken lowest first, so all that lie below one in use have been written, and the rest cost nothing.
        self._pool = torch.empty(
            len(self._layers), 2 * self._groups, slots, self._size, dtype=cache, device=self._device
        )
        self._free = list(range(slots))
        self._shared = 0
        # The first token is an attention sink, with activations far too large for eight bits.
        self.forward([Feed(Branch(), list(prefix), 1)], precise=True)
        self._shared = len(prefix)

    def forward(self, feeds: Sequence[Feed], *, precise: bool = False) -> list[Tensor]:
        slots, positions, mask = self._place(feeds)
        cos, sin = self._rotary[:, positions]
        tokens = torch.tensor([token for feed in feeds for token in feed.tokens], device=self._device)
        ends = list(accumulate(len(feed.tokens) for feed in feeds))
        wanted = [row for feed, end in zip(feeds, ends, strict=True) for row in range(end - feed.wanted, end)]
        heads, groups, shape = self._heads, self._groups, self._norm.shape

        hidden = self._embeddings[tokens].to(self._dtype)  # [rows, width]
        for layer, pool in zip(self._layers, self._pool, strict=True):
            qkv = layer.qkv(rms_norm(hidden, shape, layer.attention_norm, self._epsilon), precise)
            qkv = qkv.view(len(tokens), -1, self._size)  # [rows, heads + 2 × groups, size]
            turned = qkv[:, : heads + groups]
            torch.addcmul(turned * cos, turned.roll(self._size // 2, -1), sin, out=turned)
            qkv = qkv.to(pool.dtype).transpose(0, 1)
            pool.index_copy_(1, slots, qkv[heads:])
            keys, values = pool[None, :, : mask.shape[1]].chunk(2, dim=1)
            mixed = scaled_dot_product_attention(qkv[None, :heads], keys, values, mask, enable_gqa=groups != heads)
            hidden += layer.out(mixed[0].transpose(0, 1).flatten(1).to(self._dtype), precise)
            gate, up = layer.gate_up(rms_norm(hidden, shape, layer.mlp_norm, self._epsilon), precise).chunk(2, dim=1)
            hidden += layer.down(silu(gate).mul_(up), precise)
        logits = self._head(rms_norm(hidden[wanted], shape, self._norm, self._epsilon), precise)
        return list(logits.float().split([feed.wanted for feed in feeds]))

    def rewind(self, branch: Branch, length: int) -> None:
        while branch.cache and len(branch.cache) > length:
            heapq.heappush(self._free, branch.cache.pop())
        del branch.tokens[length:]

    def _place(self, feeds: Sequence[Feed]) -> tuple[Tensor, Tensor, Tensor]:
        """Each row's slot and position, and the slots that it may attend to."""
        slots: list[int] = []
        positions: list[int] = []
        for feed in feeds:
            taken = [heapq.heappop(self._free) for _ in feed.tokens]
            start = self._shared + len(feed.branch.tokens)
            feed.branch.cache = (feed.branch.cache or []) + taken
            feed.branch.tokens += feed.tokens
            slots += taken
            positions += range(start, start + len(taken))
        mask = torch.full((len(slots), max(max(feed.branch.cache) for feed in feeds) + 1), -torch.inf)
        mask[:, : self._shared] = 0
        for rows, feed in zip(mask.split([len(feed.tokens) for feed in feeds]), feeds, strict=True):
            held = feed.branch.cache
            rows[:, held] = torch.full((len(rows), len(held)), -torch.inf).triu(len(held) - len(rows) + 1)
        where = torch.tensor([slots, positions], device=self._device)
        return where[0], where[1], mask.to(self._device, self._pool.dtype)
