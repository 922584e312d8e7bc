"""Replays a pass as a CUDA graph: launching its 500 kernels from Python takes longer than running them."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

Pass = Callable[[Tensor, Tensor, int], Tensor]
"""From `Pool.place`'s rows and slots, and a number of layers, to each row's state."""

_FEWEST_ROWS, _ROW_STEP = 16, 64
_MOST_ROWS = 512  # Longer passes keep the GPU busy without a graph.


@dataclass(frozen=True)
class _Recording:
    graph: torch.cuda.CUDAGraph
    rows: Tensor
    slots: Tensor
    states: Tensor


class Graphs:
    """A pass. Each shape is recorded when it is first met. The states are valid until the next call."""

    def __init__(self, run: Pass, device: torch.device) -> None:
        self._run = run
        self._device = device
        self._stream = torch.cuda.Stream(device)
        self._memory = torch.cuda.graph_pool_handle()
        self._recordings: dict[tuple[int, int, int], _Recording] = {}

    def __call__(self, rows: Tensor, slots: Tensor, layers: int) -> Tensor:
        if rows.shape[1] > _MOST_ROWS:
            return self._run(rows, slots, layers)
        rows = padded(rows)
        shape = rows.shape[1], slots.shape[1], layers
        with torch.cuda.device(self._device):
            if shape not in self._recordings:
                self._recordings[shape] = self._record(rows.to(self._device), slots.to(self._device), layers)
            recording = self._recordings[shape]
            recording.rows.copy_(rows)
            recording.slots.copy_(slots)
            recording.graph.replay()
        return recording.states

    def _record(self, rows: Tensor, slots: Tensor, layers: int) -> _Recording:
        torch.cuda.synchronize()
        with torch.cuda.stream(self._stream):
            self._run(rows, slots, layers)  # Libraries set themselves up on first use, which cannot be recorded.
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, self._memory, self._stream, capture_error_mode="thread_local"):
            states = self._run(rows, slots, layers)
        return _Recording(graph, rows, slots, states)


def padded(rows: Tensor) -> Tensor:
    """To one of a few lengths. The last row is repeated, and so writes to its slot what it would have written."""
    count = rows.shape[1]
    step = _FEWEST_ROWS if count <= _ROW_STEP else _ROW_STEP
    return torch.cat([rows, rows[:, -1:].expand(-1, -count % step)], 1)
