"""Messages in other languages. The trained models read only English, so these are matched by their words."""

from collections.abc import Sequence

import regex
import torch
from tokenizers import Tokenizer

from engine.knowledge.documents import Passage
from engine.knowledge.terms import STOPWORDS, words
from engine.ranking.candidates import SIGNALS
from engine.ranking.ranker import Ranked, Ranking
from engine.ranking.tadm import Features

_LETTER = regex.compile(r"\p{L}")
_LATIN = regex.compile(r"\p{Script=Latin}")
_ALSO_FOREIGN = "a all also am an as be d do don for had has he her i in is ll m me no of on or s so t to ve was will"
_ENGLISH_ONLY = STOPWORDS.difference(_ALSO_FOREIGN.split())
_PIECES_A_WORD = 1.5
_LEAST_COVERED = 0.2
_LEAST_BM25 = 0.7


def is_foreign(text: str, tokenizer: Tokenizer) -> bool:
    """Mostly in another script; or without English's small words, and in words that its vocabulary must cut up."""
    said = [word for word in words(text) if word.isalpha()]
    if not said or any(word in _ENGLISH_ONLY for word in said):
        return False
    if 2 * len(_LATIN.findall(text)) < len(_LETTER.findall(text)):
        return True
    return len(said) >= 4 and len(tokenizer.encode(" ".join(said), add_special_tokens=False)) >= _PIECES_A_WORD * len(
        said
    )


def rank_by_words(features: Features, passages: Sequence[Passage]) -> Ranking:
    """The per-turn hybrid, leaning on BM25. History counts for as much as the message leaves unmatched."""
    hybrid = features.signals[..., SIGNALS.index("bm25 share")] + 0.5 * features.signals[..., SIGNALS.index("cosine")]
    matched = features.signals[:, 0, SIGNALS.index("bm25")].max().expm1()
    history = hybrid[:, 1:3].sum(1) * torch.exp(-matched)
    probabilities = (10 * (hybrid[:, 0] + history)).softmax(0)
    order = probabilities.argsort(descending=True, stable=True).tolist()
    ranked = [Ranked(passages[at], float(probabilities[at]), 0.0, features.signals[at]) for at in order]
    return Ranking(ranked, features.traits[0])


def shares_enough_words(ranked: Ranked) -> bool:
    message = ranked.signals[0]
    return bool(message[SIGNALS.index("covered")] >= _LEAST_COVERED and message[SIGNALS.index("bm25")] >= _LEAST_BM25)
