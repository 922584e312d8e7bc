"""Ranks passages where the trained models cannot, since they read only English: by words, or also by meaning."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from engine.knowledge.documents import Passage
from engine.knowledge.terms import terms
from engine.ranking.candidates import SIGNALS, Candidates
from engine.ranking.languages import Language, language_of
from engine.ranking.meaning import Gist, Meaning
from engine.ranking.passage_encoding import full_text
from engine.ranking.ranker import SHORTLIST, Ranked

_COSINE, _BM25, _SHARE, _COVERED = (SIGNALS.index(name) for name in ("cosine", "bm25", "bm25 share", "covered"))
_LEAST_COVERED = 0.35
_LEAST_ALIGNED = 0.63
_LEAST_ALIGNED_ACROSS_LANGUAGES = 0.56
_STANDS_ALONE = 0.6
_UNREAD = 10.0


def rank_by_words(candidates: Candidates, passages: Sequence[Passage]) -> list[Ranked]:
    """The per-turn hybrid, leaning on BM25. History counts for as much as the message leaves unmatched."""
    signals = torch.from_numpy(candidates.signals)
    hybrid = signals[..., _SHARE] + 0.5 * signals[..., _COSINE]
    history = hybrid[:, 1:3].sum(1) * torch.exp(-signals[:, 0, _BM25].max().expm1())
    return _ranked(hybrid[:, 0] + history, signals, passages)


def shares_enough_words(question: str, ranked: Ranked) -> bool:
    """By weight or, since in a very small library no word is rare, by count."""
    asked = set(terms(question))
    shared = asked.intersection(terms(full_text(ranked.passage)))
    return 2 * len(shared) > len(asked) or bool(ranked.signals[0, _COVERED] >= _LEAST_COVERED)


def rank_by_meaning(meaning: Meaning, gist: Gist, candidates: Candidates, passages: Sequence[Passage]) -> list[Ranked]:
    """Shared words and the stored vector make a shortlist, which is then read token by token.

    BM25 is a share of the query's own weight, not of the best score, so between languages a stray match counts little.
    """
    signals = torch.from_numpy(candidates.signals)
    shared = signals[..., _BM25].expm1() / torch.from_numpy(candidates.specificity[:, 0]).expm1().clamp(min=1e-6)
    hybrid = shared / 2 + signals[..., _COSINE]  # [candidates, cues]
    history = hybrid[:, 1:3].sum(1) * torch.sigmoid((_STANDS_ALONE - hybrid[:, 0].max()) / 0.1) / 2
    scores = hybrid[:, 0] + history - _UNREAD
    for at in scores.topk(min(SHORTLIST, len(scores))).indices.tolist():
        match = meaning.match(gist, passages[at])
        scores[at] = (shared[at, 0] + max(match.sentences)) / 2 + match.aligned + history[at]
    return _ranked(scores, signals, passages)


def confidence_by_meaning(meaning: Meaning, gist: Gist, language: Language, best: Ranked) -> float:
    """A score with its threshold at a half, not a fitted probability."""
    least = _LEAST_ALIGNED if language_of(best.passage.text) is language else _LEAST_ALIGNED_ACROSS_LANGUAGES
    return (1 + math.tanh((meaning.match(gist, best.passage).aligned - least) / 0.1)) / 2


def _ranked(scores: Tensor, signals: Tensor, passages: Sequence[Passage]) -> list[Ranked]:
    probabilities = (10 * scores).softmax(0)
    order = scores.argsort(descending=True, stable=True).tolist()
    return [Ranked(passages[at], float(probabilities[at]), 0.0, signals[at]) for at in order]
