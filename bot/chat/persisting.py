"""Waiting out a full disk or a locked database."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import TypeVar

from sqlalchemy.exc import TimeoutError as NoFreeConnection

from engine.errors import QuothError

RETRY_SECONDS = 2.0

_PASSING = ("SQLITE_BUSY", "SQLITE_FULL", "SQLITE_IOERR")

_Result = TypeVar("_Result")

log = logging.getLogger(__name__)


async def persist(
    write: Callable[[], Awaitable[_Result]], meanwhile: Callable[[], Awaitable[None]] | None = None
) -> _Result:
    """Repeats `write` until the database takes it. `meanwhile` runs after each refusal."""
    logged = False
    while True:
        try:
            return await write()
        except (QuothError, NoFreeConnection) as error:
            fault = getattr(error.__cause__, "orig", None)
            if isinstance(error, QuothError) and not getattr(fault, "sqlite_errorname", "").startswith(_PASSING):
                raise
        if not logged:
            logged = True
            advice = "Free some disk space, or close the program that holds the database. I will keep trying."
            log.warning("I can't write to the database (%s). %s", fault or "it is busy", advice)
        if meanwhile:
            await meanwhile()
        await asyncio.sleep(RETRY_SECONDS)
