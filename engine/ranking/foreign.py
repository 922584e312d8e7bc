"""Messages in other languages. The trained models read only English, so these are matched by their words."""

from collections.abc import Sequence

import regex
import torch

from engine.knowledge.documents import Passage
from engine.knowledge.terms import STOPWORDS, terms, words
from engine.ranking.candidates import SIGNALS
from engine.ranking.passage_encoding import full_text
from engine.ranking.ranker import Ranked
from engine.ranking.tadm import Features

_LETTER = regex.compile(r"\p{L}")
_LATIN = regex.compile(r"\p{Script=Latin}")
_ALSO_FOREIGN = "a all also am an as be d do don for had has he her i in is ll m me no of on or s so t to ve was will"
_ENGLISH_ONLY = STOPWORDS.difference(_ALSO_FOREIGN.split())
_FOREIGN_ONLY = """al das de del dem den der des di die ein eine el en es est et het il ist la las le les los que und
une una wie welche welcher wer wo wurde"""
_LEAST_WORDS = 4
_LEAST_COVERED = 0.2


def is_foreign(text: str) -> bool:
    """Without English's small words, and in another script or with an accent or another language's small words."""
    said = [word for word in words(text) if word.isalpha()]
    if not said or not _ENGLISH_ONLY.isdisjoint(said):
        return False
    if 2 * len(_LATIN.findall(text)) < len(_LETTER.findall(text)):
        return True
    marks = [word for word in said if not word.isascii() or word in _FOREIGN_ONLY.split()]
    return "¿" in text or (len(said) >= _LEAST_WORDS and bool(marks))


def rank_by_words(features: Features, passages: Sequence[Passage]) -> list[Ranked]:
    """The per-turn hybrid, leaning on BM25. History counts for as much as the message leaves unmatched."""
    hybrid = features.signals[..., SIGNALS.index("bm25 share")] + 0.5 * features.signals[..., SIGNALS.index("cosine")]
    matched = features.signals[:, 0, SIGNALS.index("bm25")].max().expm1()
    history = hybrid[:, 1:3].sum(1) * torch.exp(-matched)
    probabilities = (10 * (hybrid[:, 0] + history)).softmax(0)
    order = probabilities.argsort(descending=True, stable=True).tolist()
    return [Ranked(passages[at], float(probabilities[at]), 0.0, features.signals[at]) for at in order]


def shares_enough_words(question: str, ranked: Ranked) -> bool:
    """By weight or, since in a very small library no word is rare, by count."""
    asked = set(terms(question))
    shared = asked.intersection(terms(full_text(ranked.passage)))
    return 2 * len(shared) > len(asked) or bool(ranked.signals[0, SIGNALS.index("covered")] >= _LEAST_COVERED)
