"""Step 7 where the reply or its source is not in English, which the entailment model cannot read."""

from functools import cached_property

import regex
from torch import Tensor

from engine.encoder import Encoder
from engine.generation.facts import copies_literals, figures
from engine.generation.support import Claim
from engine.knowledge.terms import UNSPACED, terms, words
from engine.ranking.languages import NAME, Language, language_of

_NUMERAL = regex.compile(r"(?:\p{Sc} ?|[-−])?\d(?:[\d.,: ]*\d)?")
_NUMBERS = (
    "two three four five six seven eight nine ten eleven twelve twenty thirty forty fifty hundred thousand million"
)
_SAME_SENTENCE = 0.6
_SAME_WORD = 0.65
_SAME_NUMBER = 0.9


class ForeignSupportCheck:
    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder

    def __call__(self, language: Language, claim: Claim) -> bool:
        """In the source's language a reply may only use the source's words. In another, it must translate them."""
        source = language_of(claim.surroundings or claim.evidence)
        if language_of(claim.text) is not language or not _keeps_facts(claim, language, source):
            return False
        held = set(terms(claim.evidence))
        novel = [word for word in self._words(language.content(claim.text)) if not held.issuperset(terms(word))]
        if source is language:
            novel = [word for word in novel if word not in claim.evidence]
        if novel and (source is language or not self._translates(novel, claim, language)):
            return False
        said, meant = self._encoder.embed([claim.text, claim.evidence])
        return bool(said @ meant >= _SAME_SENTENCE)

    def _translates(self, novel: list[str], claim: Claim, language: Language) -> bool:
        """The encoder confuses one name, spelled number or day with another, so a translated one is never trusted."""
        names = [] if language.capitalises_nouns else NAME.findall(claim.text)
        if not set(terms(" ".join(names))) <= set(terms(f"{claim.evidence} {claim.surroundings}")):
            return False
        if not figures(claim.evidence) <= _numerals(claim.evidence):
            return False
        vectors = self._encoder.embed(novel)
        closest = (vectors @ self._encoder.embed(self._words(claim.evidence)).T).amax(1)
        return bool(closest.min() >= _SAME_WORD and (vectors @ self._numbers.T).max() < _SAME_NUMBER)

    def _words(self, text: str) -> list[str]:
        """The encoder's own tokens stand in for the words of a script without spaces."""
        found: list[str] = []
        for word in words(text):
            pieces = self._encoder.tokenize([word])[0].offsets if UNSPACED.match(word) else [(0, len(word))]
            found += [word[start:end] for start, end in pieces if end > start]
        return list(dict.fromkeys(found))

    @cached_property
    def _numbers(self) -> Tensor:
        return self._encoder.embed(_NUMBERS.split())


def _keeps_facts(claim: Claim, said: Language, source: Language) -> bool:
    """Where either language's negations are not known, nothing can be confirmed."""
    return (
        said.negation is not None
        and source.negation is not None
        and bool(said.negation.search(claim.text)) == bool(source.negation.search(claim.evidence))
        and _numerals(claim.text) <= figures(claim.evidence)
        and copies_literals(claim.text, claim.evidence)
    )


def _numerals(text: str) -> set[str]:
    return figures("; ".join(_NUMERAL.findall(text)))
