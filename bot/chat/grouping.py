"""Calls that arrive together share one transaction, which costs about as much for hundreds of rows as for one."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from engine.database import DatabaseUnavailable

MAX_GROUP = 200

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass
class _Group(Generic[Item, Result]):
    items: list[Item] = field(default_factory=list)
    callers: int = 0
    task: asyncio.Task[Sequence[Result]] = field(init=False)


class Grouped(Generic[Item, Result]):
    """A lone call runs at once. Calls made meanwhile form the next group, so none gets a result older than itself."""

    def __init__(self, work: Callable[[Sequence[Item]], Awaitable[Sequence[Result]]]) -> None:
        self._work = work
        self._turn = asyncio.Lock()
        self._open: _Group[Item, Result] | None = None

    async def __call__(self, item: Item) -> Result:
        if (group := self._open) is None or len(group.items) == MAX_GROUP:
            group = self._open = _Group()
            group.task = asyncio.create_task(self._run(group))
        place = len(group.items)
        group.items.append(item)
        group.callers += 1
        try:
            return (await asyncio.shield(group.task))[place]
        except Exception as error:
            if isinstance(error, DatabaseUnavailable) or len(group.items) == 1:
                raise
        finally:
            group.callers -= 1
            if not (group.callers or group.task.done()):  # All were cancelled, and the database may be about to close.
                self._close(group)
                group.task.cancel()
                await asyncio.wait([group.task])
        return (await self._work([item]))[0]  # One bad item must not fail the others.

    async def _run(self, group: _Group[Item, Result]) -> Sequence[Result]:
        async with self._turn:
            self._close(group)
            return await self._work(group.items)

    def _close(self, group: _Group[Item, Result]) -> None:
        if self._open is group:
            self._open = None
