"""Waiting out a full disk, a locked database or a server that is away."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import TypeVar

from engine.database import DatabaseUnavailable

RETRY_SECONDS = 2.0

_ADVICE = "Free some disk space, close the program that holds the database, or start its server."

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
        except DatabaseUnavailable as error:
            if not logged:
                logged = True
                log.warning("I can't write to the database, and will keep trying. %s %s", error, _ADVICE)
        if meanwhile:
            await meanwhile()
        await asyncio.sleep(RETRY_SECONDS)
