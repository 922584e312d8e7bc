"""Keeps a long-running process from growing."""

import ctypes
import os
import platform

import psutil

_KERNELS = 112  # oneDNN keeps 1,024 by default: one for each shape, at up to 1 MB, to save half a millisecond.
_SLACK = 80 << 20  # About what one reply uses and frees, so that the next need not ask for it again.


class Housekeeper:
    """Made before any model runs, which is when oneDNN reads its settings."""

    def __init__(self) -> None:
        for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
            os.environ.setdefault(name, str(_KERNELS))
        self._libc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
        self._process = psutil.Process()
        self._trimmed = 0

    def tidy(self) -> None:
        """Tensors of every size leave holes in the heap, which glibc gives back only when asked."""
        resident = self._process.memory_info().rss
        if self._libc and resident > self._trimmed + _SLACK:
            self._libc.malloc_trim(0)
            self._trimmed = self._process.memory_info().rss
        self._trimmed = min(self._trimmed, resident)
