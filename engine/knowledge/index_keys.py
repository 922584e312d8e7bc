"""What the indexes know of one passage, and its stored form."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from engine.knowledge.terms import Terms


@dataclass(frozen=True)
class Keys:
    vector: NDArray[np.float16]
    terms: Terms
    """The title's terms come first."""
    title_length: int

    @property
    def title(self) -> Terms:
        return self.terms[: self.title_length]

    def pack(self) -> bytes:
        header = np.array([len(self.vector), self.title_length], dtype="<u2")
        return header.tobytes() + self.vector.astype("<f2").tobytes() + self.terms.astype("<u4").tobytes()

    @classmethod
    def unpack(cls, data: bytes) -> Self:
        width, title_length = int.from_bytes(data[:2], "little"), int.from_bytes(data[2:4], "little")
        return cls(np.frombuffer(data, "<f2", width, 4), np.frombuffer(data, "<u4", -1, 4 + 2 * width), title_length)
