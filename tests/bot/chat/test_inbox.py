import asyncio
import sqlite3
import time
from contextlib import closing, contextmanager

import pytest
from sqlalchemy import event

from bot.chat import chat as chat_module
from bot.chat import persisting, phrases, tables
from bot.chat.chat import open_chat
from bot.chat.limits import STALE_ANSWERS, STALE_SECONDS
from engine import database as database_module
from engine.dialogue import Progress, Scope
from engine.errors import QuothError
from engine.knowledge.documents import Shelf
from tests.bot.chat.room import BOB, HALL, Room, attachment, message, place, rows, until, until_rows


async def interrupt(database, *work, owed, once=lambda: True):
    tasks = [asyncio.create_task(each) for each in work]
    await until_rows(database, tables.inbox, owed)
    await until(once)
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks)


@pytest.fixture
def restart(settings, database, engine, room):
    async def restart():
        async with open_chat(settings, database, engine) as chat:
            await asyncio.gather(*[chat.resume(request, room) for request in await chat.unanswered("discord")])
        assert await rows(database, tables.inbox) == []

    return restart


async def test_questions_are_answered_in_order_after_a_restart_and_commands_are_asked_for_again(
    database, room, engine, restart
):
    engine.script(asyncio.Event(), "one", "two")
    upload = room.ask("3?", attachments=(attachment(),))
    work = room.ask("1?"), room.command("ask", "2?"), upload, room.command("forget", author=BOB)
    await interrupt(database, *work, owed=4, once=lambda: engine.asked)
    await restart()
    assert room.texts == ["one", "two", *(phrases.INTERRUPTED.format(what=what) for what in ("that", "/forget"))]
    assert [turn.text for turn in engine.asked[-1].turns] == ["1?", "one", "2?"]


async def test_an_answer_about_a_file_that_was_read_is_resumed_below_the_notice(database, room, engine, restart):
    engine.script(asyncio.Event(), "At nine.")
    await interrupt(database, room.ask("When?", attachments=(attachment(),)), owed=1, once=lambda: engine.asked)
    await restart()
    assert room.texts[0].startswith("I've read") and room.texts[1:] == ["At nine."]


async def test_a_restart_respects_edits_deletions_forgetting_and_switching_off(database, chat, room, engine, restart):
    engine.default = asyncio.Event()
    edited, deleted = message("2+2?", addressed=True), message("Oops?", addressed=True)
    other = Room(chat, place("1", "11"))
    work = chat.hear(edited, room), chat.hear(deleted, room), room.ask("Secret?", author=BOB), other.ask("Here?")
    await interrupt(database, *work, owed=4)
    await chat.amend(HALL, edited.id, "2+3?")
    await chat.erase(HALL, [deleted.id])
    await other.command("forget", author=BOB)
    await other.moderate("settings", "mode off")
    engine.default = "Five."
    await restart()
    assert room.texts == ["Five."] and engine.asked[-1].turns[-1].text == "2+3?"


async def test_someone_who_opted_out_is_not_in_the_inbox_and_their_edits_count(database, chat, room, engine):
    await room.command("privacy", "optout")
    engine.script([gate := asyncio.Event(), "one"])
    edited, deleted = message("2+2?", addressed=True), message("Oops?", addressed=True)
    asking = asyncio.gather(room.ask("1?"), chat.hear(edited, room), chat.hear(deleted, room))
    await until(lambda: engine.asked)
    await chat.amend(HALL, edited.id, "2+3?")
    await chat.erase(HALL, [deleted.id])
    assert await rows(database, tables.inbox) == await rows(database, tables.turns) == []
    gate.set()
    await asking
    assert [request.turns[-1].text for request in engine.asked] == ["1?", "2+3?"]


async def test_a_long_outage_brings_a_few_answers_and_one_notice(database, room, engine, restart):
    engine.script(asyncio.Event())
    engine.default = "Late."
    old = time.time() - 2 * STALE_SECONDS
    await interrupt(database, *(room.ask("When?", time=old) for _ in range(12)), owed=12, once=lambda: engine.asked)
    await restart()
    assert room.texts == [*["Late."] * STALE_ANSWERS, phrases.TOO_LATE]


async def test_draining_finishes_the_reply_under_way_and_leaves_the_rest(database, chat, room, engine, restart):
    engine.script([Progress("on"), gate := asyncio.Event(), "one"], "two")
    asking = asyncio.gather(room.ask("1?"), room.ask("2?"))
    await until(lambda: room.posts)
    asyncio.get_running_loop().call_later(0.02, gate.set)
    await chat.drain()
    assert room.texts == ["one"]
    await asking
    await restart()
    assert room.texts == ["one", "two"]


async def test_draining_gives_up_on_a_long_reply(database, chat, room, engine, monkeypatch):
    monkeypatch.setattr(chat_module, "DRAIN_SECONDS", 0.01)
    engine.script([gate := asyncio.Event(), "one"])
    asking = asyncio.create_task(room.ask("When?"))
    await until(lambda: engine.asked)
    await chat.drain()
    assert len(await chat.unanswered("discord")) == 1
    gate.set()
    await asking


@pytest.mark.sqlite
class TestADatabaseThatRefuses:
    @pytest.fixture
    def settings(self, settings, monkeypatch):
        monkeypatch.setattr(database_module, "_PRAGMAS", (*database_module._PRAGMAS, "busy_timeout=50"))
        monkeypatch.setattr(persisting, "RETRY_SECONDS", 0.01)
        return settings

    @contextmanager
    def locked(self, settings, database):
        with closing(sqlite3.connect(settings.home / "quoth.db")) as holder:
            holder.execute("BEGIN IMMEDIATE")
            yield

    @contextmanager
    def full(self, settings, database):
        def limit(connection):
            connection.exec_driver_sql(f"PRAGMA max_page_count={pages}")

        pages = 1  # SQLite raises this to the file's present size.
        event.listen(database._engine.sync_engine, "begin", limit)
        yield
        pages = 2**30

    @pytest.mark.parametrize("fault", [locked, full])
    async def test_it_is_explained_once_and_nothing_is_lost(
        self, settings, database, chat, room, engine, caplog, fault
    ):
        await room.say("Before.")
        taken, long = [], "word " * 1500
        with fault(self, settings, database):
            said = [message(long), message("1?", addressed=True), message("2?", addressed=True)]
            asking = asyncio.gather(*(chat.hear(each, room, taken=lambda: taken.append(1)) for each in said))
            await until(lambda: room.posts)
            await asyncio.sleep(0.1)
            assert (room.texts, taken) == ([phrases.CANNOT_SAVE], [])
        await asking
        assert "can't write to the database" in caplog.text and len(room.posts) == len(taken) == 3
        heard = [turn.text for turn in engine.asked[-1].turns if turn.speaker == "user"]
        assert heard == ["Before.", long, "1?", "2?"]

    @pytest.mark.parametrize(("fault", "cause"), [(locked, "is locked"), (full, "is full")])
    async def test_learning_says_why_and_keeps_the_earlier_version(self, settings, database, engine, fault, cause):
        def learn(text):
            return engine.library.learn_upload("hours.txt", text.encode(), Shelf("default"))

        new = "\n\n".join(f"Hall {n} opens at ten. " * 20 for n in range(50))
        await learn("The hall opens at nine.")
        with fault(self, settings, database), pytest.raises(QuothError, match=f"{cause}. Nothing was changed"):
            await learn(new)
        assert await engine.visible(Scope()) == "The hall opens at nine."
        assert [outcome.state for outcome in await learn(new)] == ["updated"]
