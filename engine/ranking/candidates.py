"""Step 2 of a reply: candidates from the vector and keyword indexes, per cue, older cues decayed."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from engine.knowledge.index import ShelfIndex
from engine.knowledge.index_keys import Keys
from engine.knowledge.index_keywords import saturate
from engine.knowledge.terms import Terms, terms
from engine.ranking.cues import Cue, Segment

Floats = NDArray[np.float32]

CANDIDATES = 40
SIGNALS = ("cosine", "cosine gap", "bm25", "bm25 share", "covered", "named", "name weight", "news")


@dataclass(frozen=True)
class Candidates:
    ids: list[int]
    signals: Floats
    """[candidates, cues, SIGNALS]"""
    specificity: Floats
    """[cues, 3]: the weight of all of a cue's terms, of its rarest, and the share that no passage has."""
    reserve: list[int]
    """The rest of what was found, best first, for a search that must list more documents than these come from."""

    def among(self, ids: Container[int]) -> "Candidates":
        kept = [place for place, passage in enumerate(self.ids) if passage in ids]
        return Candidates([self.ids[place] for place in kept], self.signals[kept], self.specificity, self.reserve)


def find_candidates(cues: Sequence[Cue], vectors: Floats, indexes: Sequence[ShelfIndex]) -> Candidates:
    cue_terms = [terms(cue.text) for cue in cues]
    vocabulary = np.unique(np.fromiter(chain([0], *cue_terms), np.uint32))
    idf, known = _idf(vocabulary, indexes)
    queries = np.array([np.isin(vocabulary, found) for found in cue_terms]) * idf  # [cues, vocabulary]
    decay = np.array([_decay(cue) for cue in cues], dtype=np.float32)

    pool = {
        passage: index.keys[passage]
        for index in indexes
        for passage in sorted(_gather(index, cues, vectors, vocabulary, queries, decay))
    }
    signals = _signals(list(pool.values()), vectors, vocabulary, queries, indexes)
    order = _interleave(signals, decay)
    ids = np.array(list(pool))[order].tolist()
    weight = queries.sum(1)
    specificity = np.stack([np.log1p(weight), queries.max(1), queries @ ~known / np.maximum(weight, 1e-6)], axis=1)
    return Candidates(ids[:CANDIDATES], signals[order[:CANDIDATES]], specificity, ids[CANDIDATES:])


def _decay(cue: Cue) -> float:
    if cue.segment == Segment.MESSAGE:
        return 1.0
    return 0.25 if cue.segment in (Segment.TOPIC, Segment.OPENING) else 0.35 * 0.75 ** max(cue.age - 1, 0)


def _idf(vocabulary: Terms, indexes: Sequence[ShelfIndex]) -> tuple[Floats, NDArray[np.bool_]]:
    """Scaled to at most 1, so that weights mean the same in a small library and a large one."""
    total = sum(len(index.keys) for index in indexes)
    frequencies = np.sum([index.keywords.frequencies(vocabulary) for index in indexes], axis=0)
    idf = np.log((total + 1) / (frequencies + 0.5)) / np.log(2 * total + 2)
    return idf.astype(np.float32), frequencies > 0


def _gather(
    index: ShelfIndex, cues: Sequence[Cue], vectors: Floats, vocabulary: Terms, queries: Floats, decay: Floats
) -> set[int]:
    context = [place for place, cue in enumerate(cues) if cue.segment in (Segment.LOCAL, Segment.TOPIC)]
    probes = np.stack([vectors[0], decay @ vectors, *vectors[context]])
    found = set(chain(*index.vectors.search(probes, CANDIDATES)))
    for weights in (queries[0], decay @ queries, *queries[context]):
        found.update(index.by_keywords(vocabulary, weights, CANDIDATES).tolist())
    found.update(index.by_title(vocabulary, (decay[:, None] ** 0.5 * queries).max(0), 4 * CANDIDATES).tolist())
    return found


def _signals(
    pool: Sequence[Keys], vectors: Floats, vocabulary: Terms, queries: Floats, indexes: Sequence[ShelfIndex]
) -> Floats:
    cosine = np.array([keys.vector for keys in pool], dtype=np.float32) @ vectors.T  # [pool, cues]

    counts = _count([keys.terms for keys in pool], vocabulary)  # [pool, vocabulary]
    mean_length = np.average([i.keywords.mean_length for i in indexes], weights=[len(i.keys) for i in indexes])
    lengths = np.array([[len(keys.terms) / mean_length] for keys in pool], dtype=np.float32)
    frequency = saturate(counts, lengths)
    bm25 = frequency @ queries.T
    covered = (counts > 0) @ queries.T / np.maximum(queries.sum(1), 1e-6)

    titles = [keys.title for keys in pool]
    title_idf, _ = _idf(np.concatenate(titles), indexes)
    title_weight = np.bincount(_owners(titles), title_idf, len(pool))[:, None]
    name_weight = _count(titles, vocabulary) @ queries.T
    named = name_weight / np.maximum(title_weight, 1e-6)

    news = frequency @ (queries * (queries[0] == 0)).T  # What a cue adds to the message.
    columns = (
        cosine,
        cosine - cosine.max(0),
        np.log1p(bm25),
        bm25 / np.maximum(bm25.max(0), 1e-6),
        covered,
        named,
        np.log1p(name_weight),
        news / np.maximum(news.max(0), 1e-6),
    )
    return np.stack(columns, axis=-1, dtype=np.float32)


def _owners(texts: Sequence[Terms]) -> NDArray[np.intp]:
    return np.repeat(np.arange(len(texts)), [len(text) for text in texts])


def _count(texts: Sequence[Terms], vocabulary: Terms) -> Floats:
    flat = np.concatenate(texts)
    columns = np.minimum(vocabulary.searchsorted(flat), len(vocabulary) - 1)
    cells = (_owners(texts) * len(vocabulary) + columns)[vocabulary[columns] == flat]
    return np.bincount(cells, minlength=len(texts) * len(vocabulary)).reshape(len(texts), -1).astype(np.float32)


def _interleave(signals: Floats, decay: Floats) -> NDArray[np.intp]:
    """No one rule suits every turn, so three take turns: the decayed hybrid, the message alone, a name said earlier."""
    scores = signals[..., [SIGNALS.index("cosine"), SIGNALS.index("bm25 share")]]
    hybrid = ((scores - scores.mean(0)) / (scores.std(0) + 0.02)).sum(-1)  # [pool, cues]
    named = (signals[..., SIGNALS.index("named")] ** 2 * decay**0.15).max(1)
    rankings = [
        np.argsort(-score, kind="stable") for score in (hybrid @ decay, hybrid[:, 0], hybrid[:, 0] + 16 * named)
    ]
    return np.array(list(dict.fromkeys(np.stack(rankings, axis=1).ravel())))
