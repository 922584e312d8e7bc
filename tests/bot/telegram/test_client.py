import asyncio
import logging
import traceback
from dataclasses import replace

import aiohttp
import pytest
from aiohttp import web

from bot.chat import tables
from bot.chat.chat import open_chat
from bot.chat.commands import COMMANDS
from bot.telegram.client import serve
from engine.errors import QuothError
from tests.bot.chat.room import until, until_rows
from tests.standins.telegram import DROP, TelegramStandIn
from tests.standins.telegram_rules import Refusal, flood

pytestmark = pytest.mark.filterwarnings("ignore:.*`retry_after` will be")

WRONG_TOKEN = "1111111111:a-token-that-the-stand-in-rejects00"


async def failure(chat, settings):
    with pytest.raises(QuothError) as raised:
        await serve(chat, settings)
    assert raised.value.__context__ is None
    return "".join(traceback.format_exception(raised.value))


async def test_start_up_publishes_commands_and_prints_the_links(running, settings, database, engine, telegram, capsys):
    telegram.webhook = True
    async with open_chat(replace(settings, open_access=False), database, engine) as chat, running(chat):
        code = await chat.invitation()
    printed = capsys.readouterr()
    assert f"https://t.me/quoth_test_bot?start={code}\n" in printed.err
    assert f"https://t.me/quoth_test_bot?startgroup={code}\n" in printed.err
    assert [entry["command"] for entry in telegram.commands] == [command.name for command in COMMANDS]
    assert (printed.out, telegram.webhook) == ("", False)


@pytest.mark.parametrize("level", [logging.INFO, logging.DEBUG])
async def test_no_token_or_message_is_ever_shown(running, chat, settings, telegram, caplog, capsys, level):
    caplog.set_level(level)
    caplog.set_level(logging.INFO, "aiosqlite")
    caplog.handler.setLevel(level)
    room = telegram.direct()
    telegram.fail("getUpdates", web.Response(status=502, text=f"No route to /bot{telegram.token}/getUpdates"))
    async with running(chat):
        room.say("/learn the swordfish", document=("notes.md", b"The hall opens at nine."))
        await room.wait_for_reply("Learned")
    rejection = await failure(chat, replace(settings, telegram_token=WRONG_TOKEN))
    assert "rejected TELEGRAM_TOKEN" in rejection
    shown = rejection + caplog.text + "".join(capsys.readouterr())
    for secret in (telegram.token.split(":")[1], WRONG_TOKEN.split(":")[1], "swordfish"):
        assert secret not in shown


async def test_an_unreachable_server_is_a_clear_error(chat, settings):
    async with TelegramStandIn() as gone:
        pass
    assert "can't reach Telegram" in await failure(chat, replace(settings, telegram_api_url=gone.url))


@pytest.mark.parametrize("body", ["<html>Welcome</html>", "{}", "[]"])
async def test_a_server_that_is_not_the_bot_api_is_a_clear_error(chat, settings, telegram, body):
    telegram.fail("getMe", web.Response(text=body))
    assert "QUOTH_TELEGRAM_API_URL" in await failure(chat, settings)


async def test_a_revoked_token_stops_the_bot(chat, settings, telegram):
    telegram.fail("getUpdates", Refusal(401, "Unauthorized"))
    assert "rejected TELEGRAM_TOKEN" in await failure(chat, settings)


async def test_polling_outlasts_faults(running, chat, telegram, clock, caplog):
    conflict = Refusal(409, "terminated by other getUpdates request")
    telegram.fail("getUpdates", DROP, Refusal(500, "Internal Server Error"), conflict, flood(7))
    room = telegram.direct()
    room.say("When does it open?")
    async with running(chat):
        await room.wait_for_reply("nine")
    assert clock.waits == [1, 2, 4, 7]
    assert "Another program" in caplog.text


async def test_a_second_poller_is_outlasted(bot, telegram, caplog):
    async with aiohttp.request("POST", f"{telegram.url}/bot{telegram.token}/getUpdates") as response:
        assert response.ok
    (room := telegram.direct()).say("When does it open?")
    await room.wait_for_reply("nine")
    assert "Another program" in caplog.text


async def test_a_person_who_blocks_the_bot_is_owed_nothing_and_can_come_back(bot, telegram, database, caplog):
    room = telegram.direct()
    room.refusal = Refusal(403, "bot was blocked by the user")
    room.say("When does it open?")
    await until(lambda: "blocked by the user" in caplog.text)
    await until_rows(database, tables.inbox, 0)
    room.refusal = None
    room.say("And now?")
    await room.wait_for_reply("nine")
    assert len(room.posts) == 1


async def test_an_update_that_cannot_be_parsed_is_skipped(bot, telegram, caplog):
    room = telegram.direct()
    telegram.push("message", {"text": "swordfish"})
    room.say("When does it open?")
    await room.wait_for_reply("nine")
    assert "Unexpected KeyError" in caplog.text
    assert "swordfish" not in caplog.text


async def test_a_minimal_server_is_enough(running, chat, telegram, engine):
    telegram.minimal = True
    engine.delay = 0.1
    room = telegram.group()
    del room.chat["title"]
    async with running(chat):
        room.say("@quoth_test_bot when does it open?")
        await room.wait_for_reply("nine")
        room.say("/sources")
        await room.wait_for_reply("The hall opens at nine.")
    assert len(room.posts) == 2


async def test_stopping_cancels_replies_in_progress(running, chat, telegram, engine):
    engine.script(asyncio.Event())
    async with running(chat) as task:
        telegram.direct().say("Hello")
        await telegram.until(lambda: telegram.called("sendChatAction"))
    assert task.cancelled()
    assert engine.cancelled == 1
