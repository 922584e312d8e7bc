"""Documents that people shared with the bot. Each lasts as long as the turn that shared it."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from sqlalchemy import delete, exists, insert, literal, select

from bot.chat.events import Place
from bot.chat.tables import fillings, shares, turns
from engine.database import Database, upsert
from engine.knowledge.documents import Shelf
from engine.knowledge.tables import documents, files, passages, shelves, sources

_SHARED = "shared"
_FILLING_SECONDS = 3600  # After this long, the process that was learning is taken to have died.


def shared_shelf(place: Place) -> Shelf:
    """Apart from the channel's own shelf, which its threads read, and where a share could replace a moderator's file.

    A Telegram group's key changes when it becomes a supergroup, so its shelf does not repeat the key.
    """
    return Shelf(place.space, _SHARED if place.conversation == place.space else f"{_SHARED}:{place.conversation}")


class Shares:
    def __init__(self, database: Database) -> None:
        self._database = database

    @asynccontextmanager
    async def filling(self, shelf: Shelf) -> AsyncIterator[None]:
        """Keeps `sweep`, in every process, away from a document that is still being learned."""
        row = insert(fillings).values(space=shelf.space, audience=shelf.audience, time=time.time())
        async with self._database.write() as connection:
            filling = await connection.scalar(row.returning(fillings.c.id))
        try:
            yield
        finally:
            async with self._database.write() as connection:
                await connection.execute(delete(fillings).filter_by(id=filling))
        await self.sweep()

    async def tie(self, shelf: Shelf, name: str, turn: int) -> str | None:
        """Returns the document's title, or None if nothing of this name was learned."""
        found = select(files.c.source_id, passages.c.title).select_from(
            passages.join(documents).join(files).join(shelves, shelves.c.id == files.c.shelf_id)
        )
        found = found.where(shelves.c.space == shelf.space, shelves.c.audience == shelf.audience, files.c.name == name)
        async with self._database.write() as connection:
            if (row := (await connection.execute(found.order_by(passages.c.id).limit(1))).first()) is None:
                return None
            living = select(literal(row.source_id), turns.c.id).where(turns.c.id == turn)
            tied = upsert(connection, shares).from_select(["source", "turn"], living)
            await connection.execute(tied.on_conflict_do_update(index_elements=["source"], set_={"turn": turn}))
        return str(row.title)

    async def sweep(self) -> None:
        """Erase the documents whose turns have gone."""
        async with self._database.write() as connection:
            await connection.execute(delete(fillings).where(fillings.c.time < time.time() - _FILLING_SECONDS))
            idle = ~exists().where(fillings.c.space == shelves.c.space, fillings.c.audience == shelves.c.audience)
            shared = select(shelves.c.id).where(shelves.c.audience.startswith(_SHARED), idle)
            orphans = delete(sources).where(
                sources.c.shelf_id.in_(shared), sources.c.id.not_in(select(shares.c.source))
            )
            erased = (await connection.execute(orphans)).rowcount
        if erased:
            await self._database.scrub()
