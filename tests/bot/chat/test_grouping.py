import asyncio

import pytest

from bot.chat.grouping import MAX_GROUP, Grouped
from tests.bot.chat.room import until


class Work:
    def __init__(self):
        self.groups, self.gate, self.running = [], asyncio.Event(), 0

    async def __call__(self, items):
        self.groups.append(list(items))
        self.running += 1
        try:
            await self.gate.wait()
            return [12 // item for item in items]
        finally:
            self.running -= 1


async def test_calls_made_during_a_group_wait_for_the_next():
    divide = Grouped(work := Work())
    first = asyncio.create_task(divide(1))
    await until(lambda: work.running)
    rest = asyncio.gather(*(divide(2) for _ in range(MAX_GROUP)), divide(3))
    await asyncio.sleep(0)
    work.gate.set()
    assert (await first, await rest) == (12, [6] * MAX_GROUP + [4])
    assert work.groups == [[1], [2] * MAX_GROUP, [3]]


async def test_a_bad_item_fails_alone():
    divide = Grouped(work := Work())
    work.gate.set()
    good, bad = await asyncio.gather(divide(4), divide(0), return_exceptions=True)
    assert good == 3 and isinstance(bad, ZeroDivisionError)


@pytest.mark.parametrize("cancelled", [1, 2])
async def test_work_goes_on_while_any_caller_is_left(cancelled):
    divide = Grouped(work := Work())
    calls = [asyncio.create_task(divide(item)) for item in (1, 2)]
    await until(lambda: work.running)
    for call in calls[:cancelled]:
        call.cancel()
    await asyncio.wait(calls[:cancelled])
    assert work.running == (cancelled == 1)
    work.gate.set()
    assert await asyncio.gather(*calls[cancelled:], divide(3)) == [6, 4][cancelled - 1 :]
