"""Nearest neighbours by inner product: exact while that is fast, then approximate."""

import math
from collections.abc import Sequence

import faiss
import numpy as np
from numpy.typing import NDArray

EXACT_UP_TO = 50_000

_CHUNK = 65_536


class VectorIndex:
    def __init__(self, vectors: Sequence[NDArray[np.float16]]) -> None:
        """Empty, but shaped for these vectors."""
        width = len(vectors[0])
        self.approximate = len(vectors) > EXACT_UP_TO
        if not self.approximate:
            self._index = faiss.index_factory(width, "IDMap,SQfp16", faiss.METRIC_INNER_PRODUCT)
            return
        cells = int(2 * math.sqrt(len(vectors)))
        self._index = faiss.index_factory(width, f"IVF{cells},SQ8", faiss.METRIC_INNER_PRODUCT)
        self._index.train(np.array(vectors[:: max(1, len(vectors) // (40 * cells))], dtype=np.float32))
        faiss.extract_index_ivf(self._index).nprobe = max(16, cells * EXACT_UP_TO // len(vectors))

    def add(self, ids: Sequence[int], vectors: Sequence[NDArray[np.float16]]) -> None:
        for start in range(0, len(ids), _CHUNK):
            chunk = slice(start, start + _CHUNK)
            self._index.add_with_ids(np.array(vectors[chunk], dtype=np.float32), np.array(ids[chunk], dtype=np.int64))

    def remove(self, ids: Sequence[int]) -> None:
        self._index.remove_ids(faiss.IDSelectorBatch(np.array(ids, dtype=np.int64)))

    def search(self, queries: NDArray[np.float32], count: int) -> list[list[int]]:
        """Each query's nearest ids, best first."""
        _, ids = self._index.search(queries, count)
        return [[found for found in row if found != -1] for row in ids.tolist()]
