"""The keys and values of every branch, a slot for each token, behind the prefix that all of them share."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from engine.generation.backbone import Branch, Feed

_SLOT_STEP = 64  # bfloat16 kernels compile once for each shape.
_SHARED, _OTHERS = 0, -1


class Pool:
    """A static pool keeps its place in memory, as CUDA graphs need. Any other ends soon after its last slot in use."""

    def __init__(self, empty: Tensor, layers: int, slots: int, *, static: bool) -> None:
        """`empty` is [keys' and values' heads, 0, size]."""
        self.layers = [pad(empty, (0, 0, 0, slots * static)) for _ in range(layers)]
        self._static = static
        self._free = np.ones(slots, dtype=bool)
        self._shared = 0

    def share(self, prefix: Tensor) -> None:
        """Takes the first slots for the prefix's keys and values: [layers, heads, tokens, size]."""
        self._shared = prefix.shape[2]
        self._free[: self._shared] = False
        self._fit()
        for layer, own in zip(self.layers, prefix, strict=True):
            layer[:, : self._shared] = own

    def place(self, feeds: Sequence[Feed]) -> tuple[Tensor, Tensor]:
        """Each row's token, slot, owner and position, [4, rows], and each slot's owner and position, [2, slots]."""
        fresh = np.flatnonzero(self._free)[: sum(len(feed.tokens) for feed in feeds)]
        self._free[fresh] = False
        unused = iter(fresh.tolist())
        for feed in feeds:
            feed.branch.cache = (feed.branch.cache or []) + [next(unused) for _ in feed.tokens]
            feed.branch.tokens += feed.tokens
        slots = np.full((2, self._fit()), _OTHERS, dtype=np.int64)
        slots[:, : self._shared] = _SHARED
        for owner, feed in enumerate(feeds, 1):
            held = np.array(feed.branch.cache)
            slots[0, held], slots[1, held] = owner, self._shared + np.arange(len(held))
        rows = np.vstack([[token for feed in feeds for token in feed.tokens], fresh, slots[:, fresh]])
        return torch.from_numpy(rows), torch.from_numpy(slots)

    def rewind(self, branch: Branch, length: int) -> None:
        if branch.cache:
            self._free[branch.cache[length:]] = True
            del branch.cache[length:]
        del branch.tokens[length:]

    def _fit(self) -> int:
        """How many slots a pass must look at. They are taken lowest first."""
        last = int(np.flatnonzero(~self._free)[-1])
        if self._static:
            return min(1 << last.bit_length(), len(self._free))
        needed = (last // _SLOT_STEP + 1) * _SLOT_STEP
        widths = {layer.shape[1] for layer in self.layers}  # They differ if memory ran out part of the way.
        if len(widths) == 1 and needed <= min(widths) <= needed + 2 * _SLOT_STEP:
            return min(widths)
        for number, layer in enumerate(self.layers):
            self.layers[number] = pad(layer, (0, 0, 0, needed - layer.shape[1]))
        return needed


def visible(rows: Tensor, slots: Tensor) -> Tensor:
    """[rows, slots]: the prefix, and a row's own branch up to that row."""
    return ((slots[0] == rows[2, :, None]) | (slots[0] == _SHARED)) & (slots[1] <= rows[3, :, None])
