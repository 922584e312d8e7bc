"""The database and the engine, for one command."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from bot.cli.process import log_to_stderr
from engine.dialogue import OPERATOR_SPACE
from engine.settings import Settings

if TYPE_CHECKING:
    from engine.database import Database
    from engine.local import LocalEngine


@dataclass(frozen=True)
class Installation:
    settings: Settings
    database: "Database"
    engine: "LocalEngine"

    async def has_space(self, space: str) -> bool:
        """Whether it is the operator's, or that of a server or chat which the bot has seen."""
        from bot.chat.tables import spaces

        async with self.database.read() as connection:
            row = await connection.scalar(spaces.select().where(spaces.c.key == space))
        return space == OPERATOR_SPACE or row is not None


@asynccontextmanager
async def opened(settings: Settings | None = None) -> AsyncIterator[Installation]:
    from engine.database import open_database
    from engine.local import open_engine

    settings = settings or Settings.load()
    log_to_stderr(settings, level=logging.INFO)
    async with open_database(settings) as database, open_engine(settings, database) as engine:
        yield Installation(settings, database, engine)
