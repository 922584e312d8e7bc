"""Everything that Quoth has learned, and the ways in and out."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from sqlalchemy import delete, func, insert, select, update

from engine.database import Database
from engine.errors import QuothError
from engine.knowledge import folders, store, tables
from engine.knowledge.documents import Passage, PassageEncoder, Shelf, Wording
from engine.knowledge.learning import Learning, Progress
from engine.knowledge.limits import check_file_size
from engine.knowledge.network import Network
from engine.knowledge.readers.file import File, suffix_of
from engine.knowledge.readers.formats import ZIM
from engine.knowledge.sources import Entry, Finding, Kind, Origin, Outcome, Source
from engine.knowledge.tables import documents, files, passages

__all__ = ["Library", "Outcome", "Source"]


_CHAT_PARSERS = 4


class Library:
    def __init__(self, database: Database, encoder: PassageEncoder, network: Network | None = None) -> None:
        self._database = database
        self._encoder = encoder
        self._network = network or Network()
        self._chat_slots = asyncio.Semaphore(_CHAT_PARSERS)

    async def learn(self, location: str, shelf: Shelf, *, progress: Progress | None = None) -> AsyncIterator[Outcome]:
        """Add or refresh a file, folder, archive, page or site. For the operator only: it can read any file."""
        if "://" in location:
            origin, path = _web_origin(shelf, "web", location), None
            # As a link from chat, it would be refreshed as one page, and moderators could remove it.
            async with self._database.write() as connection:
                await connection.execute(update(tables.sources).where(store.is_source(origin)).values(kind="web"))
        else:
            path = await asyncio.to_thread(folders.locate, location)
            if suffix_of(path.name) == ZIM and not path.is_dir():
                yield await self._add_archive(path, shelf)
                return
            async with self._database.write() as connection:
                origin = await store.enclose(connection, shelf, path)
        is_empty = True
        async for outcome in Learning(self._database, self._encoder, origin, progress).run(
            self._find(origin, [path] if path else [])
        ):
            is_empty = False
            yield outcome
        if is_empty and path:
            yield folders.missing(path)

    async def learn_upload(self, name: str, data: bytes, shelf: Shelf, *, link: str | None = None) -> list[Outcome]:
        """An upload replaces the shelf's earlier upload of the same name."""
        name = PureWindowsPath(name).name

        async def load() -> File:
            check_file_size(len(data))
            return File.named(name, data, link)

        async def findings() -> AsyncGenerator[list[Finding], None]:
            yield [Entry(name, name, None, load)]

        return await self._learn_from_chat(Origin(shelf, "upload", name), findings())

    async def learn_link(self, url: str, shelf: Shelf) -> list[Outcome]:
        """One page, for a URL given in chat. It is fetched from public addresses only, now and when refreshed."""
        origin = _web_origin(shelf, "link", url)
        return await self._learn_from_chat(origin, self._find(origin, []))

    async def keep_fresh(self) -> None:
        """Follow changes to learned files, folders and web sources, until cancelled."""
        from engine.knowledge.freshness import Watch

        async def checked() -> dict[Origin, float]:
            async with self._database.read() as connection:
                found = await store.refreshable(connection)
            return {origin: when for origin, when in found.items() if origin.kind != "zim"}

        def refresh(origin: Origin, parts: Collection[Path]) -> AsyncIterator[Outcome]:
            return Learning(self._database, self._encoder, origin, is_refresh=True).run(self._find(origin, parts))

        await Watch(checked, refresh).run()

    async def sources(self, space: str | None = None) -> list[Source]:
        """The sources of every audience in `space`, or of every space, oldest first."""
        async with self._database.read() as connection:
            found = await store.list_sources(connection, space)
        return [await asyncio.to_thread(_counted, each) if each.origin.kind == "zim" else each for each in found]

    async def archives(self, shelves: Collection[Shelf]) -> list[Path]:
        """The ZIM archives on these shelves, oldest first."""
        source, shelf = tables.sources.c, tables.shelves.c
        query = select(source.location, shelf.space, shelf.audience).join_from(tables.sources, tables.shelves)
        query = query.where(source.kind == "zim", shelf.space.in_({each.space for each in shelves})).order_by(source.id)
        async with self._database.read() as connection:
            rows = await connection.execute(query)
        return list(dict.fromkeys(Path(row.location) for row in rows if Shelf(row.space, row.audience) in shelves))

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
                    {key: value for key, value in row._asdict().items() if key != "id"}
                    | vars(encoding)
                    | {"encoder": name}
                    for row, encoding in zip(rows, encodings, strict=True)
                    if row.id in alive
                ]
                if renewed:
                    await connection.execute(insert(passages), renewed)

    async def _add_archive(self, path: Path, shelf: Shelf) -> Outcome:
        from engine.knowledge.zim import open_archive

        try:
            archive = await asyncio.to_thread(open_archive, path)
        except QuothError as error:
            return Outcome(path.name, "failed", str(error))
        origin = Origin(shelf, "zim", str(path))
        async with self._database.write() as connection:
            is_known = await store.find_source(connection, origin)
            await store.add_source(connection, origin)
            await connection.execute(update(tables.sources).where(store.is_source(origin)).values(checked=time.time()))
        searched = "in place" if archive.has_fulltext_index else "by title only, since it has no full-text index"
        return Outcome(path.name, "unchanged" if is_known else "added", f"I will search it {searched}")

    async def _learn_from_chat(self, origin: Origin, findings: AsyncGenerator[list[Finding], None]) -> list[Outcome]:
        async with self._chat_slots:
            return [outcome async for outcome in Learning(self._database, self._encoder, origin).run(findings)]

    async def _find(self, origin: Origin, parts: Collection[Path]) -> AsyncGenerator[list[Finding], None]:
        """What a web source holds, or the given parts of a path."""
        if origin.kind == "path":
            findings = []
            for part in parts:
                async with self._database.read() as connection:
                    known = await store.locations(connection, origin, under=part)
                findings += await asyncio.to_thread(folders.scan, Path(origin.location), part, known)
            yield findings
            return
        from engine.knowledge.sites import survey

        async with self._database.read() as connection:
            known = await store.locations(connection, origin)
        async with survey(origin, known, self._network) as findings:
            yield findings


def _counted(archive: Source) -> Source:
    from engine.knowledge.zim import count_articles

    return replace(archive, documents=count_articles(Path(archive.origin.location)))


def _web_origin(shelf: Shelf, kind: Kind, url: str) -> Origin:
    """A URL that cannot be parsed is left as it is, to be reported like any other failure."""
    from engine.knowledge.fetching import parse_url

    with suppress(QuothError):
        url = str(parse_url(url))
    return Origin(shelf, kind, url)
