"""Keeps a long-running process from growing."""

import ctypes
import os
import platform
import time

_KERNELS = 160  # oneDNN keeps 1,024 by default: one for each shape, at up to 1 MB, to save half a millisecond.
_TRIM_SECONDS = 20


class Housekeeper:
    """Made before any model runs, which is when oneDNN reads its settings."""

    def __init__(self) -> None:
        for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
            os.environ.setdefault(name, str(_KERNELS))
        self._libc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
        self._next = 0.0

    def tidy(self) -> None:
        """Tensors of every size leave holes in the heap, which glibc gives back only when asked."""
        if self._libc and time.monotonic() > self._next:
            self._libc.malloc_trim(0)
            self._next = time.monotonic() + _TRIM_SECONDS
