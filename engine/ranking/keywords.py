"""TextRank topic keywords (Mihalcea and Tarau, 2004)."""

import numpy as np

from engine.knowledge.terms import STOPWORDS, words

_WINDOW = 3
_DAMPING = 0.85
_MAX_WORDS = 300


def topic_keywords(text: str, count: int = 10) -> list[str]:
    """The most central words, in the order in which they first appear."""
    sequence = [word for word in words(text) if word not in STOPWORDS and len(word) > 1][:_MAX_WORDS]
    vocabulary = list(dict.fromkeys(sequence))
    if len(vocabulary) <= count:
        return vocabulary
    nodes = np.array([vocabulary.index(word) for word in sequence])
    links = np.zeros((len(vocabulary), len(vocabulary)))
    for distance in range(1, _WINDOW):
        np.add.at(links, (nodes[:-distance], nodes[distance:]), 1)
    links += links.T
    transition = links / links.sum(axis=0)
    rank = np.full(len(vocabulary), 1 - _DAMPING)
    for _ in range(20):
        rank = 1 - _DAMPING + _DAMPING * transition @ rank
    return [vocabulary[node] for node in sorted(np.argsort(-rank, kind="stable")[:count])]
