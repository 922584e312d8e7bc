"""Posts and streaming replies, delivered through an outlet."""

import asyncio
import time
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import replace

from bot.chat import phrases
from bot.chat.markup import parse, parse_unfinished
from bot.chat.outlet import Outlet, Post, Span
from bot.chat.splitting import split
from engine.dialogue import Reply, ReplyEvent
from engine.errors import QuothError


class Delivery:
    """One post, which may change, across as many messages as it needs."""

    def __init__(self, outlet: Outlet, *, replacing: Sequence[str] = (), heading: Sequence[Span] = ()) -> None:
        self._outlet = outlet
        self._heading = heading
        self._shown: dict[str, Post | None] = dict.fromkeys(replacing)
        self._next_edit = 0.0

    @property
    def message_ids(self) -> list[str]:
        return list(self._shown)

    async def show(self, post: Post) -> None:
        parts = split([*self._heading, *post.spans], self._outlet.fits)
        ids = self.message_ids
        parts += [(Span("…"),)] * (len(ids) - len(parts))  # An outlet cannot delete a message.
        for index, spans in enumerate(parts):
            part = replace(post, spans=spans) if index == len(parts) - 1 else Post(spans, private=post.private)
            if index >= len(ids):
                self._shown[await self._outlet.send(part)] = part
            elif self._shown[ids[index]] != part:
                await self._rest()
                await self._outlet.edit(ids[index], part)
                self._shown[ids[index]] = part
            else:
                continue
            self._next_edit = time.monotonic() + self._outlet.edit_interval

    async def stream(self, events: AsyncGenerator[ReplyEvent, None]) -> Reply:
        """Show the newest text until the reply is whole. A slow platform never holds the model up."""
        newest: Sequence[Span] = ()
        changed = asyncio.Event()

        async def follow() -> Reply:
            nonlocal newest
            async with aclosing(events):
                async for event in events:
                    if isinstance(event, Reply):
                        return event
                    if newest := parse_unfinished(event.text):
                        changed.set()
            raise QuothError(phrases.NO_REPLY)

        following = asyncio.create_task(follow())
        following.add_done_callback(lambda _: changed.set())
        try:
            async with self._outlet.typing():
                await changed.wait()
            while not following.done():
                changed.clear()
                await self.show(Post(tuple(newest)))
                await changed.wait()
                await self._rest()
            return following.result()
        finally:
            following.cancel()
            await asyncio.gather(following, return_exceptions=True)

    async def _rest(self) -> None:
        await asyncio.sleep(max(0, self._next_edit - time.monotonic()))


async def tell(outlet: Outlet, text: str, *, private: bool) -> None:
    await Delivery(outlet).show(Post(parse(text), private=private))
