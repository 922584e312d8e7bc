"""Documents that people shared with the bot. Each lasts as long as the turn that shared it."""

from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from sqlalchemy import delete, literal, select, tuple_
from sqlalchemy.dialects.sqlite import insert

from bot.chat.events import Place
from bot.chat.tables import shares, turns
from engine.database import Database
from engine.knowledge.documents import Shelf
from engine.knowledge.tables import documents, files, passages, shelves, sources

_SHARED = "shared"


def shared_shelf(place: Place) -> Shelf:
    """Apart from the channel's own shelf, which its threads read, and where a share could replace a moderator's file.

    A Telegram group's key changes when it becomes a supergroup, so its shelf does not repeat the key.
    """
    return Shelf(place.space, _SHARED if place.conversation == place.space else f"{_SHARED}:{place.conversation}")


class Shares:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._filling: Counter[tuple[str, str]] = Counter()

    @asynccontextmanager
    async def filling(self, shelf: Shelf) -> AsyncIterator[None]:
        """Keeps `sweep` away from a document that is still being learned."""
        key = Counter([(shelf.space, shelf.audience)])
        self._filling += key
        try:
            yield
        finally:
            self._filling -= key
        await self.sweep()

    async def tie(self, shelf: Shelf, name: str, turn: int) -> str | None:
        """Returns the document's title, or None if nothing of this name was learned."""
        found = select(files.c.source_id, passages.c.title).select_from(
            passages.join(documents).join(files).join(shelves, shelves.c.id == files.c.shelf_id)
        )
        found = found.where(shelves.c.space == shelf.space, shelves.c.audience == shelf.audience, files.c.name == name)
        async with self._database.write() as connection:
            if (row := (await connection.execute(found.limit(1))).first()) is None:
                return None
            living = select(literal(row.source_id), turns.c.id).where(turns.c.id == turn)
            await connection.execute(insert(shares).prefix_with("OR REPLACE").from_select(["source", "turn"], living))
        return str(row.title)

    async def sweep(self) -> None:
        """Erase the documents whose turns have gone."""
        async with self._database.write() as connection:
            idle = tuple_(shelves.c.space, shelves.c.audience).not_in(list(self._filling))
            shared = select(shelves.c.id).where(shelves.c.audience.startswith(_SHARED), idle)
            orphans = delete(sources).where(
                sources.c.shelf_id.in_(shared), sources.c.id.not_in(select(shares.c.source))
            )
            erased = (await connection.execute(orphans)).rowcount
        if erased:
            await self._database.scrub()
