"""Measures of replies. BLEU, NIST and METEOR are NLTK's."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import fmean

from nltk import ngrams
from nltk.translate.bleu_score import SmoothingFunction, corpus_bleu
from nltk.translate.meteor_score import meteor_score
from nltk.translate.nist_score import corpus_nist

from engine.knowledge.terms import terms, units, words

_ARTICLES = {"a", "an", "the"}


def percent(outcomes: Iterable[float]) -> float | None:
    """None when there is nothing to measure."""
    values = list(outcomes)
    return round(100 * fmean(values), 1) if values else None


def balanced_accuracy(pairs: Sequence[tuple[bool, bool]]) -> float | None:
    """Of (truth, verdict) pairs. None unless both truths occur."""
    sides = [[verdict == truth for truth, verdict in pairs if truth == side] for side in (True, False)]
    return percent(map(fmean, sides)) if all(sides) else None


def contains(reply: str, answers: Sequence[str]) -> bool:
    """Whole words, as SQuAD compares them: without case, punctuation or articles."""
    said = " ".join(["", *_normal(reply), ""])
    return any(f" {' '.join(_normal(answer))} " in said for answer in answers)


def unigram_f1(reply: str, answers: Sequence[str]) -> float:
    said = Counter(_normal(reply))
    golds = [Counter(_normal(answer)) for answer in answers]
    return max(2 * (said & gold).total() / max(said.total() + gold.total(), 1) for gold in golds)


def grounding_f1(reply: str, source: str, context: str) -> float:
    """Content words that come from the source and not from the conversation (§4.3.1)."""
    said, available = set(terms(reply)), set(terms(source)) - set(terms(context))
    return 2 * len(said & available) / max(len(said) + len(available), 1)


def bleu(replies: Sequence[str], answers: Sequence[Sequence[str]]) -> float:
    references = [[words(text) for text in texts] for texts in answers]
    return float(corpus_bleu(references, list(map(words, replies)), smoothing_function=SmoothingFunction().method2))


def overlap_scores(replies: Sequence[str], answers: Sequence[Sequence[str]]) -> dict[str, float | None]:
    said, references = list(map(words, replies)), [[words(text) for text in texts] for texts in answers]
    order = min(4, max(map(len, said)), max(len(text) for texts in references for text in texts))
    return {
        "bleu": percent([bleu(replies, answers)]),
        "nist": round(corpus_nist(references, said, order), 2),
        "meteor": percent(meteor_score(*pair, wordnet=_NoSynonyms()) for pair in zip(references, said, strict=True)),
    }


def diversity_scores(replies: Sequence[str]) -> dict[str, float | None]:
    def counted(size: int) -> Counter[tuple[str, ...]]:
        return Counter(gram for reply in replies for gram in ngrams(words(reply), size))

    fours, total = counted(4), max(counted(1).total(), 1)
    entropy = -sum(count / fours.total() * math.log(count / fours.total()) for count in fours.values())
    return {"ent_4": round(entropy, 2), **{f"div_{size}": round(len(counted(size)) / total, 3) for size in (1, 2)}}


class _NoSynonyms:
    """METEOR then matches words and stems only, and needs no WordNet download."""

    def synsets(self, _word: str) -> list[object]:
        return []


def _normal(text: str) -> list[str]:
    return [word for word in units(text) if word not in _ARTICLES]
