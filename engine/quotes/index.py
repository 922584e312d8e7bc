"""A set of quotes, searchable by vector."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from engine.knowledge.index_vectors import VectorIndex
from engine.quotes.cagar import WIDTH
from engine.ranking.sketch import Sketch


@dataclass(frozen=True)
class EncodedQuote:
    id: str
    encoding: bytes
    bonus: float = 0.0

    @staticmethod
    def pack(vector: torch.Tensor, sketch: Sketch) -> bytes:
        return vector.numpy().astype("<f2").tobytes() + sketch.pack()

    @property
    def vector(self) -> NDArray[np.float16]:
        return np.frombuffer(self.encoding, "<f2", WIDTH)

    @property
    def sketch(self) -> Sketch:
        return Sketch.unpack(self.encoding[2 * WIDTH :], WIDTH)


class QuoteIndex:
    """Never empty."""

    def __init__(self, rows: Sequence[tuple[str, bytes]], *, bonus: float = 0.0) -> None:
        self._quotes = [EncodedQuote(*row, bonus) for row in rows]
        vectors = [quote.vector for quote in self._quotes]
        self._vectors = VectorIndex(vectors)
        self._vectors.add(range(len(vectors)), vectors)

    def search(self, vector: torch.Tensor, count: int) -> list[EncodedQuote]:
        return [self._quotes[row] for row in self._vectors.search(vector[None].numpy(), count)[0]]
