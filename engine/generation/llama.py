"""Llama's forward pass over one pool of keys and values.

Every branch of every reply shares the pool and the prefix at its start. A pass takes any mix of prompts and drafts as
one flat list of rows, and a mask keeps the branches apart.
"""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import rms_norm, silu

from engine.generation.backbone import Branch, Feed
from engine.generation.graphs import Graphs, Pass
from engine.generation.llama_weights import Checkpoint
from engine.generation.pool import Pool, visible

_GLANCED = 512  # Slots beyond the capacity, for a glance while replies fill it.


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

        on_gpu = self._device.type == "cuda"
        self.cheap_rows = 256 if on_gpu else 48
        empty = torch.zeros(2 * self._groups, 0, self._size, dtype=cache, device=self._device)
        self._pool = Pool(empty, len(self._layers), len(prefix) + capacity + _GLANCED, static=on_gpu)
        self._pass: Pass = Graphs(self._run, self._device) if on_gpu else self._run
        self._pool.share(self._read_prefix(checkpoint, list(prefix)))

    def forward(self, feeds: Sequence[Feed]) -> list[Tensor]:
        hidden = self._states(feeds, len(self._layers))
        logits = self._head(rms_norm(hidden, self._norm.shape, self._norm, self._epsilon), False)
        return list(logits.float().split([feed.wanted for feed in feeds]))

    def glance(self, tokens: list[int], depth: float) -> Tensor:
        """The last token's state after that share of the layers. Nothing is kept."""
        branch = Branch()
        try:
            return self._states([Feed(branch, tokens, 1)], round(depth * len(self._layers)))[0]
        finally:
            self.rewind(branch, 0)

    def rewind(self, branch: Branch, length: int) -> None:
        self._pool.rewind(branch, length)

    def _read_prefix(self, checkpoint: Checkpoint, prefix: list[int]) -> Tensor:
        key = repr((prefix, self._pool.layers[0].dtype))
        if key in (kept := checkpoint.recall("prefix")):
            return kept[key]
        # The first token is an attention sink, with activations far too large for eight bits.
        self._run(*self._pool.place([Feed(Branch(), prefix, 1)]), len(self._layers), precise=True)
        read = torch.stack([layer[:, : len(prefix)] for layer in self._pool.layers])
        checkpoint.keep("prefix", {key: read})
        return read

    def _states(self, feeds: Sequence[Feed], layers: int) -> Tensor:
        # On a GPU, a token that is out of range would fail this pass and every later one.
        if max(max(feed.tokens) for feed in feeds) >= len(self._embeddings):
            raise IndexError("The tokenizer has tokens that the model lacks.")
        ends = accumulate(len(feed.tokens) for feed in feeds)
        wanted = [row for feed, end in zip(feeds, ends, strict=True) for row in range(end - feed.wanted, end)]
        return self._pass(*self._pool.place(feeds), layers)[wanted]

    def _run(self, rows: Tensor, slots: Tensor, layers: int, *, precise: bool = False) -> Tensor:
        rows, slots = rows.to(self._device), slots.to(self._device)
        tokens, places, _, positions = rows
        mask = self._pool.layers[0].new_full((len(tokens), slots.shape[1]), -torch.inf)
        mask.masked_fill_(visible(rows, slots), 0)
        cos, sin = self._rotary[:, positions]
        heads, groups, shape = self._heads, self._groups, self._norm.shape

        hidden = self._embeddings[tokens].to(self._dtype)  # [rows, width]
        for layer, pool in zip(self._layers[:layers], self._pool.layers, strict=False):
            qkv = layer.qkv(rms_norm(hidden, shape, layer.attention_norm, self._epsilon), precise)
            qkv = qkv.view(len(tokens), -1, self._size)  # [rows, heads + 2 × groups, size]
            turned = qkv[:, : heads + groups]
            torch.addcmul(turned * cos, turned.roll(self._size // 2, -1), sin, out=turned)
            qkv = qkv.to(pool.dtype).transpose(0, 1)
            pool.index_copy_(1, places, qkv[heads:])
            hidden += layer.out(self._attend(qkv[:heads], pool[:, : mask.shape[1]], mask).to(self._dtype), precise)
            gate, up = layer.gate_up(rms_norm(hidden, shape, layer.mlp_norm, self._epsilon), precise).chunk(2, dim=1)
            hidden += layer.down(silu(gate).mul_(up), precise)
        return hidden

    def _attend(self, queries: Tensor, pool: Tensor, mask: Tensor) -> Tensor:
        """Two plain products, which on the CPU take half the time of the fused kernel. [rows, heads × size]"""
        keys, values = pool.chunk(2)
        scores = queries.reshape(self._groups, -1, self._size) @ keys.mT
        weights = torch.add(mask, scores.view(self._heads, *mask.shape), alpha=self._size**-0.5).softmax(-1)
        return (weights.view(scores.shape) @ values).view(queries.shape).transpose(0, 1).flatten(1)
