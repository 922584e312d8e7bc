"""Llama's forward pass over one pool of keys and values.

Every branch of every reply shares the pool and the prefix at its start. A pass takes any mix of prompts and drafts as
one flat list of rows, and a mask keeps the branches apart.
"""

from collections.abc import Mapping, Sequence
from itertools import accumulate, count, filterfalse, islice
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad, rms_norm, silu

from engine.generation.backbone import Branch, Feed
from engine.generation.llama_weights import Checkpoint

_SLOT_STEP = 64  # bfloat16 kernels compile once for each shape.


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

        theta = (config.get("rope_parameters") or config).get("rope_theta", 10_000)
        angles = torch.outer(
            torch.arange(len(prefix) + capacity), theta ** -(torch.arange(0, self._size, 2) / self._size)
        )
        turns = torch.stack([angles.cos().repeat(1, 2), torch.cat([-angles.sin(), angles.sin()], 1)])
        self._rotary = turns[:, :, None].to(self._device, self._dtype)  # [cos and sin, position, 1, size]

        empty = torch.zeros(2 * self._groups, 0, self._size, dtype=cache, device=self._device)
        self._pools = [empty] * len(self._layers)  # Each is [keys' and values' heads, slots, size].
        self._taken: set[int] = set()
        self._shared = 0
        # The first token is an attention sink, with activations far too large for eight bits.
        self.forward([Feed(Branch(), list(prefix), 1)], precise=True)
        self._shared = len(prefix)

    def forward(self, feeds: Sequence[Feed], *, precise: bool = False) -> list[Tensor]:
        hidden = self._states(feeds, len(self._layers), precise)
        logits = self._head(rms_norm(hidden, self._norm.shape, self._norm, self._epsilon), precise)
        return list(logits.float().split([feed.wanted for feed in feeds]))

    def glance(self, tokens: list[int], depth: float) -> Tensor:
        """The last token's state after that share of the layers. Nothing is kept."""
        branch = Branch()
        try:
            return self._states([Feed(branch, tokens, 1)], round(depth * len(self._layers)), False)[0]
        finally:
            self.rewind(branch, 0)

    def rewind(self, branch: Branch, length: int) -> None:
        while branch.cache and len(branch.cache) > length:
            self._taken.remove(branch.cache.pop())
        del branch.tokens[length:]

    def _states(self, feeds: Sequence[Feed], layers: int, precise: bool) -> Tensor:
        slots, positions, mask = self._place(feeds)
        cos, sin = self._rotary[:, positions]
        tokens = torch.tensor([token for feed in feeds for token in feed.tokens], device=self._device)
        ends = list(accumulate(len(feed.tokens) for feed in feeds))
        wanted = [row for feed, end in zip(feeds, ends, strict=True) for row in range(end - feed.wanted, end)]
        heads, groups, shape = self._heads, self._groups, self._norm.shape

        hidden = self._embeddings[tokens].to(self._dtype)  # [rows, width]
        for layer, pool in zip(self._layers[:layers], self._pools, strict=False):
            qkv = layer.qkv(rms_norm(hidden, shape, layer.attention_norm, self._epsilon), precise)
            qkv = qkv.view(len(tokens), -1, self._size)  # [rows, heads + 2 × groups, size]
            turned = qkv[:, : heads + groups]
            torch.addcmul(turned * cos, turned.roll(self._size // 2, -1), sin, out=turned)
            qkv = qkv.to(pool.dtype).transpose(0, 1)
            pool.index_copy_(1, slots, qkv[heads:])
            hidden += layer.out(self._attend(qkv[:heads], pool, mask).to(self._dtype), precise)
            gate, up = layer.gate_up(rms_norm(hidden, shape, layer.mlp_norm, self._epsilon), precise).chunk(2, dim=1)
            hidden += layer.down(silu(gate).mul_(up), precise)
        return hidden[wanted]

    def _attend(self, queries: Tensor, pool: Tensor, mask: Tensor) -> Tensor:
        """Two plain products, which on the CPU take half the time of the fused kernel. [rows, heads × size]"""
        keys, values = pool.chunk(2)
        scores = queries.reshape(self._groups, -1, self._size) @ keys.mT
        weights = torch.add(mask, scores.view(self._heads, *mask.shape), alpha=self._size**-0.5).softmax(-1)
        return (weights.view(scores.shape) @ values).view(queries.shape).transpose(0, 1).flatten(1)

    def _fit_pools(self) -> int:
        """Slots are taken lowest first, and the pools end soon after the highest in use, so idle room costs nothing."""
        needed = -(-(max(self._taken) + 1) // _SLOT_STEP) * _SLOT_STEP
        widths = {pool.shape[1] for pool in self._pools}  # They differ if memory ran out part of the way.
        if len(widths) == 1 and needed <= min(widths) <= needed + 2 * _SLOT_STEP:
            return min(widths)
        for layer, pool in enumerate(self._pools):
            self._pools[layer] = pad(pool, (0, 0, 0, needed - pool.shape[1]))
        return needed

    def _place(self, feeds: Sequence[Feed]) -> tuple[Tensor, Tensor, Tensor]:
        """Each row's slot and position, and the slots that it may attend to."""
        slots: list[int] = []
        positions: list[int] = []
        for feed in feeds:
            taken = list(islice(filterfalse(self._taken.__contains__, count()), len(feed.tokens)))
            self._taken.update(taken)
            start = self._shared + len(feed.branch.tokens)
            feed.branch.cache = (feed.branch.cache or []) + taken
            feed.branch.tokens += feed.tokens
            slots += taken
            positions += range(start, start + len(taken))
        mask = torch.full((len(slots), self._fit_pools()), -torch.inf)
        mask[:, : self._shared] = 0
        for rows, feed in zip(mask.split([len(feed.tokens) for feed in feeds]), feeds, strict=True):
            held = feed.branch.cache
            rows[:, held] = torch.full((len(rows), len(held)), -torch.inf).triu(len(held) - len(rows) + 1)
        where = torch.tensor([slots, positions], device=self._device)
        return where[0], where[1], mask.to(self._device, self._pools[0].dtype)
