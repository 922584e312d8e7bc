"""Which language a text is in, told by its script and its small words."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import regex

from engine.knowledge.terms import STOPWORDS, UNSPACED, units, words

MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
COURTESIES = ("greeting", "thanks", "farewell")

_LETTER = regex.compile(r"\p{L}")
_LATIN = regex.compile(r"\p{Script=Latin}")
NAME = regex.compile(r"(?<=[\p{L}\p{N},] ['\"“„«]?)\p{Lu}\p{L}*")
_ALSO_FOREIGN = "a all also am an as be d do don for had has he her i in is ll m me no of on or s so t to ve was will"
ENGLISH_ONLY = STOPWORDS.difference(_ALSO_FOREIGN.split())
_AMBIGUOUS = """al aux chi co com come comment con da dan dat dos dove du e em er era est ha hat hay im ini l lo man
mana met mit na nas o op os par per po pour se son su um van w war wat y z"""
_MAYBE_ENGLISH = STOPWORDS.union(_AMBIGUOUS.split())
_LEAST_WORDS = 4
_THANKS_WORDS = 6
_ENGLISH_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Language:
    name: str
    letter: regex.Pattern
    small: regex.Pattern
    negation: regex.Pattern | None
    """None where they are not known."""
    courtesies: Mapping[tuple[str, ...], str]
    """Phrases, and which courtesy each is."""
    capitalises_nouns: bool = False

    def content(self, text: str) -> str:
        """With the small words blanked out, so that the rest keep their places."""
        return str(self.small.sub(lambda found: " " * len(found[0]), text))


def _any_of(listed: str) -> regex.Pattern:
    patterns = [word if UNSPACED.match(word) else rf"\b{word}\b" for word in listed.split()]
    return regex.compile("|".join(patterns), regex.IGNORECASE)


ENGLISH = Language(
    "English", _LATIN, _any_of(" ".join(STOPWORDS)), _any_of("no not never nor none cannot t without"), {}
)
OTHER = Language("the user's language", _LETTER, regex.compile("(?!)"), None, {})


@cache
def known_languages() -> list[Language]:
    """Less English."""
    return [
        Language(
            name,
            regex.compile("|".join(rf"\p{{Script={script}}}" for script in table.get("script", "Latin").split())),
            _any_of(table["small"]),
            _any_of(table["negations"]),
            {tuple(units(phrase)): kind for kind in COURTESIES for phrase in table[kind]},
            table.get("capitalises_nouns", False),
        )
        for name, table in tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8")).items()
    ]


def language_of(text: str) -> Language:
    """English unless there is a sign of another. Names are no sign: they are the same in every language."""
    plain = NAME.sub("", text)
    said = [word for word in units(plain) if _LETTER.match(word)]
    english = sum(word in ENGLISH_ONLY for word in said)
    if english >= _ENGLISH_SHARE * len(said):
        return ENGLISH
    if len(said) <= _THANKS_WORDS and (courteous := next(filter(partial(courtesy, text), known_languages()), None)):
        return courteous
    if 2 * sum(not _LATIN.match(word) for word in said) > len(said):
        letters = "".join(word for word in said if not _LATIN.match(word))
        best = max(
            known_languages(), key=lambda each: (len(each.letter.findall(letters)), len(each.small.findall(text)))
        )
        return best if best.letter.match(letters) else OTHER
    found = {each: each.small.findall(plain.lower()) for each in known_languages()}
    signs = {each: sum(word not in _MAYBE_ENGLISH for word in small) for each, small in found.items()}
    best = max(found, key=lambda each: signs[each] + len(found[each]))
    is_long = len(words(text)) >= _LEAST_WORDS
    if signs[best] > english and (is_long or len(found[best]) > 1 or "¿" in text):
        return best
    return OTHER if "¿" in text or (is_long and not english and not "".join(said).isascii()) else ENGLISH


def courtesy(text: str, language: Language) -> str | None:
    """Which one, if the text is a listed phrase, or thanks and a few words more."""
    said = units(text)
    lengths = range(1, len(said)) if len(said) <= _THANKS_WORDS and not is_asked(text) else ()
    if any(language.courtesies.get(tuple(said[:length])) == "thanks" for length in lengths):
        return "thanks"
    return language.courtesies.get(tuple(said))


def is_asked(text: str) -> bool:
    return any(mark in text for mark in "?？¿؟")
