"""Linear layers in int8, on oneDNN's kernels for x86.

Weights and activations are both rotated by a block Hadamard matrix, which leaves their product as it was and spreads
the few huge activations that would otherwise take up a token's whole range.
"""

import ctypes
import platform
import zlib
from functools import cache

import torch
from torch import Tensor

BLOCK = 64

_ZERO = 128
_ROUNDED_ZERO = torch.tensor(_ZERO + 0.5)


def is_available() -> bool:
    return platform.machine().lower() in ("x86_64", "amd64") and torch.backends.mkldnn.is_available()


@cache
def weight_limit() -> int:
    """Without VNNI, pairs of products are summed in 16 bits, and weights must give up a bit not to overflow them."""
    probe = Int8Linear(pack(torch.full((BLOCK, BLOCK), 127, dtype=torch.int8)), torch.ones(BLOCK))
    product = probe.multiply(torch.full((8, BLOCK), 255, dtype=torch.uint8))
    return 127 if abs(float(product[0, 0]) - 127 * BLOCK) < 1 else 63


def quantize(weight: Tensor) -> tuple[Tensor, Tensor]:
    """Packed values, and a scale for each output."""
    rotated = _rotate(weight.float())
    scales = rotated.abs().amax(1).clamp_(min=1e-12) / weight_limit()
    return pack(rotated.div_(scales[:, None]).round_().to(torch.int8)), scales


def pack(values: Tensor) -> Tensor:
    """Into oneDNN's layout for this processor, at thirty times the cost of a copy."""
    packed: Tensor = torch.ops.onednn.qlinear_prepack(values.contiguous(), None)
    return packed


def memory_of(packed: Tensor) -> Tensor:
    """A view of its bytes, which torch has no other way to save or to restore. It must not outlive `packed`."""
    size, address = torch.ops.mkldnn._nbytes(packed), torch.ops.mkldnn.data_ptr(packed)
    return torch.frombuffer((ctypes.c_uint8 * size).from_address(address), dtype=torch.uint8)


class Layout:
    """How this machine packs weights of one shape. Its name comes from what it does to a known matrix."""

    def __init__(self, outputs: int, inputs: int) -> None:
        pattern = torch.arange(-125, 126, dtype=torch.int8).repeat(outputs * inputs // 251 + 1)
        self._model = pack(pattern[: outputs * inputs].view(outputs, inputs))
        self.name = f"{zlib.crc32(memory_of(self._model).numpy()[: outputs * inputs].data):08x}"

    def restore(self, memory: Tensor) -> Tensor:
        packed = self._model.clone()
        memory_of(packed).copy_(memory)
        return packed


class Int8Linear:
    def __init__(self, packed: Tensor, scales: Tensor) -> None:
        self._packed = packed
        self._scales = scales.clone()
        self._zeros = torch.zeros(len(scales), dtype=torch.long)

    def __call__(self, inputs: Tensor, precise: bool = False) -> Tensor:
        """With `precise`, a second pass multiplies what rounding the activations left over."""
        rotated = _rotate(inputs)
        levels, peaks = _levels(rotated)
        outputs = self.multiply(levels).mul_(peaks)
        if precise:
            levels, peaks = _levels(rotated - (levels.float() - _ZERO) * peaks / 127)
            outputs.addcmul_(self.multiply(levels), peaks)
        return outputs

    def multiply(self, levels: Tensor) -> Tensor:
        # Signed activations fall back to a reference kernel that is hundreds of times slower.
        outputs: Tensor = torch.ops.onednn.qlinear_pointwise.default(
            levels, 1 / 127, _ZERO, self._packed, self._scales, self._zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return outputs


def _levels(rows: Tensor) -> tuple[Tensor, Tensor]:
    peaks = rows.abs().amax(1, keepdim=True).clamp_(min=1e-12)
    return torch.addcdiv(_ROUNDED_ZERO, rows, peaks, value=127).to(torch.uint8), peaks


def _rotate(rows: Tensor) -> Tensor:
    return (rows.reshape(-1, BLOCK) @ _hadamard()).view(rows.shape)


@cache
def _hadamard() -> Tensor:
    matrix = torch.ones(1, 1)
    while len(matrix) < BLOCK:
        matrix = torch.kron(matrix, torch.tensor([[1.0, 1.0], [1.0, -1.0]]))
    return matrix.div_(BLOCK**0.5)
