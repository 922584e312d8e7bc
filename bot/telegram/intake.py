"""The updates being handled, however they arrived."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from typing import Any

from bot.chat.chat import Chat
from bot.telegram.api import Api
from bot.telegram.dispatch import Dispatcher


class Intake:
    def __init__(self, api: Api, chat: Chat) -> None:
        self._chat = chat
        self._dispatcher = Dispatcher(api, chat)
        self._handlers: set[asyncio.Task[None]] = set()
        self.unconfirmed: dict[int, asyncio.Event] = {}
        """By update id, in the order of arrival. An event is set once its update is committed."""

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Confirm updates only within this: a handler that is cancelled at its end sets its event too."""
        try:
            for request in await self._chat.unanswered("telegram"):
                self._start(self._dispatcher.resume(request))
            yield
        finally:
            for handler in self._handlers:
                handler.cancel()
            await asyncio.gather(*self._handlers, return_exceptions=True)

    def take(self, update: dict[str, Any]) -> asyncio.Event:
        """Telegram repeats an update until it is confirmed, and the repeats start nothing."""
        if (key := update["update_id"]) not in self.unconfirmed:
            self.unconfirmed[key] = asyncio.Event()
            self._start(self._dispatcher.handle(update, self.unconfirmed[key].set))
        return self.unconfirmed[key]

    def confirm(self, update_id: int) -> None:
        self.unconfirmed.pop(update_id, None)

    def _start(self, work: Coroutine[Any, Any, None]) -> None:
        self._handlers.add(handler := asyncio.create_task(work))
        handler.add_done_callback(self._handlers.discard)
