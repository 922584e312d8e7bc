"""What a quote may hold, and when two are the same. docs/manual/quotes.md states the same figures."""

import hashlib
import unicodedata
from collections.abc import Iterable

import regex

from engine.quotes.quote import Quote

MAX_TEXT_CHARACTERS = 4_000
MAX_CREDIT_CHARACTERS = 500
MAX_SITUATIONS = 100
MAX_SPACE_QUOTES = 250_000

_IGNORED = regex.compile(r"[\p{P}\p{Cf}\s`´]+")
_ACCENTS = regex.compile(r"[\u0300-\u036f'’]+")
_WORD = regex.compile(r"[\w\p{So}]+")
_UNSTORABLE = regex.compile(r"[\0\p{Cs}]")


def fault(quote: Quote) -> str | None:
    """Why it cannot be stored."""
    if not quote.text.strip():
        return "It has no text."
    if len(quote.situations) > MAX_SITUATIONS:
        return f"It has more than {MAX_SITUATIONS} situations."
    for name, value, limit in (
        ("text", quote.text, MAX_TEXT_CHARACTERS),
        ("author", quote.author, MAX_CREDIT_CHARACTERS),
        ("source", quote.source, MAX_CREDIT_CHARACTERS),
        ("meaning", quote.meaning, MAX_TEXT_CHARACTERS),
        *(("situation", situation, MAX_TEXT_CHARACTERS) for situation in quote.situations),
    ):
        if value and len(value) > limit:
            return f"Its {name} is longer than {limit:,} characters."
        if value and _UNSTORABLE.search(value):
            return f"Its {name} holds a broken character."
    return None


def fingerprint(text: str) -> bytes:
    """The same for texts that differ only in case, spacing and punctuation."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return hashlib.blake2b((_IGNORED.sub("", folded) or folded).encode(), digest_size=16).digest()


def matching(quotes: Iterable[Quote], words: str) -> list[Quote]:
    """Those whose text, credit or meaning holds all the words, ignoring case and accents."""
    wanted = _WORD.findall(_fold(words))
    found = []
    for quote in quotes if wanted else ():
        held = _fold(" ".join(filter(None, [quote.text, quote.author, quote.source, quote.meaning])))
        if all(word in held for word in wanted):
            found.append(quote)
    return found


def _fold(text: str) -> str:
    return str(_ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold()))
