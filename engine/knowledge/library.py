"""Everything that Quoth has learned, and the ways in and out."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Collection, Sequence
from pathlib import Path, PureWindowsPath

from sqlalchemy import delete, func, insert, select, update

from engine.database import Database
from engine.knowledge import folders, store, tables
from engine.knowledge.documents import Passage, PassageEncoder, Shelf, Wording
from engine.knowledge.learning import Learning, Progress
from engine.knowledge.limits import check_file_size
from engine.knowledge.readers.file import File
from engine.knowledge.sources import Entry, Finding, Origin, Outcome, Source
from engine.knowledge.tables import documents, files, passages

__all__ = ["Library", "Outcome", "Source"]


class Library:
    def __init__(self, database: Database, encoder: PassageEncoder) -> None:
        self._database = database
        self._encoder = encoder

    async def learn(self, location: str, shelf: Shelf, *, progress: Progress | None = None) -> AsyncIterator[Outcome]:
        """Add or refresh a file or folder. For the operator only: it reads whatever this process can."""
        path = Path(await asyncio.to_thread(os.path.realpath, os.path.expanduser(location)))  # noqa: PTH111
        origin = await self._enclose(path, shelf)
        async for outcome in self._run(origin, self._scan(origin, [path]), progress):
            yield outcome

    async def learn_upload(self, name: str, data: bytes, shelf: Shelf, *, link: str | None = None) -> list[Outcome]:
        """An upload replaces the shelf's earlier upload of the same name."""
        name = PureWindowsPath(name).name

        async def load() -> File:
            check_file_size(len(data))
            return File.named(name, data, link)

        async def findings() -> AsyncIterator[list[Finding]]:
            yield [Entry(name, name, None, load)]

        return [outcome async for outcome in self._run(Origin(shelf, "upload", name), findings())]

    async def sources(self, space: str | None = None) -> list[Source]:
        """The sources of every audience in `space`, or of every space, oldest first."""
        async with self._database.read() as connection:
            return await store.list_sources(connection, space)

    async def remove(self, source: Source) -> None:
        async with self._database.write() as connection:
            await connection.execute(delete(tables.sources).where(tables.sources.c.id == source.id))

    async def counts(self) -> dict[str, int]:
        """How many documents each space holds."""
        space = tables.shelves.c.space
        query = select(space, func.count()).select_from(documents.join(files).join(tables.shelves)).group_by(space)
        async with self._database.read() as connection:
            return dict((await connection.execute(query)).all())

    async def move_space(self, old: str, new: str) -> None:
        if old == new:
            return
        async with self._database.write() as connection:
            audiences = await connection.scalars(select(tables.shelves.c.audience).where(tables.shelves.c.space == old))
            for audience in audiences.all():
                await store.move_shelf(connection, Shelf(old, audience), Shelf(new, audience))

    async def revisions(self, shelves: Collection[Shelf]) -> dict[Shelf, int]:
        """For each shelf that holds passages, a number that rises whenever they change."""
        table = tables.shelves
        query = select(table).where(table.c.space.in_({shelf.space for shelf in shelves}), table.c.size > 0)
        async with self._database.read() as connection:
            rows = await connection.execute(query.where(table.c.audience.in_({shelf.audience for shelf in shelves})))
        return {shelf: row.revision for row in rows if (shelf := Shelf(row.space, row.audience)) in shelves}

    async def passage_ids(self, shelf: Shelf) -> list[int]:
        """In rising order. An id is never used again, and what it names never changes."""
        query = select(passages.c.id).where(passages.c.shelf_id == store.shelf_id(shelf)).order_by(passages.c.id)
        async with self._database.read() as connection:
            return [row.id async for rows in store.stream(connection, query) for row in rows]

    async def keys(self, shelf: Shelf, *, after: int = 0) -> list[tuple[int, bytes]]:
        query = select(passages.c.id, passages.c["keys"]).order_by(passages.c.id)
        query = query.where(passages.c.shelf_id == store.shelf_id(shelf), passages.c.id > after)
        async with self._database.read() as connection:
            return [(row[0], row[1]) async for rows in store.stream(connection, query) for row in rows]

    async def passages(self, ids: Sequence[int]) -> list[Passage]:
        """In the order asked, less those that have been deleted."""
        row = passages.c
        columns = (row.id, documents.c.key, row.title, row.text, row.heading, row.position, row.link, row.sketch)
        found: dict[int, Passage] = {}
        async with self._database.read() as connection:
            for batch in store.batches(ids):
                rows = await connection.execute(
                    select(*columns).join_from(passages, documents).where(row.id.in_(batch))
                )
                found |= {values.id: Passage(*values) for values in rows}
        return [found[each] for each in ids if each in found]

    async def reencode(self) -> None:
        """Encode again, from their stored text, the passages that another encoder made."""
        name = self._encoder.name
        # Two ranges use the index, where `!=` would read every row.
        stale = select(passages).where((passages.c.encoder < name) | (passages.c.encoder > name)).limit(store.BATCH)
        while True:
            async with self._database.read() as connection:
                rows = (await connection.execute(stale)).all()
            if not rows:
                return
            encodings = await self._encoder.encode([Wording(row.title, row.heading, row.text) for row in rows])
            async with self._database.write() as connection:
                old = delete(passages).where(passages.c.id.in_([row.id for row in rows]))
                alive = set(await connection.scalars(old.returning(passages.c.id)))
                renewed = [
                    {**row._asdict(), **vars(encoding), "id": None, "encoder": name}
                    for row, encoding in zip(rows, encodings, strict=True)
                    if row.id in alive
                ]
                if renewed:
                    await connection.execute(insert(passages), renewed)

    async def _run(
        self, origin: Origin, findings: AsyncIterator[Sequence[Finding]], progress: Progress | None = None
    ) -> AsyncIterator[Outcome]:
        async for outcome in Learning(self._database, self._encoder, origin, progress).run(findings):
            yield outcome
        async with self._database.write() as connection:
            await connection.execute(update(tables.sources).where(store.is_source(origin)).values(checked=time.time()))

    async def _enclose(self, path: Path, shelf: Shelf) -> Origin:
        """The source that `path` belongs to. A file has one source: a folder takes over the sources inside it."""
        async with self._database.write() as connection:
            rows = await connection.execute(
                select(tables.sources).where(
                    tables.sources.c.shelf_id == store.shelf_id(shelf), tables.sources.c.kind == "path"
                )
            )
            roots = {row.id: Path(row.location) for row in rows}
            origin = Origin(shelf, "path", str(next((r for r in roots.values() if folders.covers(r, path)), path)))
            if inner := [source for source, root in roots.items() if root != path and folders.covers(path, root)]:
                outer = await store.add_source(connection, origin)
                await connection.execute(update(files).where(files.c.source_id.in_(inner)).values(source_id=outer))
                await connection.execute(delete(tables.sources).where(tables.sources.c.id.in_(inner)))
        return origin

    async def _scan(self, origin: Origin, parts: Sequence[Path]) -> AsyncIterator[list[Finding]]:
        for part in parts:
            async with self._database.read() as connection:
                known = await store.locations(connection, origin, under=part)
            yield await asyncio.to_thread(folders.scan, Path(origin.location), part, known)
