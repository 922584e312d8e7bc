"""Steps 1 to 4 of a reply, which `search` shares: read, retrieve, rank, decide."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import regex

from engine import phrases
from engine.dialogue import Turn
from engine.knowledge.documents import Passage
from engine.knowledge.index import ShelfIndex
from engine.knowledge.terms import terms
from engine.models import Models
from engine.ranking.candidates import SIGNALS, Candidates
from engine.ranking.cues import Segment, previous_message, split_thread
from engine.ranking.foreign import is_foreign, rank_by_words, shares_enough_words
from engine.ranking.intent import Intent, intent_features
from engine.ranking.ranker import Ranked, Reading, rank, read
from engine.ranking.verdict import Contender, read_contenders, verdict_features

_INQUIRING = (Intent.QUESTION, Intent.REMARK, Intent.PERSONAL)
_SURE = 0.85
_FOLLOW_UP_TERMS = 3
_SAME_SUBJECT = 0.5
_ABOUT_QUOTH = 0.3
_NAMES_QUOTH = regex.compile(r"(?i)\bquoth|\b(?:discord|telegram)_token\b|(?<!\S)/[a-z]+\b(?!/)")
_RELATED = 0.42
_RELATED_IF_NAMED = 0.3
_RELATED_CROSS = -6.0
_PLAINLY_ANSWERED = 2.0


@dataclass(frozen=True)
class Request:
    reading: Reading
    intent: Intent
    about_quoth: bool
    is_small_talk: bool = False
    """So surely that nothing need be looked up."""
    foreign: bool = False


@dataclass(frozen=True)
class Retrieval:
    ranked: list[Ranked]
    contenders: list[Contender]
    """Empty unless the message was taken as a question."""
    answerable: bool
    confidence: float = 0.0


def understand(models: Models, turns: Sequence[Turn]) -> Request:
    # Stock phrases say nothing of the subject, but they keep their places, which `reply_to` counts.
    turns = [replace(turn, text="") if _is_stock(turn) else turn for turn in turns]
    reading = read(models.sketcher, turns)
    asked = [place for place, cue in enumerate(reading.cues) if cue.segment in (Segment.MESSAGE, Segment.USER)]
    odds, *earlier = (
        models.intents.odds(intent_features(reading.cues[at].text, reading.vectors[at], reading.sketches[at]))
        for at in asked
    )
    message = turns[-1].text
    was_about_quoth = next((each[Intent.QUOTH] > 0.5 for each in earlier if each[Intent.MORE] < 0.5), False)
    about_quoth = (
        odds[Intent.QUOTH] > _ABOUT_QUOTH
        or _NAMES_QUOTH.search(message) is not None
        or (was_about_quoth and len(terms(message)) <= _FOLLOW_UP_TERMS)
    )
    if is_foreign(message):
        return Request(reading, Intent.QUESTION, about_quoth, foreign=True)
    odds[Intent.QUESTION] += odds.pop(Intent.QUOTH)
    intent = max(odds, key=odds.__getitem__)
    if intent == Intent.MORE and (subject := _last_subject(turns)):
        return Request(read(models.sketcher, [*turns[:-1], replace(turns[-1], text=subject)]), intent, about_quoth)
    sure = intent not in _INQUIRING and sum(odds[kind] for kind in _INQUIRING) < 1 - _SURE
    return Request(reading, intent, about_quoth, is_small_talk=sure or intent == Intent.MORE)


def retrieve(models: Models, request: Request, indexes: Sequence[ShelfIndex]) -> Candidates | None:
    shelves = [*indexes, models.manual.index] if request.about_quoth else indexes
    return request.reading.retrieve(shelves) if shelves else None


def decide(models: Models, request: Request, candidates: Candidates, stored: Sequence[Passage]) -> Retrieval:
    """`stored` holds the candidates that are in the library, less any that have just been removed."""
    found = {passage.id: passage for passage in stored} | (models.manual.passages if request.about_quoth else {})
    candidates = candidates.among(found)
    if not candidates.ids:
        return Retrieval([], [], False)
    passages = [found[passage] for passage in candidates.ids]
    question, features = request.reading.question, request.reading.features(candidates, passages)
    if request.foreign:
        ranked = rank_by_words(features, passages)
        return Retrieval(ranked, [], shares_enough_words(question, ranked[0]))

    ranked = rank(models.tadm, models.cross.classify, question, features, passages)
    best = ranked[0]
    if request.is_small_talk:
        return Retrieval(ranked, [], False)
    if request.intent == Intent.MORE:
        return Retrieval(ranked, [], bool(best.signals[0, SIGNALS.index("covered")] >= _SAME_SUBJECT))
    if request.intent == Intent.REMARK:
        return Retrieval(ranked, [], is_related(best))
    contenders = read_contenders(models.reader, question, ranked)
    previous = previous_message(request.reading.cues)
    confidence = models.verdict.confidence(
        verdict_features(models.cross.classify, question, previous, ranked, contenders)
    )
    # "Where are you based?" sounds personal, and is a question for the documents if they plainly answer it.
    if request.intent != Intent.QUESTION and best.cross < _PLAINLY_ANSWERED:
        confidence = 0.0
    return Retrieval(ranked, contenders, confidence > 0.5, confidence)


def is_related(ranked: Ranked) -> bool:
    cosine, named = (float(ranked.signals[0, SIGNALS.index(name)]) for name in ("cosine", "named"))
    return ranked.cross > _RELATED_CROSS and cosine >= (_RELATED_IF_NAMED if named > 0.9 else _RELATED)


def _is_stock(turn: Turn) -> bool:
    return turn.speaker == "bot" and phrases.is_stock(turn.text)


def _last_subject(turns: Sequence[Turn]) -> str | None:
    """What "tell me more" asks for more of: the bot's latest real answer."""
    answers = [turn for turn in split_thread(turns)[0] if turn.speaker == "bot" and turn.text]
    return " ".join(answers[-1].quoted) or answers[-1].text if answers else None
