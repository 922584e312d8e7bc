"""The quotes that communities have added, each within its space."""

import asyncio
import json
import re
from base64 import b64decode, b64encode
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

from sqlalchemy import ColumnElement, Row, bindparam, delete, insert, select, true, update
from sqlalchemy.ext.asyncio import AsyncConnection

from engine.database import Database
from engine.errors import QuothError
from engine.knowledge.store import batches, stream
from engine.quotes.quote import Quote
from engine.quotes.tables import IS_SEALED, quote_spaces
from engine.quotes.tables import quotes as table
from engine.quotes.wording import MAX_SPACE_QUOTES, fault, fingerprint, matching

_ENCODED_AT_ONCE = 128
_ID = re.compile(r"q[1-9][0-9]{0,14}")
_BODY = select(table.c.id, IS_SEALED.label("sealed"), table.c.body).order_by(table.c.id)

_Row = Row[*tuple[Any, ...]]


class QuoteEncoder(Protocol):
    @property
    def name(self) -> str:
        """Changes whenever its encodings would."""

    async def encode(self, quotes: Sequence[Quote]) -> list[bytes]: ...


class Seal(Protocol):
    """The chat's cipher, which the engine cannot import."""

    def seal(self, value: object) -> bytes: ...

    def unseal(self, sealed: bytes) -> Any: ...


@dataclass(frozen=True)
class Contribution:
    """The people behind a quote that came from chat."""

    added_by: str
    said_by: str | None = None
    """Whose message it was."""


@dataclass(frozen=True)
class Added:
    quotes: tuple[Quote, ...]
    """With their new ids."""
    duplicates: tuple[Quote, ...]


class QuoteStore:
    """Quotes from chat are encrypted. Until `unlock` is called, they are neither read nor added."""

    def __init__(self, database: Database, encoder: QuoteEncoder) -> None:
        self._database = database
        self._encoder = encoder
        self._cipher: Seal | None = None

    def unlock(self, cipher: Seal) -> None:
        self._cipher = cipher

    async def add(
        self,
        space: str,
        quotes: Sequence[Quote],
        *,
        contribution: Contribution | None = None,
        progress: Callable[[int, int], object] | None = None,
    ) -> Added:
        """Each batch is committed by itself, so an interrupted import resumes where it stopped."""
        firsts = await asyncio.to_thread(_first_positions, quotes)
        async with self._database.read() as connection:
            fresh = await self._admissible(connection, space, list(firsts))
        added: dict[int, Quote] = {}
        for start in range(0, len(fresh), _ENCODED_AT_ONCE):
            batch = {mark: quotes[firsts[mark]] for mark in fresh[start : start + _ENCODED_AT_ONCE]}
            encodings = dict(zip(batch, await self._encoder.encode(list(batch.values())), strict=True))
            async with self._database.write() as connection:
                # Someone else may have added the same words while these were being encoded.
                if marks := await self._admissible(connection, space, list(batch)):
                    rows = [self._row(space, batch[mark], mark, encodings[mark], contribution) for mark in marks]
                    numbers = await connection.scalars(insert(table).returning(table.c.id), rows)
                    for mark, number in zip(marks, sorted(numbers), strict=True):
                        added[firsts[mark]] = replace(batch[mark], id=f"q{number}")
            if progress:
                progress(start + len(batch), len(fresh))
        return Added(tuple(added.values()), tuple(quote for at, quote in enumerate(quotes) if at not in added))

    async def remove(self, space: str, quote_id: str, *, person: str | None = None) -> bool:
        """Whether there was such a quote. With `person`, only one that they added or said."""
        theirs = (table.c.added_by == person) | (table.c.said_by == person) if person else true()
        which = (table.c.space == space) & table.c.id.in_(_numbers([quote_id])) & theirs
        async with self._database.write() as connection:
            return bool((await connection.execute(delete(table).where(which))).rowcount)

    async def forget(self, person: str) -> list[str]:
        """Erase the quotes saved from their messages anywhere, and return the ids. Those they added lose the link."""
        async with self._database.write() as connection:
            erased = await connection.scalars(delete(table).where(table.c.said_by == person).returning(table.c.id))
            await connection.execute(update(table).where(table.c.added_by == person).values(added_by=None))
        return [f"q{number}" for number in erased]

    async def find(self, space: str, words: str) -> list[Quote]:
        return await asyncio.to_thread(matching, await self.all(space), words)

    async def all(self, space: str) -> list[Quote]:
        """Oldest first."""
        async with self._database.read() as connection:
            return await self._quotes(connection, table.c.space == space)

    async def get(self, ids: Sequence[str], spaces: Collection[str]) -> list[Quote]:
        """In the order asked, less those that are gone or belong to another space."""
        found: dict[str, Quote] = {}
        async with self._database.read() as connection:
            for batch in batches(_numbers(ids)):
                which = table.c.id.in_(batch) & table.c.space.in_(spaces)
                found |= {quote.id: quote for quote in await self._quotes(connection, which)}
        return [found[each] for each in ids if each in found]

    async def move_space(self, old: str, new: str) -> None:
        """A quote that the new space already has is dropped."""
        if old == new:
            return
        async with self._database.write() as connection:
            leaving = {fingerprint(each.text): each.id for each in await self._quotes(connection, table.c.space == old)}
            known = await self._known(connection, new, list(leaving))
            for batch in batches(_numbers(leaving[mark] for mark in known & leaving.keys())):
                await connection.execute(delete(table).where(table.c.id.in_(batch)))
            await connection.execute(update(table).where(table.c.space == old).values(space=new))

    async def revisions(self, spaces: Collection[str]) -> dict[str, int]:
        """For each space that holds quotes, a number that rises whenever they change."""
        query = select(quote_spaces).where(quote_spaces.c.space.in_(spaces), quote_spaces.c.size > 0)
        async with self._database.read() as connection:
            rows = await connection.execute(query)
        return {row.space: row.revision + (self._cipher is not None) for row in rows}  # Unlocking reveals more.

    async def encodings(self, space: str) -> list[tuple[str, bytes]]:
        """Each quote's id and encoding, oldest first. Those that another encoder made are renewed first."""
        await self._reencode(space)
        query = select(table.c.id, IS_SEALED, table.c.encoding).order_by(table.c.id)
        query = query.where(table.c.space == space, table.c.encoder == self._encoder.name, self._readable)
        async with self._database.read() as connection:
            return [
                (f"q{number}", self._unpack(encoding, sealed=sealed))
                async for rows in stream(connection, query)
                for number, sealed, encoding in rows
            ]

    @property
    def _readable(self) -> ColumnElement[bool]:
        return true() if self._cipher else table.c.fingerprint.is_not(None)

    async def _reencode(self, space: str) -> None:
        name = self._encoder.name
        stale = select(table.c.id).where(table.c.space == space, table.c.encoder != name)
        renew = update(table).where(table.c.id == bindparam("number")).values(encoder=name)
        async with self._database.read() as connection:
            numbers = list(await connection.scalars(stale))
        for start in range(0, len(numbers), _ENCODED_AT_ONCE):
            query = _BODY.where(table.c.id.in_(numbers[start : start + _ENCODED_AT_ONCE]), self._readable)
            async with self._database.read() as connection:
                rows = (await connection.execute(query)).all()
            if rows:
                encodings = await self._encoder.encode([self._quote(row) for row in rows])
                renewed = [
                    {"number": row.id, "encoding": self._pack(encoding, sealed=row.sealed)}
                    for row, encoding in zip(rows, encodings, strict=True)
                ]
                async with self._database.write() as connection:
                    await connection.execute(renew, renewed)

    async def _admissible(self, connection: AsyncConnection, space: str, marks: Sequence[bytes]) -> list[bytes]:
        """The fingerprints that the space lacks. Raises `QuothError` if it has no room for them."""
        known = await self._known(connection, space, marks)
        fresh = [mark for mark in marks if mark not in known]
        size = await connection.scalar(select(quote_spaces.c.size).where(quote_spaces.c.space == space)) or 0
        if fresh and size + len(fresh) > MAX_SPACE_QUOTES:
            raise QuothError(f"A space holds at most {MAX_SPACE_QUOTES:,} quotes, so remove some or add fewer.")
        return fresh

    async def _known(self, connection: AsyncConnection, space: str, marks: Sequence[bytes]) -> set[bytes]:
        here = table.c.space == space
        known = {fingerprint(quote.text) for quote in await self._quotes(connection, here & IS_SEALED)}
        for batch in batches(marks):
            query = select(table.c.fingerprint).where(here, table.c.fingerprint.in_(batch))
            known.update(await connection.scalars(query))
        return known

    async def _quotes(self, connection: AsyncConnection, which: ColumnElement[bool]) -> list[Quote]:
        query = _BODY.where(which, self._readable)
        return [self._quote(row) async for rows in stream(connection, query) for row in rows]

    def _quote(self, row: _Row) -> Quote:
        text, author, source, meaning, situations = json.loads(self._unpack(row.body, sealed=row.sealed))
        return Quote(f"q{row.id}", text, author, source, meaning, tuple(situations))

    def _row(
        self, space: str, quote: Quote, mark: bytes, encoding: bytes, contribution: Contribution | None
    ) -> dict[str, object]:
        body = json.dumps([quote.text, quote.author, quote.source, quote.meaning, quote.situations], ensure_ascii=False)
        return {
            "space": space,
            "encoder": self._encoder.name,
            "body": self._pack(body.encode(), sealed=contribution is not None),
            "encoding": self._pack(encoding, sealed=contribution is not None),
            **(vars(contribution) if contribution else {"fingerprint": mark}),
        }

    def _pack(self, data: bytes, *, sealed: bool) -> bytes:
        return self._key.seal(b64encode(data).decode()) if sealed else data

    def _unpack(self, data: bytes, *, sealed: bool) -> bytes:
        return b64decode(self._key.unseal(data)) if sealed else data

    @property
    def _key(self) -> Seal:
        if self._cipher is None:
            raise RuntimeError("Call unlock() before storing a quote from chat.")
        return self._cipher


def _first_positions(quotes: Sequence[Quote]) -> dict[bytes, int]:
    """Where each fingerprint first appears. Raises `QuothError` if any quote cannot be stored."""
    firsts: dict[bytes, int] = {}
    for position, quote in enumerate(quotes):
        if reason := fault(quote):
            raise QuothError(f"I can't keep that quote. {reason}")
        firsts.setdefault(fingerprint(quote.text), position)
    return firsts


def _numbers(ids: Iterable[str]) -> list[int]:
    return [int(each[1:]) for each in ids if _ID.fullmatch(each)]
