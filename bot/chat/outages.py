"""Waiting out a platform's server errors and lost connections."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from itertools import chain
from typing import TypeVar

BRIEF_PAUSES: tuple[float, ...] = (0.5, 2.0, 5.0)
# They end after a day, so that one message which a server always fails on cannot silence a conversation for good.
FURTHER_PAUSES: tuple[float, ...] = (10.0, 20.0, 40.0, *[60.0] * 24 * 60)

Pause = Callable[[], Awaitable[None]]
Waiter = Callable[[Pause], Awaitable[None]]
"""Sits through one pause on behalf of a request, or raises to end its wait."""

_Result = TypeVar("_Result")

_waiter: ContextVar[Waiter | None] = ContextVar("waiter", default=None)

log = logging.getLogger(__name__)


@contextmanager
def owing_a_reply(waiter: Waiter) -> Iterator[None]:
    """Within this, a send or an edit waits out a long outage too."""
    token = _waiter.set(waiter)
    try:
        yield
    finally:
        _waiter.reset(token)


async def outlast(
    call: Callable[[], Awaitable[_Result]],
    is_passing: Callable[[Exception], bool],
    *,
    sleep: Callable[[float], Awaitable[None]] = asyncio.sleep,
    brief: bool = False,
) -> _Result:
    """Repeats `call` while its faults are of a kind that passes. Raises the last one when the pauses run out."""
    waiter = None if brief else _waiter.get()
    pauses = chain(BRIEF_PAUSES, FURTHER_PAUSES if waiter else ())
    failures = 0
    while True:
        try:
            return await call()
        except Exception as fault:
            if not is_passing(fault) or (seconds := next(pauses, None)) is None:
                raise
            if failures == len(BRIEF_PAUSES):
                log.warning("The platform is not taking a reply (%s). I will keep trying.", type(fault).__name__)
        pause = partial(sleep, seconds)
        failures += 1
        await (waiter(pause) if waiter else pause())
