"""Step 5 of a reply: the sentences that matter, behind a hard gate."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile

import regex

from engine.dialogue import Turn
from engine.knowledge.documents import Passage
from engine.knowledge.sentences import is_block, split_sentences
from engine.knowledge.terms import terms
from engine.ranking.passage_encoding import full_text, labelled
from engine.ranking.reader import Span
from engine.ranking.verdict import Contender

Score = Callable[[Sequence[str]], list[float]]
"""Each sentence's logit, given the conversation."""

_GATE = 3.0
_FURTHER_GATE, _BEARS_ON_IT = 6.0, -3.0
_SHOWS_HOW = 2.0  # A sentence is scored without the code or the steps that it introduces.
_MAX_SENTENCES = 3
_MAX_WORDS = 70
_MAX_SCORED = 20
_CURT_WORDS = 3
_NAME_WORDS = 4
_RIVAL = 0.5
_SAID = 0.7
_CLOSE_SECOND = 0.1
_LEANS_BACK = regex.compile(r"(?:This|That|These|Those|Such|Instead|However|Otherwise|Then|Both)\b")
_PRONOUN = regex.compile(r"(?:He|She|It|They|His|Her|Its|Their|There|But|And|So|Or|Also)\b")
_ITEM = regex.compile(r"[-*•] ")


@dataclass(frozen=True)
class Evidence:
    passage: Passage
    sentences: tuple[str, ...]
    """In the passage's order."""
    lead: tuple[str, ...]
    """Those that answer best."""
    weight: float = 1.0
    answer: str | None = None
    """The reader's span, when it is sure of one."""
    further: tuple[str, ...] = ()
    """Plain sentences that also bear on an open question, best first."""

    @property
    def is_literal(self) -> bool:
        """Code, steps and lists are copied whole."""
        return any(is_block(sentence) for sentence in self.lead) or sum(map(_is_item, self.lead)) > 1

    @property
    def source(self) -> str:
        """As the language model reads it."""
        return labelled(self.passage, " ".join(" ".join(self.sentences).split()))

    def can_follow(self, earlier: str, sentence: str) -> bool:
        """A sentence that points back makes sense only after its own neighbour."""
        if not (_LEANS_BACK.match(sentence) or _PRONOUN.match(sentence)):
            return True
        return (earlier, sentence) in pairwise(split_sentences(self.passage.text))


def select_answers(score: Score, contenders: Sequence[Contender]) -> list[Evidence]:
    """Evidence from each passage that is still in contention once it has been read."""
    odds = [each.ranked.probability * (0.1 + _sigmoid(each.span.margin / 2)) for each in contenders]
    kept = sorted(range(len(odds)), key=lambda place: -odds[place])
    kept = [place for place in kept if odds[place] >= _RIVAL * max(odds)]
    total = sum(odds[place] for place in kept)
    return [_answer(score, contenders[at].ranked.passage, contenders[at].span, odds[at] / total) for at in kept]


def whole_if_short(passage: Passage) -> list[Evidence]:
    sentences = tuple(split_sentences(passage.text))
    return [Evidence(passage, sentences, sentences)] if len(passage.text.split()) <= _MAX_WORDS else []


def select_news(score: Score | None, passage: Passage, turns: Sequence[Turn]) -> Evidence | None:
    """The most relevant sentence that nobody has said yet or, without a scorer, the next one."""
    sentences = split_sentences(passage.text)
    said = [set(terms(text)) for turn in turns for text in (turn.text, *turn.quoted)]
    fresh = [
        place
        for place, sentence in enumerate(sentences)
        if (own := set(terms(sentence))) and not _is_question(sentence)
        if all(len(own & earlier) < _SAID * len(own) for earlier in said)
    ][:_MAX_SCORED]
    if not fresh:
        return None
    best = fresh[0]
    if score:
        scores = score([labelled(passage, sentences[place]) for place in fresh])
        best = fresh[scores.index(max(scores))]
    lead = tuple(sentences[place] for place in _unit(sentences, best))
    return Evidence(passage, lead, lead)


def select_by_words(question: str, passage: Passage, closeness: Sequence[float] | None = None) -> Evidence:
    """The sentence that shares the most with the question, and a close second. Repeated words count for less.

    `closeness` is how near each sentence is to the question in meaning.
    """
    sentences, asked = split_sentences(passage.text), set(terms(question))
    held = [set(terms(sentence)) & asked for sentence in sentences]
    scores = [sum(1 / sum(term in other for other in held) for term in own) / max(len(asked), 1) for own in held]
    if closeness:
        scores = [shared / 2 + near for shared, near in zip(scores, closeness, strict=True)]
    best, *rest = sorted(range(len(scores)), key=lambda place: -scores[place])
    lead = _unit(sentences, best)
    chosen = set(lead)
    if rest and scores[rest[0]] > max(scores[best] - _CLOSE_SECOND, 0):
        chosen.update(_unit(sentences, rest[0]))
    return Evidence(passage, tuple(sentences[at] for at in sorted(chosen)), tuple(sentences[at] for at in lead))


def _answer(score: Score, passage: Passage, span: Span, weight: float) -> Evidence:
    sentences = split_sentences(passage.text)
    holder = _holder(passage, sentences, span)
    sure = holder is not None and span.is_sure
    is_article = len(passage.text.split()) > _MAX_WORDS  # A short passage is often a list of separate facts.
    if holder is not None and sure:
        order = [holder]
        further = [holder + 1] * (is_article and len(span.text.split()) > _NAME_WORDS)
    else:
        scores = score([labelled(passage, sentence) for sentence in sentences[:_MAX_SCORED]])
        least = max(max(scores) - _FURTHER_GATE, -math.inf if is_article else _BEARS_ON_IT)
        if holder is not None and holder < len(scores):
            scores[holder] += 4 * _sigmoid(span.margin / 2)
        for place, following in enumerate(sentences[1 : len(scores) + 1]):
            scores[place] += _SHOWS_HOW * is_block(following)
        ranked = sorted(range(len(scores)), key=lambda place: -scores[place])
        order = [place for place in ranked if scores[place] >= max(scores) - _GATE][:_MAX_SENTENCES]
        further = [*order, *[order[0] + 1] * is_article, *(place for place in ranked if scores[place] >= least)]
        further = [place for place in further if is_article or scores[place] >= least]

    lead = _unit(sentences, order[0])
    chosen = set(lead)
    if lead[0] > 0 and _LEANS_BACK.match(sentences[lead[0]]):
        chosen.add(lead[0] - 1)
    for place in order[1:]:
        wider = chosen | set(_unit(sentences, place))
        if sum(len(sentences[each].split()) for each in wider) <= _MAX_WORDS:
            chosen = wider
    return Evidence(
        passage,
        tuple(sentences[place] for place in sorted(chosen)),
        tuple(sentences[place] for place in lead),
        weight,
        span.text if sure else None,
        tuple(sentences[at] for at in dict.fromkeys(further) if _adds_to(sentences, order[0], at)),
    )


def _holder(passage: Passage, sentences: Sequence[str], span: Span) -> int | None:
    """Which sentence the span starts in. None if it lies in the title."""
    offset = span.start - (len(full_text(passage)) - len(passage.text))
    end = 0
    for place, sentence in enumerate(sentences):
        end = passage.text.index(sentence, end) + len(sentence)
        if 0 <= offset < end:
            return place
    return None


def _unit(sentences: Sequence[str], place: int) -> range:
    """A sentence with what it cannot stand without: a question's answer, a lead-in's block or list, and the reverse."""
    if place > 0 and _is_question(sentences[place - 1]) and len(sentences[place].split()) <= _CURT_WORDS:
        place -= 1
    if _is_question(sentences[place]) and place + 1 < len(sentences):
        if len(sentences[place + 1].split()) <= _CURT_WORDS:  # "No." means nothing without its question.
            return range(place, min(place + 3, len(sentences)))
        place += 1
    while place > 0 and _is_item(sentences[place]) and _is_item(sentences[place - 1]):
        place -= 1
    if place > 0 and sentences[place - 1].endswith(":"):
        place -= 1
    rest = sentences[place + 1 :]
    items = len(list(takewhile(_is_item, rest))) if sentences[place].endswith(":") or _is_item(sentences[place]) else 0
    introduces = bool(rest) and (sentences[place].endswith(":") or is_block(rest[0]))
    return range(place, place + 1 + max(items, introduces))


def _adds_to(sentences: Sequence[str], lead: int, place: int) -> bool:
    """A whole sentence of prose, and not the answer to another question of a FAQ."""
    sentence = "".join(sentences[place : place + 1])
    is_prose = sentence[:1].isupper() and sentence.endswith((".", "!")) and len(sentence.split()) > _CURT_WORDS
    between = sentences[min(lead, place) : max(lead, place)][1:]
    return (
        is_prose
        and not is_block(sentence)
        and len(_unit(sentences, place)) == 1
        and not any(map(_is_question, between))
    )


def _is_question(sentence: str) -> bool:
    return sentence.endswith(("?", "？"))


def _is_item(sentence: str) -> bool:
    return _ITEM.match(sentence) is not None


def _sigmoid(value: float) -> float:
    return (1 + math.tanh(value / 2)) / 2
