"""The database and the engine, for one command."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from bot.cli.process import log_to_stderr
from engine.settings import Settings

if TYPE_CHECKING:
    from engine.database import Database
    from engine.local import LocalEngine


@dataclass(frozen=True)
class Installation:
    settings: Settings
    database: "Database"
    engine: "LocalEngine"


@asynccontextmanager
async def opened(settings: Settings | None = None) -> AsyncIterator[Installation]:
    from engine.database import open_database
    from engine.local import open_engine

    settings = settings or Settings.load()
    log_to_stderr(settings, level=logging.INFO)
    async with open_database(settings) as database, open_engine(settings, database) as engine:
        yield Installation(settings, database, engine)
