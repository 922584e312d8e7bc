"""The SQL that changes what a shelf holds. Every function runs inside its caller's transaction."""

import os
import sys
from collections import Counter
from collections.abc import AsyncIterator, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import (
    ColumnElement,
    Executable,
    Row,
    ScalarSelect,
    delete,
    func,
    insert,
    literal,
    select,
    tuple_,
    update,
)
from sqlalchemy.ext.asyncio import AsyncConnection

from engine.database import upsert
from engine.knowledge.documents import Encoding, Shelf, Wording
from engine.knowledge.drafts import Draft, Piece
from engine.knowledge.folders import covers
from engine.knowledge.sources import Origin, Source
from engine.knowledge.tables import documents, files, passages, shelves, sources

BATCH = 1_000

T = TypeVar("T")

_ORIGINS = select(sources, shelves.c.space, shelves.c.audience).join(shelves).order_by(sources.c.id)


@dataclass(frozen=True)
class StoredFile:
    id: int
    name: str
    stamp: str | None


def batches(items: Sequence[T]) -> Iterator[Sequence[T]]:
    return (items[start : start + BATCH] for start in range(0, len(items), BATCH))


async def stream(connection: AsyncConnection, query: Executable) -> AsyncIterator[Sequence[Row[*tuple[Any, ...]]]]:
    """Rows come in batches, so that a long result does not hold up the event loop."""
    async with connection.stream(query) as result:
        async for rows in result.partitions(BATCH):
            yield rows


def shelf_id(shelf: Shelf) -> ScalarSelect[int]:
    named = (shelves.c.space == shelf.space) & (shelves.c.audience == shelf.audience)
    return select(shelves.c.id).where(named).scalar_subquery()


def is_source(origin: Origin) -> ColumnElement[bool]:
    return (sources.c.shelf_id == shelf_id(origin.shelf)) & (sources.c.location == origin.location)


async def add_shelf(connection: AsyncConnection, shelf: Shelf) -> int:
    await connection.execute(
        upsert(connection, shelves).values(space=shelf.space, audience=shelf.audience).on_conflict_do_nothing()
    )
    return (await connection.execute(select(shelf_id(shelf)))).scalar_one()


async def find_source(connection: AsyncConnection, origin: Origin) -> int | None:
    source: int | None = await connection.scalar(select(sources.c.id).where(is_source(origin)))
    return source


async def add_source(connection: AsyncConnection, origin: Origin) -> int:
    if source := await find_source(connection, origin):
        return source
    shelf = await add_shelf(connection, origin.shelf)
    row = insert(sources).values(shelf_id=shelf, kind=origin.kind, location=origin.location, checked=0)
    added: int = (await connection.execute(row.returning(sources.c.id))).scalar_one()
    return added


async def enclose(connection: AsyncConnection, shelf: Shelf, path: Path) -> Origin:
    """The source that `path` belongs to. A file has one source, so a folder takes over the sources inside it."""
    rows = await connection.execute(
        select(sources).where(sources.c.shelf_id == shelf_id(shelf), sources.c.kind == "path")
    )
    roots = {row.id: Path(row.location) for row in rows}
    origin = Origin(shelf, "path", str(next((root for root in roots.values() if covers(root, path)), path)))
    if inner := [source for source, root in roots.items() if root != path and covers(path, root)]:
        outer = await add_source(connection, origin)
        await connection.execute(update(files).where(files.c.source_id.in_(inner)).values(source_id=outer))
        await connection.execute(delete(sources).where(sources.c.id.in_(inner)))
    return origin


async def list_sources(connection: AsyncConnection, space: str | None) -> list[Source]:
    held = select(func.count()).select_from(documents.join(files)).where(files.c.source_id == sources.c.id)
    query = _ORIGINS.add_columns(held.scalar_subquery().label("held"))
    rows = await connection.execute(query if space is None else query.where(shelves.c.space == space))
    return [Source(row.id, _origin(row), row.held, row.checked) for row in rows]


async def refreshable(connection: AsyncConnection) -> dict[Origin, float]:
    """When each source was last checked, less uploads and those still being learned for the first time."""
    rows = await connection.execute(_ORIGINS.where(sources.c.kind != "upload", sources.c.checked > 0))
    return {_origin(row): row.checked for row in rows}


async def locations(connection: AsyncConnection, origin: Origin, *, under: Path | None = None) -> list[str]:
    """Where the source's stored files are, or only those at or below a path."""
    query = select(files.c.location).join(sources).where(is_source(origin), files.c.shelf_id == shelf_id(origin.shelf))
    if under is None:
        return list(await connection.scalars(query))
    inside = str(under).rstrip(os.sep) + os.sep
    query = query.where(files.c.location >= str(under), files.c.location <= inside + chr(sys.maxunicode))
    near = await connection.scalars(query)
    return [location for location in near if location == str(under) or location.startswith(inside)]


async def stored_files(connection: AsyncConnection, shelf: Shelf, locations: Sequence[str]) -> dict[str, StoredFile]:
    rows = await connection.execute(
        select(files.c.location, files.c.id, files.c.name, files.c.stamp).where(
            files.c.shelf_id == shelf_id(shelf), files.c.location.in_(locations)
        )
    )
    return {location: StoredFile(*rest) for location, *rest in rows}


async def stored_digests(connection: AsyncConnection, file: int) -> dict[str, bytes]:
    rows = await connection.execute(select(documents.c.key, documents.c.digest).where(documents.c.file_id == file))
    return {row.key: row.digest for row in rows}


async def stored_encodings(
    connection: AsyncConnection, keys: Sequence[tuple[int, str]], encoder: str
) -> dict[Wording, Encoding]:
    """The encodings in the documents that `keys` name by file and key."""
    query = select(passages).join(documents).where(_is_document(keys))
    return {
        Wording(row.title, row.heading, row.text): Encoding(row.keys, row.sketch)
        async for rows in stream(connection, query)
        for row in rows
        if row.encoder == encoder
    }


async def taken_names(connection: AsyncConnection, shelf: Shelf, names: Sequence[str]) -> set[str]:
    query = select(files.c.name).where(files.c.shelf_id == shelf_id(shelf), files.c.name.in_(names))
    return set(await connection.scalars(query))


async def shared_keys(connection: AsyncConnection, shelf: Shelf, keys: Sequence[str], location: str) -> Counter[str]:
    """How many of the document ids each other file on the shelf has too."""
    query = select(files.c.name, files.c.location, files.c.shelf_id == shelf_id(shelf)).join(documents)
    shared: Counter[str] = Counter()
    for batch in batches(keys):
        rows = await connection.execute(query.where(documents.c.key.in_(batch)))
        shared.update(name for name, other, on_shelf in rows if on_shelf and other != location)
    return shared


async def space_size(connection: AsyncConnection, space: str) -> int:
    return int(await connection.scalar(select(func.sum(shelves.c.size)).where(shelves.c.space == space)) or 0)


async def file_size(connection: AsyncConnection, file: int) -> int:
    held = select(func.count()).select_from(passages.join(documents)).where(documents.c.file_id == file)
    return await connection.scalar(held) or 0


async def put_files(
    connection: AsyncConnection, shelf: int, source: int, heads: Sequence[tuple[str, str, str | None]]
) -> dict[str, int]:
    """Store each location, name and stamp, and return the id of each location."""
    rows = [
        {"shelf_id": shelf, "source_id": source, "location": location, "name": name, "stamp": stamp}
        for location, name, stamp in heads
    ]
    row = upsert(connection, files)
    put = row.on_conflict_do_update(index_elements=["shelf_id", "location"], set_={"stamp": row.excluded.stamp})
    return {row.location: row.id for row in await connection.execute(put.returning(files.c.location, files.c.id), rows)}


async def put_documents(
    connection: AsyncConnection,
    shelf: int,
    drafts: Sequence[tuple[int, Draft]],
    encodings: Mapping[Wording, Encoding],
    encoder: str,
) -> None:
    """Replace the documents, each given with its file. A passage that stays as it was keeps its id."""
    row = upsert(connection, documents)
    put = row.on_conflict_do_update(index_elements=["file_id", "key"], set_={"digest": row.excluded.digest})
    stored = await connection.execute(
        put.returning(documents.c.id, documents.c.file_id, documents.c.key),
        [{"file_id": file, "key": draft.key, "digest": draft.digest} for file, draft in drafts],
    )
    ids = {(row.file_id, row.key): row.id for row in stored}
    wanted = dict.fromkeys((ids[file, draft.key], piece) for file, draft in drafts for piece in draft.pieces)
    outdated = []
    async for olds in stream(connection, select(passages).where(passages.c.document_id.in_(ids.values()))):
        for old in olds:
            held = (old.document_id, Piece(Wording(old.title, old.heading, old.text), old.position, old.link))
            if held in wanted and old.encoder == encoder:
                del wanted[held]
            else:
                outdated.append(old.id)
    for doomed in batches(outdated):
        await connection.execute(delete(passages).where(passages.c.id.in_(doomed)))
    for batch in batches(list(wanted)):
        rows = [
            {"shelf_id": shelf, "document_id": document, "position": piece.position, "link": piece.link}
            | {"encoder": encoder, **vars(piece.wording), **vars(encodings[piece.wording])}
            for document, piece in batch
        ]
        await connection.execute(insert(passages), rows)


async def remove_documents(connection: AsyncConnection, file: int, keys: Sequence[str]) -> None:
    for batch in batches(keys):
        await connection.execute(delete(documents).where(documents.c.file_id == file, documents.c.key.in_(batch)))


async def move_shelf(connection: AsyncConnection, old: Shelf, new: Shelf) -> None:
    """Where both hold the same file, the new shelf's copy stays. Passages arrive with new ids, as if just learned."""
    before, after = await add_shelf(connection, old), await add_shelf(connection, new)
    for table in (sources, files):
        taken = select(table.c.location).where(table.c.shelf_id == after)
        await connection.execute(delete(table).where(table.c.shelf_id == before, table.c.location.in_(taken)))
        await connection.execute(update(table).where(table.c.shelf_id == before).values(shelf_id=after))
    kept = [column for column in passages.c if column.name not in ("id", "shelf_id")]
    copies = select(literal(after), *kept).where(passages.c.shelf_id == before).order_by(passages.c.id)
    await connection.execute(insert(passages).from_select([passages.c.shelf_id, *kept], copies))
    await connection.execute(delete(passages).where(passages.c.shelf_id == before))


def _origin(row: Any) -> Origin:
    return Origin(Shelf(row.space, row.audience), row.kind, row.location)


def _is_document(keys: Collection[tuple[int, str]]) -> ColumnElement[bool]:
    """SQLite uses no index for a list of pairs, so each column is also matched by itself."""
    return (
        documents.c.file_id.in_({file for file, _ in keys})
        & documents.c.key.in_({key for _, key in keys})
        & tuple_(documents.c.file_id, documents.c.key).in_(keys)
    )
