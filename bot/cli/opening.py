"""The database and the engine, for one command."""

import hashlib
import logging
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from bot.cli.process import log_to_stderr
from engine.cluster import require_extra
from engine.dialogue import OPERATOR_SPACE
from engine.settings import Settings

if TYPE_CHECKING:
    from engine.cluster.remote import RemoteEngine
    from engine.database import Database
    from engine.local import LocalEngine


@dataclass(frozen=True)
class Installation:
    settings: Settings
    database: "Database"
    engine: "LocalEngine | RemoteEngine"

    async def has_space(self, space: str) -> bool:
        """Whether it is the operator's, or that of a server or chat which the bot has seen."""
        from bot.chat.tables import spaces

        async with self.database.read() as connection:
            row = await connection.scalar(spaces.select().where(spaces.c.key == space))
        return space == OPERATOR_SPACE or row is not None


@asynccontextmanager
async def opened(settings: Settings | None = None) -> AsyncIterator[Installation]:
    from engine.database import open_database

    settings = settings or Settings.load()
    log_to_stderr(settings, level=logging.INFO)
    async with open_database(settings) as database, engine_for(settings, database) as engine:
        yield Installation(settings, database, engine)


def engine_for(settings: Settings, database: "Database") -> AbstractAsyncContextManager["LocalEngine | RemoteEngine"]:
    if not settings.engine_url:
        from engine.local import open_engine

        return open_engine(settings, database)
    require_extra("QUOTH_ENGINE_URL", "pydantic")
    from engine.cluster.remote import open_remote_engine

    return open_remote_engine(settings, database, partial(identify, database))


async def identify(database: "Database") -> str:
    """What only those who can read this database know. Its key's salt is random, and is made once."""
    from bot.chat.tables import secrets

    async with database.read() as connection:
        row = (await connection.execute(secrets.select().where(secrets.c.name == "salt"))).first()
    return hashlib.sha256(row.value if row else b"").hexdigest()
