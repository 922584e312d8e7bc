"""Suggesting quotes: from the built-in bank, and from the spaces that a conversation may read."""

import asyncio
from collections.abc import Collection, Sequence

from engine.dialogue import OPERATOR_SPACE, Scope, Turn
from engine.knowledge.terms import terms
from engine.models import Models
from engine.quotes.builtin import builtin_quotes
from engine.quotes.index import QuoteIndex
from engine.quotes.quote import Quote, Suggestion, Suggestions
from engine.quotes.store import QuoteStore
from engine.worker import Worker

_FITS = 0.36

_OWN_BONUS = 0.1  # About what a quote loses by having no situations, as a community's own seldom do.
_SPARE = 8
_NEAR_DUPLICATE = 0.7


class Quoter:
    def __init__(self, models: Models, store: QuoteStore, worker: Worker) -> None:
        self._models = models
        self._store = store
        self._worker = worker
        self._indexes: dict[str, tuple[int, QuoteIndex | None]] = {}
        self._replacement: tuple[dict[str, Quote], QuoteIndex] | None = None

    def replace_bank(self, quotes: Sequence[Quote], encodings: Sequence[bytes]) -> None:
        index = QuoteIndex([(quote.id, encoding) for quote, encoding in zip(quotes, encodings, strict=True)])
        self._replacement = {quote.id: quote for quote in quotes}, index

    async def suggest(
        self, turns: Sequence[Turn], scope: Scope | None, count: int, exclude: Collection[str]
    ) -> Suggestions:
        indexes = [self._replacement[1]] if self._replacement else await self._readable(scope)
        scored, distress = await self._worker(
            lambda: self._models.recommender.rank(turns, indexes, count + _SPARE, exclude)
        )
        known = await self.get([*(each.id for each in scored), *exclude], scope)
        seen = [set(terms(known[quote].text)) for quote in exclude if quote in known]
        distinct: list[Suggestion] = []
        repeats: list[Suggestion] = []
        for each in scored:
            if quote := known.get(each.id):
                own = set(terms(quote.text))
                repeated = any(len(own & other) > _NEAR_DUPLICATE * len(own | other) for other in seen)
                (repeats if repeated else distinct).append(Suggestion(quote, each.score))
                seen.append(own)
        # Whoever asks for a whole bank in order gets all of it.
        ranked = (distinct + repeats if self._replacement and len(distinct) < count else distinct)[:count]
        return Suggestions(tuple(ranked), bool(ranked) and ranked[0].score >= _FITS and not distress, distress)

    async def get(self, ids: Sequence[str], scope: Scope | None) -> dict[str, Quote]:
        if self._replacement:
            return self._replacement[0]
        wanted = set(ids)
        found = [quote for quote in await asyncio.to_thread(builtin_quotes) if quote.id in wanted]
        return {quote.id: quote for quote in [*found, *await self._store.get(ids, _spaces(scope))]}

    async def _readable(self, scope: Scope | None) -> list[QuoteIndex]:
        indexes = [await self._worker(lambda: self._models.recommender.builtin)]
        for space, revision in (await self._store.revisions(_spaces(scope))).items():
            if self._indexes.get(space, (None,))[0] != revision:
                rows = await self._store.encodings(space)
                fresh = await asyncio.to_thread(QuoteIndex, rows, bonus=_OWN_BONUS) if rows else None
                self._indexes[space] = revision, fresh
            if index := self._indexes[space][1]:
                indexes.append(index)
        return indexes


def _spaces(scope: Scope | None) -> set[str]:
    return {OPERATOR_SPACE, scope.space} if scope else set()
