"""The seven steps of a reply. Start reading here."""

from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from functools import cached_property, partial

from engine import phrases
from engine.catalog import Catalog
from engine.dialogue import Findings, Progress, Reply, ReplyEvent, Scope, Turn
from engine.finding import Finder
from engine.generation.citing import Answer, cite
from engine.generation.prompts import KEEP_TO_SOURCE, Prompt
from engine.generation.served import ServedWriter
from engine.generation.support import Claim
from engine.generation.writing import Writer
from engine.knowledge.documents import Passage
from engine.knowledge.library import Library
from engine.models import Models
from engine.ranking.cues import split_thread
from engine.ranking.intent import Intent, is_statement
from engine.ranking.selector import Evidence, select_answers, select_by_words, select_news, whole_if_short
from engine.ranking.verdict import lacks_the_fact
from engine.retrieval import Request, Retrieval, is_related, understand
from engine.settings import Settings
from engine.worker import Worker

_NEWS_PASSAGES = 4
_NEAR_MISS = 0.3
_ENGLISH_ONLY_MODELS = "smollm2"


class Replier:
    def __init__(self, models: Models, library: Library, worker: Worker, settings: Settings) -> None:
        self._models = models
        self._library = library
        self._worker = worker
        self._settings = settings
        self.catalog = Catalog(library, worker)
        self.finder = Finder(models, library, self.catalog, worker, settings.multilingual)

    async def reply(self, turns: Sequence[Turn], scope: Scope) -> AsyncGenerator[ReplyEvent, None]:
        request = await self._worker(understand, self._models, turns)  # 1. Read.
        if request.is_small_talk:
            yield _small_talk(request.intent, turns, scope, request.language.name)
            return
        found = await self.finder.look_up(request, scope)  # 2. Retrieve. 3. Rank. 4. Decide.
        request, retrieval = found.request, found.retrieval
        evidence = (
            await self._worker(self._select, request, retrieval, turns) if retrieval.answerable else []
        )  # 5. Select.
        if not evidence:
            yield await self._without_evidence(request, retrieval, turns, scope)
            return

        answer = Answer(evidence, request.reading.question)
        if self._can_reword(request, evidence[0]):
            writer, check = await self._worker(lambda: (self._writer, self._check(request)))
            async with aclosing(writer.write(_prompt(request, retrieval, evidence))) as sentences:  # 6. Generate.
                async for sentence in sentences:
                    if sentence.is_whole:
                        await self._worker(answer.offer, sentence.text, sentence.shares, check)  # 7. Check and cite.
                    elif not request.foreign:
                        answer.follow(sentence.text)
                    if answer.is_complete:
                        break
                    if sentence.is_whole and answer.text:
                        yield Progress(answer.text)
        is_missing = lacks_the_fact(answer.question, retrieval.contenders) and answer.is_guess
        yield _closest(evidence[0]) if is_missing else answer.finish()

    async def search(self, turns: Sequence[Turn], scope: Scope, count: int) -> Findings:
        found = await self.finder.look_up(await self._worker(understand, self._models, turns), scope)
        passages = [ranked.passage for ranked in found.retrieval.ranked]
        if len({passage.document for passage in passages}) < count:
            passages += await self._library.passages(found.reserve)
        best: dict[str, Passage] = {}
        for passage in passages:
            best.setdefault(passage.document, passage)
        hits = tuple(cite(passage, passage.text) for passage in list(best.values())[:count])
        return Findings(hits, found.retrieval.answerable, found.retrieval.confidence)

    async def load_writer(self) -> None:
        if isinstance(writer := await self._worker(lambda: self._writer), ServedWriter):
            await writer.model_name()

    @cached_property
    def _writer(self) -> Writer | ServedWriter:
        if self._settings.model_is_served:
            return ServedWriter(self._settings)
        return Writer(self._models.generator, self._worker)

    def _can_reword(self, request: Request, evidence: Evidence) -> bool:
        if evidence.is_literal or request.intent == Intent.MORE:
            return False
        is_polyglot = self._settings.multilingual and _ENGLISH_ONLY_MODELS not in self._settings.model.lower()
        return is_polyglot or not request.foreign

    def _check(self, request: Request) -> Callable[[Claim], bool]:
        return partial(self._models.foreign_support, request.language) if request.foreign else self._models.support

    def _select(self, request: Request, retrieval: Retrieval, turns: Sequence[Turn]) -> list[Evidence]:
        if retrieval.evidence:
            return [retrieval.evidence]
        best = retrieval.ranked[0].passage
        context = [request.reading.question, *(turn.text for turn in reversed(split_thread(turns)[0][:-1]))]
        if (meaning := self._models.meaning) and request.gist:
            return [select_by_words(request.content, best, meaning.match(request.gist, best).sentences)]
        if request.foreign:
            return [select_by_words(request.content, best)]
        if retrieval.contenders:
            return select_answers(partial(self._models.answer_scorer, context), retrieval.contenders)
        if request.intent == Intent.MORE:
            same = [ranked.passage for ranked in retrieval.ranked if ranked.passage.document == best.document]
            news = (select_news(None, passage, turns) for passage in same)
        else:
            related = [ranked.passage for ranked in retrieval.ranked[:_NEWS_PASSAGES] if is_related(ranked)]
            news = (select_news(partial(self._models.news_scorer, context), passage, turns) for passage in related)
        return next(([evidence] for evidence in news if evidence), [])

    async def _without_evidence(
        self, request: Request, retrieval: Retrieval, turns: Sequence[Turn], scope: Scope
    ) -> Reply:
        if request.intent == Intent.MORE:
            return Reply(phrases.vary(phrases.NOTHING_MORE, turns), "unknown")
        if request.intent != Intent.QUESTION:
            return _small_talk(request.intent, turns, scope)
        if is_statement(request.reading.question) and not request.foreign:
            return _small_talk(Intent.REMARK, turns, scope)
        if self._settings.unsourced and not request.about_quoth:
            writer = await self._worker(lambda: self._writer)
            asked = Prompt(request.reading.question, earlier=request.reading.earlier)
            if recalled := [sentence.text async for sentence in writer.write(asked) if sentence.is_whole]:
                return Reply(phrases.UNSOURCED + " ".join(recalled), "unknown")
        if not (await self.catalog.indexes(scope) or await self.catalog.archives(scope)):
            return Reply(phrases.NO_DOCUMENTS, "unknown")
        if refusal := phrases.translated("unknown", request.language.name):
            return Reply(refusal, "unknown")
        if retrieval.confidence > _NEAR_MISS:
            best = retrieval.ranked[0]
            selected = await self._worker(self._select, request, retrieval, turns) if is_related(best) else []
            if closest := selected or whole_if_short(best.passage):
                return _closest(closest[0])
        return Reply(phrases.vary(phrases.UNKNOWN, turns), "unknown")


def _closest(evidence: Evidence) -> Reply:
    passage = evidence.passage
    place = " › ".join(filter(None, (passage.title or passage.document, passage.heading)))
    return Reply(phrases.closest(place, "" if evidence.is_literal else " ".join(evidence.lead)), "unknown")


def _small_talk(intent: Intent, turns: Sequence[Turn], scope: Scope, language: str = "") -> Reply:
    if scope.persona and intent in (Intent.GREETING, Intent.IDENTITY):
        return Reply(scope.persona, "chat")
    return Reply(phrases.translated(intent, language) or phrases.vary(phrases.SMALL_TALK[intent], turns), "chat")


def _prompt(request: Request, retrieval: Retrieval, evidence: Sequence[Evidence]) -> Prompt:
    lines = [request.reading.question]
    if request.foreign:
        lines.append(f"Answer in {request.language.name}.")
    elif not retrieval.evidence:
        lines.append(KEEP_TO_SOURCE)
    sources, weights = [each.source for each in evidence], [each.weight for each in evidence]
    return Prompt("\n".join(lines), sources, weights, request.reading.earlier)
