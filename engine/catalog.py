"""Keeps the in-memory indexes in step with the library, whichever process changed it."""

import asyncio
from collections import defaultdict
from pathlib import Path

from engine.dialogue import OPERATOR_SPACE, Scope
from engine.knowledge.documents import Shelf
from engine.knowledge.index import ShelfIndex
from engine.knowledge.library import Library
from engine.worker import Worker


class Catalog:
    def __init__(self, library: Library, worker: Worker) -> None:
        self._library = library
        self._worker = worker
        self._indexes: dict[Shelf, tuple[int, ShelfIndex]] = {}
        self._locks: defaultdict[Shelf, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def indexes(self, scope: Scope) -> list[ShelfIndex]:
        """Those that `scope` may read."""
        shelves = _readable(scope)
        revisions = await self._library.revisions(shelves)
        for shelf in shelves - revisions.keys():
            self._indexes.pop(shelf, None)
        # A cancelled reply must not release the lock while its update is still running.
        found = [await asyncio.shield(self._refresh(shelf, revision)) for shelf, revision in revisions.items()]
        return [index for index in found if index is not None]

    async def archives(self, scope: Scope) -> list[Path]:
        return await self._library.archives(_readable(scope))

    async def _refresh(self, shelf: Shelf, revision: int) -> ShelfIndex | None:
        async with self._locks[shelf]:
            known, index = self._indexes.get(shelf, (None, None))
            if known == revision:
                return index
            await self._library.reencode()
            current = set(await self._library.passage_ids(shelf)) if index else set()
            if index and not current.isdisjoint(index.keys):
                await self._worker(index.update, current, await self._library.keys(shelf, after=max(index.keys)))
            elif rows := await self._library.keys(shelf):
                index = await asyncio.to_thread(ShelfIndex, rows)
            else:
                return None
            self._indexes[shelf] = revision, index
            return index


def _readable(scope: Scope) -> set[Shelf]:
    return {Shelf(OPERATOR_SPACE), *(Shelf(scope.space, audience) for audience in {"", *scope.audiences})}
