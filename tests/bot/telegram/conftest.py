import asyncio
from contextlib import asynccontextmanager
from dataclasses import replace

import pytest

from bot.telegram.client import serve
from bot.telegram.outlet import TelegramOutlet
from tests.standins.telegram import TelegramStandIn


class Clock:
    """The bot's waits pass at once on the stand-in's clock, unless a test has stopped it."""

    def __init__(self, telegram):
        self._flood = telegram.flood
        self.waits = []
        self.running = asyncio.Event()
        self.running.set()

    async def sleep(self, seconds):
        self.waits.append(seconds)
        await self.running.wait()
        self._flood.skipped += seconds


@pytest.fixture
async def telegram(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    async with TelegramStandIn() as telegram:
        yield telegram


@pytest.fixture
def settings(settings, telegram):
    return replace(settings, telegram_token=telegram.token, telegram_api_url=telegram.url)


@pytest.fixture
def clock(telegram):
    return Clock(telegram)


@pytest.fixture
def running(settings, clock, telegram):
    @asynccontextmanager
    async def running(chat):
        polls = len(telegram.called("getUpdates"))
        task = asyncio.create_task(serve(chat, settings, sleep=clock.sleep))
        try:
            await telegram.until(lambda: len(telegram.called("getUpdates")) > polls)
            yield task
        finally:
            task.cancel()
            await asyncio.wait([task])

    return running


@pytest.fixture
async def bot(running, chat):
    async with running(chat) as task:
        yield
        assert not task.done()


@pytest.fixture
def quick_edits(monkeypatch):
    monkeypatch.setattr(TelegramOutlet, "edit_interval", 0)
