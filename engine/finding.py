"""Takes a request through steps 2 to 4, over everything that its scope may read."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from engine.catalog import Catalog
from engine.dialogue import Scope
from engine.knowledge.index import ShelfIndex
from engine.knowledge.library import Library
from engine.knowledge.memory_shelf import MemoryShelf
from engine.knowledge.zim import search_archives
from engine.models import Models
from engine.ranking.intent import Intent
from engine.retrieval import Request, Retrieval, across_languages, decide, is_in_english, retrieve
from engine.worker import Worker

_FIRST_ARCHIVED = 1 << 32  # Clear of the manual's ids.


@dataclass(frozen=True)
class Found:
    request: Request
    """As it was put to the documents."""
    retrieval: Retrieval
    reserve: Sequence[int] = ()
    """The ids of the library's passages that were found and not ranked."""


@dataclass(frozen=True)
class Finder:
    models: Models
    library: Library
    catalog: Catalog
    worker: Worker
    multilingual: bool

    async def look_up(self, request: Request, scope: Scope) -> Found:
        """An English question that English documents leave open is put to those in other languages."""
        indexes, articles = await asyncio.gather(self.catalog.indexes(scope), self._articles(request, scope))
        found = await self._rank(request, indexes, articles)
        may_cross = self.multilingual and not request.foreign and request.intent == Intent.QUESTION
        if not may_cross or (found.retrieval.answerable and is_in_english(found.retrieval)):
            return found
        across = await self._rank(await self.worker(across_languages, self.models, request), indexes, articles)
        is_better = across.retrieval.answerable or not is_in_english(found.retrieval)
        return across if is_better and not is_in_english(across.retrieval) else found

    async def _rank(self, request: Request, indexes: Sequence[ShelfIndex], articles: MemoryShelf | None) -> Found:
        indexes = [*indexes, articles.index] if articles else indexes
        candidates = await self.worker(retrieve, self.models, request, indexes)
        if candidates is None:
            return Found(request, Retrieval([], [], False))
        stored = await self.library.passages(_stored(candidates.ids))
        stored += articles.passages.values() if articles else []
        retrieval = await self.worker(decide, self.models, request, candidates, stored)
        return Found(request, retrieval, _stored(candidates.reserve))

    async def _articles(self, request: Request, scope: Scope) -> MemoryShelf | None:
        """What the scope's ZIM archives hold on the latest turns."""
        if not (archives := await self.catalog.archives(scope)):
            return None
        found = await asyncio.to_thread(search_archives, archives, request.latest_turns)
        return await self.worker(MemoryShelf, found, self.models.encode_passages, _FIRST_ARCHIVED) if found else None


def _stored(ids: Sequence[int]) -> list[int]:
    return [each for each in ids if each > 0]
