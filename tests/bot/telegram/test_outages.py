import asyncio
import time

import pytest
from telegram.error import TimedOut
from telegram.request import HTTPXRequest

from bot.chat import chat as chat_module
from bot.chat import limits, phrases, tables
from engine.dialogue import Progress
from tests.bot.chat.room import rows, until, until_rows
from tests.standins.telegram import DROP
from tests.standins.telegram_chats import BOB
from tests.standins.telegram_rules import Refusal

DOWN = Refusal(502, "Bad Gateway")


@pytest.fixture
def room(telegram):
    return telegram.direct()


def texts(room):
    return [post.text for post in room.posts]


@pytest.mark.parametrize("fault", [DOWN, Refusal(500, "Internal Server Error"), DROP], ids=["502", "500", "dropped"])
async def test_replies_wait_out_a_long_outage_in_order(bot, telegram, room, engine, clock, database, caplog, fault):
    engine.script("One.", "Two.", "Three.")
    telegram.fail("sendMessage", *[fault] * 25)
    for text in ("First?", "Second?", "Third?"):
        room.say(text)
    await room.wait_for_reply("Three.")
    await until_rows(database, tables.inbox, 0)
    assert texts(room) == ["One.", "Two.", "Three."]
    assert clock.waits == [0.5, 2, 5, 10, 20, 40, *[60] * 19]
    assert caplog.text.count("keep trying") == 1


async def test_a_half_streamed_reply_is_finished_after_an_outage(bot, telegram, room, engine, quick_edits):
    engine.script([Progress("It op"), more := asyncio.Event(), "It opens."])
    telegram.fail("editMessageText", *[DOWN] * 10)
    room.say("When?")
    reply = await room.wait_for_reply()
    more.set()
    await room.wait_for_edit(reply, "opens")
    assert [post.versions for post in room.posts] == [["It op", "It opens."]]


async def test_a_send_that_times_out_is_repeated(bot, room, monkeypatch):
    do_request, timeouts = HTTPXRequest.do_request, [TimedOut()] * 10

    async def unreachable(self, url, **options):
        if url.endswith("sendMessage") and timeouts:
            raise timeouts.pop()
        return await do_request(self, url, **options)

    monkeypatch.setattr(HTTPXRequest, "do_request", unreachable)
    room.say("When?")
    await room.wait_for_reply("nine")
    assert (timeouts, len(room.posts)) == ([], 1)


@pytest.mark.parametrize("refusal", [Refusal(403, "bot was blocked by the user"), Refusal(413, "Too Large")])
async def test_a_lasting_refusal_is_dropped_at_once(bot, telegram, room, engine, clock, database, refusal):
    engine.script("One.", "Two.")
    telegram.fail("sendMessage", refusal)
    room.say("First?")
    room.say("Second?")
    await room.wait_for_reply()
    await until_rows(database, tables.inbox, 0)
    assert (texts(room), clock.waits) == (["Two."], [])


async def test_stopping_does_not_wait_and_the_next_start_answers(
    running, chat, settings, telegram, room, engine, clock, database, monkeypatch
):
    monkeypatch.setattr(chat_module, "DRAIN_SECONDS", 3600)
    engine.script("Never sent.", "One.", "Two.")
    telegram.fail("sendMessage", DOWN)
    clock.running.clear()
    async with running(chat), asyncio.timeout(10):
        room.say("First?")
        room.say("Second?")
        await until(lambda: clock.waits)
        await until_rows(database, tables.inbox, 2)
        await chat.drain()
    assert (room.posts, len(await rows(database, tables.inbox))) == ([], 2)
    async with chat_module.open_chat(settings, database, engine) as restarted, running(restarted):
        await until_rows(database, tables.inbox, 0)
    assert texts(room) == ["One.", "Two."]


async def test_questions_that_went_stale_behind_it_do_not_flood(bot, telegram, room, clock, database, monkeypatch):
    telegram.fail("sendMessage", DOWN)
    clock.running.clear()
    for number in range(8):
        room.say(f"Number {number}?")
    await until(lambda: clock.waits)
    await until_rows(database, tables.inbox, 8)
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + 2 * limits.STALE_SECONDS)
    clock.running.set()
    await until_rows(database, tables.inbox, 0)
    assert ["nine" in text for text in texts(room)] == [True] * (1 + limits.STALE_ANSWERS) + [False]
    assert texts(room)[-1] == phrases.TOO_LATE


async def test_a_waiting_confirmation_holds_up_neither_storing_nor_other_chats(bot, telegram, room, clock, database):
    telegram.fail("sendMessage", DOWN)
    clock.running.clear()
    room.say("/settings")
    await until(lambda: clock.waits)
    room.say("When?")
    await until_rows(database, tables.inbox, 2)
    other = telegram.direct(BOB)
    other.say("When?")
    await other.wait_for_reply()
    assert room.posts == []
    clock.running.set()
    await until_rows(database, tables.inbox, 0)
    assert ["It opens at nine" in text for text in texts(room)] == [False, True]


async def test_the_notice_of_a_failure_keeps_its_turn(bot, telegram, room, engine):
    engine.script(RuntimeError(), "Two.")
    telegram.fail("sendMessage", *[DOWN] * 10)
    room.say("First?")
    room.say("Second?")
    await telegram.until(lambda: len(room.posts) == 2)
    assert texts(room) == [phrases.FAILED, "Two."]
