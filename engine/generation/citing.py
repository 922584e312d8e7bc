"""Builds a reply out of checked sentences, and cites the source sentences that they rest on."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise, product

from engine.dialogue import Citation, Reply
from engine.generation.facts import figures, names
from engine.generation.support import Claim
from engine.knowledge.documents import Passage
from engine.knowledge.sentences import is_block, split_sentences
from engine.knowledge.terms import terms
from engine.ranking.passage_encoding import full_text, labelled
from engine.ranking.selector import Evidence

_MAX_SENTENCES = 2
_ENOUGH_WORDS = 30
_FULL_WORDS, _MAX_WORDS = 40, 65
_SAID = 0.6
_SHORT_SPAN = 4
_NOVEL_TERMS = 4
# A bare yes or no is a claim that no sentence of the source can confirm.
_YES_OR_NO = re.compile(r"^(?:Yes|No)(?:[,.!;:]\s*|$)(?P<initial>(?:\w(?=\w*[ ,]))?)")
_ECHO = re.compile(r"^(?:According to|Based on|To \w+) [^,]+, (?!and |or )(?P<initial>\w)")
_AFTERTHOUGHT = re.compile(r", (?:\w+ing|which|as|so|thus|and thus) [^,]+$")
_LEAD_IN = re.compile(r":(?:$| [-*•] )")
_FIRST_PERSON = re.compile(r"(?:^|(?<=[a-z,] ))I\b(?!\.)|\b(?:[Mm]y|me|myself)\b")
_ADDITION = re.compile(
    r",? (?:(?:primarily|mainly|largely) due to|leading to|resulting in) .*|, (?:which|making) [^,]*$"
)


def cite(passage: Passage, excerpt: str, answer: str | None = None) -> Citation:
    location = ", ".join(part for part in (passage.heading, passage.position) if part)
    answer = answer if answer and answer in excerpt else None
    return Citation(passage.document, passage.title, excerpt, passage.link, location or None, answer)


@dataclass
class Answer:
    evidence: Sequence[Evidence]
    question: str = ""
    is_complete: bool = False
    _rejected: str = ""
    _sentences: list[str] = field(default_factory=list)
    _used: dict[int, set[str]] = field(default_factory=dict)

    @property
    def text(self) -> str:
        """What may be shown: nothing, for as long as the sentences leave out the answer that the reader found."""
        text = " ".join(self._sentences)
        return text if any(_holds(text, self.evidence[place].answer) for place in self._used) else ""

    @property
    def is_guess(self) -> bool:
        """All that the model had to say came from outside the passages and the question."""
        return not self._sentences and self._strays(self._rejected)

    def follow(self, beginning: str) -> None:
        """Ends the reply at a sentence that no ending could save. Words that copy nothing are the slowest to write."""
        said = _wordings(self._without_afterthought(beginning.rpartition(" ")[0]))[-1]  # The last word may be a piece.
        if self._strays(said):
            self._rejected, self.is_complete = said, True

    def offer(self, sentence: str, shares: Sequence[float], check: Callable[[Claim], bool]) -> None:
        """Keeps the sentence if a passage that helped to write it supports it. One that fails ends the reply."""
        sentence = self._without_afterthought(_YES_OR_NO.sub(_capitalise, sentence))
        if not sentence or sentence in self._sentences:
            return
        self.is_complete = True
        if _LEAD_IN.search(sentence):  # What it introduces would be the model's own code, or a part of a list.
            return
        for wording, place in product(_wordings(sentence), sorted(range(len(shares)), key=lambda at: -shares[at])):
            evidence = self.evidence[place]
            grounds = _grounds(wording, evidence.sentences)
            source = labelled(evidence.passage, " ".join(grounds))
            if check(Claim(wording, source, evidence.passage.text, self.question)):
                self._sentences.append(wording)
                self._used.setdefault(place, set()).update(grounds)
                exhausted = evidence.answer is not None or len(evidence.sentences) == 1
                enough = len(self.text.split()) >= _ENOUGH_WORDS or bool(self.text and exhausted)
                self.is_complete = enough or wording != sentence or len(self._sentences) >= _MAX_SENTENCES
                return
        self._rejected = sentence

    def finish(self) -> Reply:
        """If the model said nothing that may be shown, the source speaks."""
        text, used, best = self.text, self._used, self.evidence[0]
        if verbatim := not text:
            shown = best.lead if best.is_literal else _pointed_at(self._rejected, best)
            text, used = _join(best.passage.text, shown), {0: set(shown)}
        text = text if best.is_literal else _voiced(text)
        citations = []
        for place, grounds in used.items():
            evidence = self.evidence[place]
            added = _elaboration(text, evidence, grounds) if len(used) == 1 and not evidence.is_literal else []
            text = " ".join([text, *map(_voiced, added)])
            cited = sorted({*grounds, *added}, key=split_sentences(evidence.passage.text).index)
            citations.append(cite(evidence.passage, _join(evidence.passage.text, cited), evidence.answer))
        return Reply(text, "grounded", tuple(citations), verbatim)

    def _without_afterthought(self, sentence: str) -> str:
        """A small model likes to end on a conclusion of its own, too short to sink the sentence in the check."""
        if (clause := _AFTERTHOUGHT.search(sentence)) is None:
            return sentence
        novel = self._novel(clause[0])
        return sentence[: clause.start()] + "." if novel and 2 * len(novel) >= len(set(terms(clause[0]))) else sentence

    def _novel(self, text: str) -> set[int]:
        return set(terms(text)) - self._known[0]

    def _strays(self, text: str) -> bool:
        novel = self._novel(text)
        return len(novel) >= _NOVEL_TERMS or bool(names(text) & novel or figures(text) - self._known[1])

    @cached_property
    def _known(self) -> tuple[set[int], set[str]]:
        """The terms and the figures of the question and the passages."""
        text = " ".join([self.question, *(full_text(each.passage) for each in self.evidence)])
        return set(terms(text)), figures(text)


def _pointed_at(rejected: str, evidence: Evidence) -> Sequence[str]:
    """Of a whole passage, the sentences that the model drew on: its choice is sound more often than its wording."""
    said = set(terms(rejected))
    is_whole = evidence.lead == evidence.sentences
    if is_whole and 2 * len(said.intersection(terms(evidence.source))) > len(said):
        return _grounds(rejected, evidence.sentences)
    return evidence.sentences


def _elaboration(text: str, evidence: Evidence, grounds: set[str]) -> list[str]:
    """An open question deserves more than a line. The rest is the source's own sentences, which need no check."""
    added: list[str] = []
    last = max(grounds, key=evidence.passage.text.find)
    for sentence in evidence.further:
        length, own = len(text.split()), set(terms(sentence))
        is_new = sentence not in grounds and len(own & set(terms(text))) < _SAID * len(own)
        has_room = length < _FULL_WORDS and length + len(sentence.split()) <= _MAX_WORDS
        if is_new and has_room and evidence.can_follow(last, sentence):
            added.append(last := sentence)
            text += f" {sentence}"
    return added


def _voiced(words: str) -> str:
    """A source's "I" is not the bot."""
    return f"“{words}”" if _FIRST_PERSON.search(words) else words


def _wordings(sentence: str) -> list[str]:
    """The sentence, then without its echo of the question and the reasons that the model added of its own."""
    return list(dict.fromkeys([sentence, _ADDITION.sub(".", _ECHO.sub(_capitalise, sentence))]))


def _capitalise(found: re.Match[str]) -> str:
    return found["initial"].upper()


def _holds(text: str, answer: str | None) -> bool:
    """A long span is a description, which a reply may shorten."""
    wanted = set(terms(answer or ""))
    return len(wanted & set(terms(text))) >= len(wanted) * (1 if len(wanted) <= _SHORT_SPAN else 0.6)


def _grounds(claim: str, sentences: Sequence[str]) -> list[str]:
    """The fewest sentences that hold the claim's words, in their order."""
    missing = set(terms(claim))
    if missing.isdisjoint(terms(" ".join(sentences))):  # A translation.
        return list(sentences)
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
    for previous, sentence in pairwise(["", *sentences]):
        start = text.find(sentence, end)
        gap = text[end:start]
        if gap.strip():
            gap = "\n\n" if is_block(previous) or is_block(sentence) else " … "
        joined += (gap if previous else "") + sentence
        end = start + len(sentence)
    return joined
