"""Steps 1 to 4 of a reply, which `search` shares: read, retrieve, rank, decide."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import regex
import torch

from engine import phrases
from engine.dialogue import Turn
from engine.knowledge.documents import Passage
from engine.knowledge.index import ShelfIndex
from engine.knowledge.terms import terms, words
from engine.models import Models
from engine.ranking.answer_ranker import prefer_answers
from engine.ranking.candidates import SIGNALS, Candidates, find_candidates
from engine.ranking.cues import Segment, previous_message, split_thread
from engine.ranking.foreign import confidence_by_meaning, rank_by_meaning, rank_by_words, shares_enough_words
from engine.ranking.intent import Intent, intent_features, is_order
from engine.ranking.judge import DOUBTFUL, hearings, sense
from engine.ranking.languages import ENGLISH, ENGLISH_ONLY, Language, courtesy, language_of
from engine.ranking.meaning import Gist, side_by_side
from engine.ranking.ranker import Ranked, Reading, rank, read
from engine.ranking.selector import Evidence
from engine.ranking.verdict import Contender, lacks_the_fact, read_contenders, verdict_features

_INQUIRING = (Intent.QUESTION, Intent.REMARK, Intent.PERSONAL)
_SURE = 0.85
_EARLIER_TURNS = 2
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
    language: Language = ENGLISH
    gist: Gist | None = None
    """If it is to be looked up by the multilingual encoder."""

    @property
    def foreign(self) -> bool:
        """The message, or the documents that it is put to, are not in English."""
        return self.language is not ENGLISH or self.gist is not None

    @property
    def content(self) -> str:
        """The question, less its language's small words."""
        return self.language.content(self.reading.question)

    @property
    def latest_turns(self) -> list[str]:
        """The question, then what went just before it."""
        earlier = [cue.text for cue in self.reading.cues if cue.segment in (Segment.USER, Segment.BOT)]
        return [self.content if self.foreign else self.reading.question, *earlier[:_EARLIER_TURNS]]


@dataclass(frozen=True)
class Retrieval:
    ranked: list[Ranked]
    contenders: list[Contender]
    """Empty unless the message was taken as a question."""
    answerable: bool
    confidence: float = 0.0
    evidence: Evidence | None = None
    """What the judge accepted, if the small models cannot be trusted to pick its sentences."""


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
    names_quoth = _NAMES_QUOTH.search(message) is not None
    about_quoth = (
        odds[Intent.QUOTH] > _ABOUT_QUOTH
        or names_quoth
        or (was_about_quoth and len(terms(message)) <= _FOLLOW_UP_TERMS)
    )
    language = language_of(message)
    if kind := _foreign_courtesy(models, message, language):
        return Request(reading, Intent(kind), about_quoth, is_small_talk=True, language=language)
    if language is not ENGLISH:
        return across_languages(models, Request(reading, Intent.QUESTION, names_quoth, language=language))
    odds[Intent.QUESTION] += odds.pop(Intent.QUOTH)
    odds[Intent.QUESTION] += odds.pop(Intent.REMARK) if is_order(message) else 0
    intent = max(odds, key=odds.__getitem__)
    if intent == Intent.MORE and (subject := _last_subject(turns)):
        return Request(read(models.sketcher, [*turns[:-1], replace(turns[-1], text=subject)]), intent, about_quoth)
    sure = intent not in _INQUIRING and sum(odds.get(kind, 0) for kind in _INQUIRING) < 1 - _SURE
    return Request(reading, intent, about_quoth, is_small_talk=sure or intent == Intent.MORE)


def across_languages(models: Models, request: Request) -> Request:
    """The same request, to be looked up by the multilingual encoder if there is one."""
    if not models.meaning:
        return request
    return replace(request, gist=models.meaning.gist(request.reading.question, request.language))


def is_in_english(retrieval: Retrieval) -> bool:
    """Whether its best passage is, if it has one."""
    return all(language_of(best.passage.text) is ENGLISH for best in retrieval.ranked[:1])


def retrieve(models: Models, request: Request, indexes: Sequence[ShelfIndex]) -> Candidates | None:
    shelves = [*indexes, models.manual.index] if request.about_quoth else indexes
    if not shelves:
        return None
    cues, vectors = request.reading.cues, request.reading.vectors
    if models.meaning and request.gist:
        earlier = models.meaning.encoder.embed([cue.text for cue in cues[1:]])
        vectors = side_by_side(None, torch.cat([request.gist.vector[None], earlier]))
    elif models.meaning:
        vectors = side_by_side(vectors, None)
    if request.foreign:
        cues = [replace(cue, text=request.language.content(cue.text)) for cue in cues]
    return find_candidates(cues, vectors.numpy(), shelves)


def decide(models: Models, request: Request, candidates: Candidates, stored: Sequence[Passage]) -> Retrieval:
    """`stored` holds the candidates that are in the library, less any that have just been removed."""
    found = {passage.id: passage for passage in stored} | (models.manual.passages if request.about_quoth else {})
    candidates = candidates.among(found)
    if not candidates.ids:
        return Retrieval([], [], False)
    passages = [found[passage] for passage in candidates.ids]
    if request.foreign:
        return _decide_foreign(models, request, candidates, passages)

    question, features = request.reading.question, request.reading.features(candidates, passages)
    ranked = rank(models.tadm, models.cross.classify, question, features, passages)
    best = ranked[0]
    if request.is_small_talk:
        return Retrieval(ranked, [], False)
    if request.intent == Intent.MORE:
        return Retrieval(ranked, [], bool(best.signals[0, SIGNALS.index("covered")] >= _SAME_SUBJECT))
    if request.intent == Intent.REMARK and (is_related(best) or not models.probe):
        return Retrieval(ranked, [], is_related(best))
    ranked = prefer_answers(models.answers, question, request.reading.sketches[0].leading, ranked)
    contenders = read_contenders(models.reader, question, ranked)
    previous = previous_message(request.reading.cues)
    confidence = models.verdict.confidence(
        verdict_features(models.cross.classify, question, previous, ranked, contenders)
    )
    # "Where are you based?" sounds personal, and is a question for the documents if they plainly answer it.
    if request.intent not in (Intent.QUESTION, Intent.REMARK) and ranked[0].cross < _PLAINLY_ANSWERED:
        confidence = 0.0
    if request.intent == Intent.REMARK and confidence <= 0.5:  # Most remarks want no answer.
        confidence = 0.0
    first = Retrieval(ranked, contenders, confidence > 0.5, confidence)
    is_doubtful = confidence > DOUBTFUL[0] and (confidence < DOUBTFUL[1] or lacks_the_fact(question, contenders))
    return _second_opinion(models, question, previous, first) if is_doubtful else first


def is_related(ranked: Ranked) -> bool:
    cosine, named = (float(ranked.signals[0, SIGNALS.index(name)]) for name in ("cosine", "named"))
    return ranked.cross > _RELATED_CROSS and cosine >= (_RELATED_IF_NAMED if named > 0.9 else _RELATED)


def _second_opinion(models: Models, question: str, previous: str, first: Retrieval) -> Retrieval:
    if not models.probe:
        return first
    score, confidence = partial(models.answer_scorer, [question]), 0.0
    heard = hearings(score, question, previous, first.ranked, first.contenders, first.confidence)
    for hearing in heard:
        passage = hearing.evidence.passage
        found = models.probe.confidence(sense(models.generator, hearing.request), hearing.clues)
        if found > 0.5:
            agrees = first.answerable and passage is first.ranked[0].passage
            understood = agrees and (first.ranked[0].cross > 0 or first.contenders[0].span.is_sure)
            ranked = sorted(first.ranked, key=lambda each: each.passage is not passage)
            return Retrieval(ranked, first.contenders, True, found, None if understood else hearing.evidence)
        confidence = max(confidence, found)
    return replace(first, answerable=False, confidence=confidence)


def _foreign_courtesy(models: Models, message: str, language: Language) -> str | None:
    """A greeting may be too short to show its language, so any message without English's small words may be one."""
    if listed := courtesy(message, language):
        return listed
    may_be_one = language is not ENGLISH or ENGLISH_ONLY.isdisjoint(words(message))
    return models.meaning.courtesy(message, language) if may_be_one and models.meaning else None


def _decide_foreign(models: Models, request: Request, candidates: Candidates, passages: Sequence[Passage]) -> Retrieval:
    if not models.meaning or not request.gist:
        ranked = rank_by_words(candidates, passages)
        return Retrieval(ranked, [], not request.is_small_talk and shares_enough_words(request.content, ranked[0]))
    ranked = rank_by_meaning(models.meaning, request.gist, candidates, passages)
    confidence = confidence_by_meaning(models.meaning, request.gist, request.language, ranked[0])
    return Retrieval(ranked, [], confidence > 0.5, confidence)


def _is_stock(turn: Turn) -> bool:
    return turn.speaker == "bot" and phrases.is_stock(turn.text)


def _last_subject(turns: Sequence[Turn]) -> str | None:
    """What "tell me more" asks for more of: the bot's latest real answer."""
    answers = [turn for turn in split_thread(turns)[0] if turn.speaker == "bot" and turn.text]
    return " ".join(answers[-1].quoted) or answers[-1].text if answers else None
