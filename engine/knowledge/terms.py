"""Words, and the hashed stems that keyword search matches."""

import unicodedata
import zlib
from functools import lru_cache

import numpy as np
import regex
import Stemmer
from numpy.typing import NDArray

Terms = NDArray[np.uint32]

_STOPWORDS = """a about above after again all also am an and any are aren as at be because been before being below
between both but by can could couldn d did didn do does doesn doing don down during each else few for from further had
hadn has hasn have haven having he her here hers herself him himself his how i if in into is isn it its itself just ll m
me might more most much must my myself no nor not of off on once only or other our ours out over own please re s same
shall she should shouldn so some such t than that the their theirs them themselves then there these they this those
through to too under until up us ve very was wasn we were weren what whats when where which while who whom whose why
will with would wouldn you your yours yourself"""
STOPWORDS = frozenset(_STOPWORDS.split())

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = regex.compile(rf"(?V1)[{_UNSPACED}]+|[[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]+")
UNSPACED = regex.compile(f"[{_UNSPACED}]")
_UNIT = regex.compile(f"[{_UNSPACED}]|[^{_UNSPACED}]+")
_ACCENT = regex.compile(r"[\u0300-\u036f]")
_LANGUAGE_OF_SCRIPT = {"CYRILLIC": "russian", "GREEK": "greek", "ARABIC": "arabic", "DEVANAGARI": "hindi"}


def words(text: str) -> list[str]:
    found: list[str] = _WORD.findall(unicodedata.normalize("NFKC", text).casefold())
    return found


def units(text: str) -> list[str]:
    """Words or, of a script without spaces, characters."""
    return [unit for word in words(text) for unit in _UNIT.findall(word)]


def terms(text: str) -> list[int]:
    """In the text's order, with repeats, without stopwords."""
    return [term for word in words(text) for term in _terms_of(word)]


@lru_cache(maxsize=1 << 17)
def _terms_of(word: str) -> tuple[int, ...]:
    if word in STOPWORDS:
        return ()
    if UNSPACED.match(word):
        pieces = [word[start : start + 2] for start in range(max(len(word) - 1, 1))]
    else:
        language = _LANGUAGE_OF_SCRIPT.get(unicodedata.name(word[0], "").partition(" ")[0], "english")
        stem = Stemmer.Stemmer(language, 0).stemWord(word)  # A stemmer may not be shared between threads.
        pieces = [_ACCENT.sub("", unicodedata.normalize("NFD", stem))]
    return tuple(zlib.crc32(piece.encode()) for piece in pieces)
