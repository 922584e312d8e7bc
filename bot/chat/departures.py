"""Spaces that have removed the bot. All their data is erased after a grace period."""

import logging
import time
from collections.abc import Collection

from sqlalchemy import bindparam, delete, select
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.chat.events import Platform
from bot.chat.history import DAY
from bot.chat.tables import departures, guides, rules, spaces, turns
from engine.approvals.tables import approvals
from engine.database import Database, upsert
from engine.knowledge.tables import shelves, sources
from engine.quotes.tables import quotes

GRACE_DAYS = 30

_NAMED = departures.select().where(departures.c.space.in_(bindparam("keys")))

log = logging.getLogger(__name__)


class Departures:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def begin(self, space: str) -> None:
        """Nothing is noted of a space that was never served."""
        async with self._database.write() as connection:
            if await connection.scalar(select(spaces.c.key).filter_by(key=space)):
                row = upsert(connection, departures).values(space=space, time=time.time()).on_conflict_do_nothing()
                if (await connection.execute(row)).rowcount:
                    log.warning("I was removed from %s. I will erase its data in %d days.", space, GRACE_DAYS)

    async def cancel(self, space: str, *, seen: float) -> None:
        """The bot was in the space at the time `seen`."""
        async with self._database.write() as connection:
            await connection.execute(delete(departures).filter_by(space=space).where(departures.c.time <= seen))

    async def reconcile(self, platform: Platform, present: Collection[str]) -> None:
        """`present` holds all of the platform's groups that the bot is in."""
        groups = select(spaces.c.key).where(spaces.c.person.is_(None), spaces.c.key.startswith(f"{platform}:"))
        async with self._database.read() as connection:
            known = set(await connection.scalars(groups))
            leaving = set(await connection.scalars(select(departures.c.space)))
        for space in known.difference(present, leaving):
            await self.begin(space)
        for space in leaving.intersection(present):
            await self.cancel(space, seen=time.time())

    async def erase_overdue(self) -> None:
        overdue = select(departures.c.space).where(departures.c.time < time.time() - GRACE_DAYS * DAY)
        their_shelves = select(shelves.c.id).where(shelves.c.space.in_(overdue))
        async with self._database.write() as connection:
            await connection.execute(delete(sources).where(sources.c.shelf_id.in_(their_shelves)))
            owned = (table.c.space for table in (turns, quotes, rules, approvals, guides))
            for key in (*owned, spaces.c.key, departures.c.space):
                await connection.execute(delete(key.table).where(key.in_(overdue)))


async def departure_times(connection: AsyncConnection, keys: Collection[str]) -> dict[str, float]:
    return {row.space: row.time for row in await connection.execute(_NAMED, {"keys": list(keys)})}
