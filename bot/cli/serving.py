"""The chat of a process that keeps running."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from bot.chat.chat import Chat, open_chat
from bot.chat.reporting import reporting
from bot.cli.opening import engine_for
from engine.database import open_database
from engine.facade import Engine
from engine.settings import Settings


@dataclass(frozen=True)
class Service:
    chat: Chat
    warm_up: Callable[[], Awaitable[None]]


@asynccontextmanager
async def in_service(
    settings: Settings, wrap: Callable[[Engine], Engine] = lambda engine: engine
) -> AsyncIterator[Service]:
    """Chat gets the engine through `wrap`. Learned sources are kept fresh meanwhile."""
    async with (
        open_database(settings) as database,
        engine_for(settings, database) as engine,
        open_chat(settings, database, wrap(engine)) as chat,
    ):

        async def keep_fresh() -> None:
            async with reporting():
                await engine.library.keep_fresh()

        watching = asyncio.create_task(keep_fresh())
        try:
            yield Service(chat, engine.warm_up)
        finally:
            watching.cancel()
            await asyncio.wait([watching])
