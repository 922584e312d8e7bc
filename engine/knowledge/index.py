"""One shelf's indexes. They live in memory and are derived from the library's rows."""

from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from engine.knowledge.index_keys import Keys
from engine.knowledge.index_keywords import KeywordIndex
from engine.knowledge.index_vectors import EXACT_UP_TO, VectorIndex
from engine.knowledge.terms import Terms


class ShelfIndex:
    """Never empty."""

    def __init__(self, rows: Sequence[tuple[int, bytes]]) -> None:
        self.keys = {passage: Keys.unpack(data) for passage, data in rows}
        self._build_vectors()
        self._build_keywords()

    def update(self, current: Collection[int], new_rows: Sequence[tuple[int, bytes]]) -> None:
        """Drop the passages that are not in `current`, and add the new ones."""
        gone = list(self.keys.keys() - set(current))
        new = {passage: Keys.unpack(data) for passage, data in new_rows}
        for passage in gone:
            del self.keys[passage]
        self.keys.update(new)
        if self.vectors.approximate == (len(self.keys) > EXACT_UP_TO):
            self.vectors.remove(gone)
            self.vectors.add(list(new), [keys.vector for keys in new.values()])
        else:
            self._build_vectors()
        self._build_keywords()

    def by_keywords(self, terms: Terms, weights: NDArray[np.float32], count: int) -> NDArray[np.int64]:
        return self._ids[self.keywords.search(terms, weights, count)]

    def by_title(self, terms: Terms, weights: NDArray[np.float32], count: int) -> NDArray[np.int64]:
        return self._ids[self._titles.search(terms, weights, count)]

    def _build_vectors(self) -> None:
        vectors = [keys.vector for keys in self.keys.values()]
        self.vectors = VectorIndex(vectors)
        self.vectors.add(list(self.keys), vectors)

    def _build_keywords(self) -> None:
        self._ids = np.array(list(self.keys), dtype=np.int64)
        self.keywords = KeywordIndex([keys.terms for keys in self.keys.values()])
        self._titles = KeywordIndex([keys.title for keys in self.keys.values()])
