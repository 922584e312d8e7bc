import asyncio

import pytest

from bot.chat import chat as chat_module
from bot.chat import outages, tables
from engine.dialogue import Progress
from tests.bot.chat.room import rows, until_rows
from tests.standins.discord_bot import online
from tests.standins.discord_rest import DROP
from tests.standins.discord_world import SEND_MESSAGES

SEND = "POST /channels/.*/messages"


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    for name in ("BRIEF_PAUSES", "FURTHER_PAUSES"):
        monkeypatch.setattr(outages, name, (0,) * len(getattr(outages, name)))


def sends(discord):
    return [call for call in discord.rest.calls if call.method == "POST" and call.path.endswith("/messages")]


@pytest.mark.parametrize("lands", [False, True])
@pytest.mark.parametrize("status", [503, DROP], ids=["503", "dropped"])
async def test_replies_wait_out_a_long_outage_in_order(discord, engine, database, status, lands):
    engine.script("One.", "Two.", "Three.")
    discord.rest.fail(SEND, status, times=25, lands=lands)
    asked = [await discord.ask(text) for text in ("First?", "Second?", "Third?")]
    await discord.wait_for_reply(asked[0], "Three.")
    await until_rows(database, tables.inbox, 0)
    replies = discord.replies(asked[0])
    assert [(reply.text, reply.reply_to) for reply in replies] == list(
        zip(["One.", "Two.", "Three."], asked, strict=True)
    )


@pytest.mark.parametrize("slash", [False, True])
async def test_a_half_streamed_reply_is_finished_after_an_outage(discord, engine, slash):
    engine.script([Progress("It op"), more := asyncio.Event(), "It opens."])
    asked = await (discord.slash("ask", "When?") if slash else discord.ask("When?"))
    reply = await discord.wait_for_reply(asked)
    discord.rest.fail("PATCH", DROP, times=10)
    more.set()
    await discord.wait_for_reply(asked, "It opens.")
    assert discord.replies(asked) == [reply]


async def test_an_ask_whose_token_lapses_in_an_outage_is_answered_in_the_channel(discord, engine):
    engine.script([go := asyncio.Event(), "It opens."])
    asked = await discord.slash("ask", "When?")
    await discord.wait_until(lambda: asked.callback)
    discord.rest.fail("PATCH /webhooks", DROP, times=10)
    asked.grow_older(3600)
    go.set()
    assert await discord.wait_for_reply(asked, "It opens.") is not asked.original


async def test_a_lasting_refusal_is_dropped_at_once(discord, database, caplog):
    discord.general.bot_lacks = SEND_MESSAGES
    await discord.ask("When?")
    await discord.wait_until(lambda: "50013" in caplog.text)
    await until_rows(database, tables.inbox, 0)
    assert len(sends(discord)) == 1


async def test_stopping_does_not_wait_and_the_next_start_answers(
    offline, chat, settings, database, engine, caplog, monkeypatch
):
    monkeypatch.setattr(chat_module, "DRAIN_SECONDS", 3600)
    monkeypatch.setattr(outages, "FURTHER_PAUSES", (3600,))
    engine.script("Never sent.", "One.", "Two.")
    offline.rest.fail(SEND, 503, times=4)
    async with online(offline, chat, settings), asyncio.timeout(10):
        asked = await offline.ask("First?")
        await offline.ask("Second?")
        await offline.wait_until(lambda: "keep trying" in caplog.text)
        await until_rows(database, tables.inbox, 2)
        await chat.drain()
    assert (offline.replies(asked), len(await rows(database, tables.inbox))) == ([], 2)
    async with chat_module.open_chat(settings, database, engine) as restarted, online(offline, restarted, settings):
        await until_rows(database, tables.inbox, 0)
    assert [reply.text for reply in offline.replies(asked)] == ["One.", "Two."]
