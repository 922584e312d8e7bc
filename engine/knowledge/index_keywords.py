"""An inverted index in three flat arrays."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from engine.knowledge.terms import Terms

_K1, _B = 1.2, 0.75
_POSTINGS_A_SEARCH = 200_000


def saturate(counts: NDArray[np.float32], relative_lengths: NDArray[np.float32]) -> NDArray[np.float32]:
    """BM25's term-frequency factor: 1 for one occurrence in a passage of average length."""
    return counts * (_K1 + 1) / (counts + _K1 * (1 - _B + _B * relative_lengths))


class KeywordIndex:
    def __init__(self, passages: Sequence[Terms]) -> None:
        lengths = np.array([len(terms) for terms in passages])
        self.mean_length = max(float(lengths.mean()), 1.0)
        rows = np.repeat(np.arange(len(passages), dtype=np.uint64), lengths)
        pairs, counts = np.unique(np.concatenate(passages).astype(np.uint64) << 32 | rows, return_counts=True)
        self._terms = (pairs >> 32).astype(np.uint32)
        self._rows = pairs.astype(np.uint32)
        self._weights = saturate(counts.astype(np.float32), (lengths / self.mean_length).astype(np.float32)[self._rows])

    def frequencies(self, terms: Terms) -> NDArray[np.intp]:
        """How many passages hold each term."""
        return self._terms.searchsorted(terms, "right") - self._terms.searchsorted(terms, "left")

    def search(self, terms: Terms, weights: NDArray[np.float32], count: int) -> NDArray[np.intp]:
        """The best rows, in no order. In a large index the commonest terms are passed over."""
        starts, sizes = self._terms.searchsorted(terms), self.frequencies(terms)
        rarest = [term for term in sizes.argsort() if weights[term] > 0 and sizes[term]]
        affordable = max(1, int(np.cumsum(sizes[rarest]).searchsorted(_POSTINGS_A_SEARCH)))
        spans = {term: slice(starts[term], starts[term] + sizes[term]) for term in rarest[:affordable]}
        if not spans:
            return np.zeros(0, dtype=np.intp)
        scores = np.bincount(
            np.concatenate([self._rows[span] for span in spans.values()]),
            np.concatenate([self._weights[span] * weights[term] for term, span in spans.items()]),
        )
        found = np.flatnonzero(scores)
        return found[np.argpartition(-scores[found], min(count, len(found)) - 1)[:count]]
