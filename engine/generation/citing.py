"""Builds a reply out of checked sentences, and cites the source sentences that they rest on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import regex

from engine.dialogue import Citation, Reply
from engine.generation.support import Claim
from engine.knowledge.documents import Passage
from engine.knowledge.sentences import split_sentences
from engine.knowledge.terms import terms
from engine.ranking.passage_encoding import labelled
from engine.ranking.selector import Evidence

_MAX_SENTENCES = 2
_ENOUGH_WORDS = 35
# A bare yes or no is a claim that no sentence of the source can confirm.
_YES_OR_NO = regex.compile(r"^(?:Yes|No)(?:[,.!;:]\s*|$)(?P<initial>(?:\w(?=\w*[ ,]))?)")


def cite(passage: Passage, excerpt: str) -> Citation:
    location = ", ".join(part for part in (passage.heading, passage.position) if part)
    return Citation(passage.document, passage.title, excerpt, passage.link, location or None)


@dataclass
class Answer:
    evidence: Sequence[Evidence]
    text: str = ""
    verbatim: bool = False
    is_complete: bool = False
    _used: dict[int, set[str]] = field(default_factory=dict)
    _sentences: int = 0

    def offer(self, sentence: str, shares: Sequence[float], check: Callable[[Claim], bool]) -> None:
        """Keeps the sentence if a passage that helped to write it supports it. One that fails ends the reply."""
        sentence = _YES_OR_NO.sub(lambda found: found["initial"].upper(), sentence)
        if not sentence or sentence in self.text:
            return
        for place in sorted(range(len(shares)), key=lambda place: -shares[place]):
            evidence = self.evidence[place]
            grounds = _grounds(sentence, evidence.sentences)
            if check(Claim(sentence, labelled(evidence.passage, " ".join(grounds)), evidence.passage.text)):
                self._add(sentence, place, grounds)
                self._sentences += 1
                self.is_complete = (
                    self._sentences >= _MAX_SENTENCES
                    or len(self.text.split()) >= _ENOUGH_WORDS
                    or self._has_answer(place)
                )
                return
        self.is_complete = True

    def finish(self) -> Reply:
        """If the model said nothing that passed, or left out the answer itself, the source speaks."""
        best = self.evidence[0]
        if not self.text or (best.answer and not any(self._has_answer(place) for place in self._used)):
            self._add(_join(best.passage.text, best.lead), 0, best.lead)
            self.verbatim = True
        citations = [
            cite(passage, _join(passage.text, [each for each in split_sentences(passage.text) if each in used]))
            for place, used in self._used.items()
            if (passage := self.evidence[place].passage)
        ]
        return Reply(self.text, "grounded", tuple(citations), self.verbatim)

    def _has_answer(self, place: int) -> bool:
        answer = self.evidence[place].answer
        if answer is None:
            return place > 0
        wanted = set(terms(answer))
        return len(wanted & set(terms(self.text))) >= 0.75 * len(wanted)

    def _add(self, text: str, place: int, grounds: Sequence[str]) -> None:
        self.text = f"{self.text} {text}".lstrip()
        self._used.setdefault(place, set()).update(grounds)


def _grounds(claim: str, sentences: Sequence[str]) -> list[str]:
    """The fewest sentences that hold the claim's words, in their order."""
    missing = set(terms(claim))
    chosen: set[str] = set()
    held = {sentence: set(terms(sentence)) for sentence in sentences}
    while True:
        best = max(sentences, key=lambda sentence: len(held[sentence] & missing))
        if chosen and not held[best] & missing:
            return [sentence for sentence in sentences if sentence in chosen]
        chosen.add(best)
        missing -= held[best]


def _join(text: str, sentences: Sequence[str]) -> str:
    """Neighbours keep the spacing that the source gave them, and an ellipsis marks each gap."""
    joined, end = "", 0
    for sentence in sentences:
        start = text.find(sentence, end)
        gap = text[end:start]
        joined += ((gap if not gap.strip() else " … ") if joined else "") + sentence
        end = start + len(sentence)
    return joined
