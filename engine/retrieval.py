"""Steps 1 to 4 of a reply, which `search` shares: read, retrieve, rank, decide."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import regex

from engine import phrases
from engine.dialogue import Turn
from engine.knowledge.documents import Passage
from engine.knowledge.index import ShelfIndex
from engine.knowledge.terms import terms
from engine.models import Models
from engine.ranking.candidates import SIGNALS, Candidates
from engine.ranking.cues import Segment, split_thread
from engine.ranking.foreign import is_foreign, rank_by_words, shares_enough_words
from engine.ranking.intent import Intent, intent_features
from engine.ranking.ranker import Ranked, Reading, rank, read
from engine.ranking.verdict import Contender, read_contenders, verdict_features

_SURE = 0.85
_ABOUT_QUOTH = 0.3
_NAMES_QUOTH = regex.compile(r"(?i)\bquoth|\b(?:discord|telegram)_token\b|(?<!\S)/[a-z]+\b(?!/)")
_RELATED = 0.42
_RELATED_IF_NAMED = 0.3
_PLAINLY_ANSWERED = 2.0


@dataclass(frozen=True)
class Request:
    reading: Reading
    intent: Intent
    is_small_talk: bool
    """So surely that nothing need be looked up."""
    about_quoth: bool
    foreign: bool


@dataclass(frozen=True)
class Retrieval:
    ranked: list[Ranked]
    contenders: list[Contender]
    """Empty unless the message was taken as a question."""
    answerable: bool
    confidence: float = 0.0


def understand(models: Models, turns: Sequence[Turn]) -> Request:
    # Stock phrases say nothing of the subject, but they keep their places, which `reply_to` counts.
    turns = [dataclasses.replace(turn, text="") if _is_stock(turn) else turn for turn in turns]
    reading = read(models.sketcher, turns)
    asked = [place for place, cue in enumerate(reading.cues) if cue.segment in (Segment.MESSAGE, Segment.USER)][:2]
    odds, *earlier = (
        models.intents.odds(intent_features(reading.cues[at].text, reading.vectors[at], reading.sketches[at]))
        for at in asked
    )
    foreign = is_foreign(turns[-1].text, models.sketcher.encoder.tokenizer)
    about_quoth = odds[Intent.QUOTH] > _ABOUT_QUOTH or _NAMES_QUOTH.search(turns[-1].text) is not None
    if earlier and earlier[0][Intent.QUOTH] > 0.5 and len(terms(turns[-1].text)) <= 3:
        about_quoth = True
    odds[Intent.QUESTION] += odds.pop(Intent.QUOTH)
    intent = Intent.QUESTION if foreign else max(odds, key=odds.__getitem__)

    if intent == Intent.MORE and (subject := _last_subject(turns)):
        about_quoth = _NAMES_QUOTH.search(subject) is not None or bool(earlier and earlier[0][Intent.QUOTH] > 0.5)
        reading = read(models.sketcher, [*turns[:-1], dataclasses.replace(turns[-1], text=subject)])
        return Request(reading, intent, False, about_quoth, foreign)
    inquiring = sum(odds[kind] for kind in (Intent.QUESTION, Intent.REMARK, Intent.PERSONAL))
    return Request(
        reading, intent, intent == Intent.MORE or (not foreign and inquiring < 1 - _SURE), about_quoth, foreign
    )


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
        ranked = rank_by_words(features, passages).ranked
        return Retrieval(ranked, [], shares_enough_words(ranked[0]))

    ranking = rank(models.tadm, models.cross.classify, question, features, passages)
    best = ranking.ranked[0]
    if request.is_small_talk or request.intent == Intent.MORE:
        return Retrieval(ranking.ranked, [], not request.is_small_talk)
    if request.intent == Intent.REMARK:
        return Retrieval(ranking.ranked, [], is_related(best))
    contenders = read_contenders(models.reader, question, ranking)
    confidence = float(models.verdict(verdict_features(question, ranking, contenders)).sigmoid())
    # "Where are you based?" sounds personal, and is a question for the documents if they plainly answer it.
    if request.intent != Intent.QUESTION and best.cross < _PLAINLY_ANSWERED:
        confidence = 0.0
    return Retrieval(ranking.ranked, contenders, confidence > 0.5, confidence)


def is_related(ranked: Ranked) -> bool:
    cosine, named = (float(ranked.signals[0, SIGNALS.index(name)]) for name in ("cosine", "named"))
    return cosine >= (_RELATED_IF_NAMED if named > 0.9 else _RELATED)


def _is_stock(turn: Turn) -> bool:
    return turn.speaker == "bot" and phrases.is_stock(turn.text)


def _last_subject(turns: Sequence[Turn]) -> str | None:
    """What "tell me more" asks for more of: the bot's latest real answer."""
    answers = [turn for turn in split_thread(turns)[0] if turn.speaker == "bot" and turn.text]
    return " ".join(answers[-1].quoted) or answers[-1].text if answers else None
