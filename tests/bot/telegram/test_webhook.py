import asyncio
import socket
from contextlib import asynccontextmanager
from dataclasses import replace

import aiohttp
import pytest

from bot.chat import tables
from bot.chat.history import History
from bot.telegram import webhook
from bot.telegram.client import serve
from engine.errors import QuothError
from tests.bot.chat.room import rows, until
from tests.standins.telegram_rules import Refusal, flood

pytestmark = pytest.mark.filterwarnings("ignore:.*`retry_after` will be")


@pytest.fixture
def hook(settings, unused_tcp_port):
    url = f"http://127.0.0.1:{unused_tcp_port}/telegram"
    return replace(settings, telegram_webhook_url=url, telegram_webhook_port=unused_tcp_port)


@pytest.fixture
def links():
    return []


@pytest.fixture
def hooked(chat, hook, clock, links):
    @asynccontextmanager
    async def hooked():
        links.clear()
        task = asyncio.create_task(serve(chat, hook, sleep=clock.sleep, connected=links.append))
        try:
            await until(lambda: True in links)
            yield
        finally:
            task.cancel()
            await asyncio.wait([task])

    return hooked


async def test_an_update_is_committed_before_its_200_and_polling_takes_over_again(
    hooked, running, chat, telegram, database, engine
):
    engine.script(asyncio.Event(), "At nine.", "Here.")
    room = telegram.direct()
    async with hooked():
        room.say("When?")
        assert await telegram.post_updates() == [200]
        assert len(await rows(database, tables.inbox)) == 1
        await until(lambda: engine.asked)
    assert not telegram.called("getUpdates")
    room.say("Where?")
    async with running(chat):
        await room.wait_for_reply("Here.")
    assert [post.text for post in room.posts] == ["At nine.", "Here."] and not telegram.webhook


async def test_an_uncommitted_update_gets_no_200_even_when_the_bot_stops(hooked, telegram, monkeypatch):
    room, stalled = telegram.direct(), []

    async def stall(*_, **__):
        stalled.append(True)
        await asyncio.Event().wait()

    room.say("When?")
    with monkeypatch.context() as patch:
        patch.setattr(History, "record", stall)
        patch.setattr(webhook, "COMMIT_PATIENCE", 0.05)
        async with hooked():
            assert await telegram.post_updates() == await telegram.post_updates() == [503]
            await until(lambda: stalled)
            patch.setattr(webhook, "COMMIT_PATIENCE", 60)
            posting = asyncio.create_task(telegram.post_updates())
            await asyncio.sleep(0.05)
        with pytest.raises(aiohttp.ClientError):
            await posting
    async with hooked():
        assert await telegram.post_updates() == [200]
        await room.wait_for_reply("nine")
    assert len(stalled) == len(room.posts) == 1


async def test_only_updates_with_the_secret_are_taken(hooked, telegram, engine):
    async def status(body, secret):
        headers = {webhook.SECRET_HEADER: secret} if secret else {}
        async with aiohttp.request("POST", telegram.webhook, data=body, headers=headers) as response:
            return response.status

    async with hooked():
        assert [await status(b'{"update_id": 1}', secret) for secret in (None, "wrong", "é")] == [403] * 3
        for body in (b"", b"\xff", b"[]", b'{"update_id": []}', b"[" * 10**5):
            assert await status(body, telegram.webhook_secret) == 400
        assert await status(b'{"update_id": 1}', telegram.webhook_secret) == 200
    assert not engine.asked


async def test_the_webhook_is_set_despite_faults_and_watched(hooked, hook, telegram, links, caplog, monkeypatch):
    monkeypatch.setattr(webhook, "CHECK_SECONDS", 0.01)
    telegram.fail("setWebhook", flood(1), *[Refusal(502, "Bad Gateway")] * 4)
    async with hooked():
        telegram.webhook = False
        await telegram.until(lambda: telegram.webhook == hook.telegram_webhook_url)
        telegram.direct().say("Anyone there?")
        telegram.webhook_error = "Connection refused"
        await until(lambda: not links[-1])
        await telegram.post_updates()
        await until(lambda: links[-1])
    assert "Another program" in caplog.text and "Connection refused" in caplog.text


async def test_a_webhook_that_cannot_work_is_explained(chat, hook, telegram):
    for url in ("example.org/hook", "https://", "https://[", "ftp://example.org"):
        with pytest.raises(QuothError, match="must be the https"):
            await serve(chat, replace(hook, telegram_webhook_url=url))
    with pytest.raises(QuothError, match="must be the https"):
        webhook.webhook_url(replace(hook, telegram_api_url=None))
    with socket.create_server(("127.0.0.1", hook.telegram_webhook_port)), pytest.raises(QuothError, match="free port"):
        await serve(chat, hook)
    assert not telegram.webhook
    telegram.fail("setWebhook", Refusal(400, "bad webhook: Failed to resolve host"))
    with pytest.raises(QuothError, match=r"refused the webhook.*resolve host"):
        await serve(chat, hook)


async def test_polling_starts_though_the_first_removal_of_the_webhook_fails(running, chat, telegram):
    telegram.webhook = True
    telegram.fail("deleteWebhook", Refusal(502, "Bad Gateway"))
    (room := telegram.direct()).say("When?")
    async with running(chat):
        assert await room.wait_for_reply("nine")
