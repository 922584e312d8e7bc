import asyncio
import sys
from dataclasses import replace

import aiohttp
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from bot.cli import run
from bot.cli.health import Health
from bot.cli.metrics import Metrics
from engine.dialogue import Progress, Scope, Turn
from engine.errors import QuothError
from tests import scripted
from tests.standins.telegram import TelegramStandIn
from tests.standins.telegram_rules import Refusal


async def get(port, path):
    async with aiohttp.request("GET", f"http://127.0.0.1:{port}/{path}") as response:
        return response.status, await response.text()


async def samples(port):
    families = text_string_to_metric_families((await get(port, "metrics"))[1])
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


async def until_health(port, status):
    async with asyncio.timeout(10):
        while (await get(port, "health"))[0] != status:
            await asyncio.sleep(0.01)


async def test_a_running_bot_reports_on_loopback_and_repeats_nobody(settings, unused_tcp_port, monkeypatch):
    port, loaded = unused_tcp_port, asyncio.Event()
    monkeypatch.setitem(sys.modules, "engine.local", scripted)
    monkeypatch.setattr(scripted.ScriptedEngine, "warm_up", lambda _: loaded.wait())
    monkeypatch.setattr(run, "_LOGIN_SECONDS", 0)
    monkeypatch.setattr(run, "log_to_stderr", lambda *_, **__: None)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    async with TelegramStandIn() as telegram:
        settings = replace(settings, telegram_token=telegram.token, telegram_api_url=telegram.url, metrics_port=port)
        running = asyncio.create_task(run.run(settings))
        await telegram.wait_until_polled()
        assert await get(port, "health") == (
            503,
            '{"ok": false, "platforms": {"telegram": true}, "models_ready": false}',
        )
        loaded.set()
        await until_health(port, 200)
        listeners = [each.laddr for each in psutil.Process().net_connections() if each.status == "LISTEN"]
        assert [address.ip for address in listeners if address.port == port] == ["127.0.0.1"]
        (room := telegram.direct()).say("The swordfish?")
        await room.wait_for_reply("nine")
        found = await samples(port)
        assert found["quoth_replies_total", "grounded"] == found["quoth_platform_up", "telegram"] == 1
        assert not any(word in str(found) for word in ("swordfish", "Alice", str(room.id)))
        telegram.fail("getUpdates", *[Refusal(409, "terminated by other getUpdates request")] * 9)
        room.say("Again?")
        await until_health(port, 503)
        assert (await samples(port))["quoth_logged_problems_total", "warning"] >= 1
        running.cancel()
        await asyncio.wait([running])


async def test_each_reply_is_counted_once_by_how_it_ended(engine, unused_tcp_port):
    metrics = Metrics(Health({}))
    measured, question = metrics.measured(engine), ([Turn("user", "When?")], Scope("default"))
    engine.script([Progress("I"), scripted.UNKNOWN], QuothError("Busy."), [Progress("It"), asyncio.Event()])
    async with metrics.served(unused_tcp_port):
        assert [event async for event in measured.reply(*question)] == [Progress("I"), scripted.UNKNOWN]
        with pytest.raises(QuothError):
            await anext(measured.reply(*question))
        await anext(abandoned := measured.reply(*question))
        assert (await samples(unused_tcp_port))["quoth_replies_in_progress",] == 1
        await abandoned.aclose()
        assert len((await measured.quotes(*question, count=2)).ranked) == 2
        found = await samples(unused_tcp_port)
    assert [found["quoth_replies_total", status] for status in ("unknown", "failed", "cancelled", "chat")] == [
        1,
        1,
        1,
        0,
    ]
    assert [found[f"quoth_{name}_seconds_count",] for name in ("first_text", "reply", "quote")] == [2, 1, 1]
    assert engine.cancelled == 1 and found["quoth_replies_in_progress",] == 0
