"""What the code may assume of either database. A second `open_database` stands for another process."""

import asyncio
import json
import sys
from dataclasses import replace
from subprocess import PIPE

import pytest
from sqlalchemy import func, insert, select

from bot.chat import tables
from bot.chat.chat import open_chat
from bot.chat.shares import Shares, shared_shelf
from engine.database import known_revisions, open_database
from engine.errors import QuothError
from engine.knowledge.documents import Shelf
from tests.bot.chat.room import HALL, Room, message, rows
from tests.scripted import ScriptedEngine


@pytest.fixture
async def other(settings, database):
    async with open_database(settings) as other:
        yield other


async def test_a_read_sees_one_snapshot_and_waits_for_no_writer(database, other):
    count = select(func.count()).select_from(tables.opt_outs)
    async with database.read() as reader:
        async with other.write() as writer:
            await writer.execute(insert(tables.opt_outs).values(person="a"))
            assert await reader.scalar(count) == 0
        assert await reader.scalar(count) == 0
    assert len(await rows(database, tables.opt_outs)) == 1


async def test_writers_take_turns_and_see_each_other(database, other):
    async def add_next(database):
        async with database.write() as connection:
            count = await connection.scalar(select(func.count()).select_from(tables.opt_outs))
            await asyncio.sleep(0.005)
            await connection.execute(insert(tables.opt_outs).values(person=str(count)))

    await asyncio.gather(*map(add_next, [database, other] * 5))
    assert sorted(row.person for row in await rows(database, tables.opt_outs)) == list("0123456789")


async def test_a_message_that_two_processes_hear_is_answered_once(settings, chat, other):
    async with open_chat(settings, other, ScriptedEngine(other)) as second:
        room, asked = Room(chat), [message(f"{n}?", addressed=True) for n in range(5)]
        await asyncio.gather(*(each.hear(question, room) for question in asked for each in (chat, second)))
    assert len(room.posts) == len(asked)


async def test_no_process_sweeps_away_a_document_that_another_is_learning(database, other, engine):
    shelf = shared_shelf(HALL)
    async with Shares(database).filling(shelf):
        await engine.library.learn_upload("hours.txt", b"The hall opens at nine.", shelf)
        await Shares(other).sweep()
        assert len(await engine.library.sources()) == 1
    assert await engine.library.sources() == []


async def test_control_characters_are_kept_in_text_and_in_keys(engine):
    shelf, keys = Shelf("a\0", "\1\2"), ["\0", "\1", "\1\2", "\1\3\0"]
    data = "\n".join(json.dumps({"id": key, "title": "T", "text": "It opens at nine."}) for key in keys).encode()
    for state in ("added", "unchanged"):
        assert [each.state for each in await engine.library.learn_upload("\0.jsonl", data, shelf)] == [state]
    found = await engine.library.passages(await engine.library.passage_ids(shelf))
    assert [passage.document for passage in found] == keys
    assert list(await engine.library.revisions([shelf])) == [shelf]


async def test_ids_and_limits_may_pass_32_bits(settings, database, engine):
    async with open_chat(replace(settings, history_messages=2**40), database, engine) as chat:
        await Room(chat).say("Kept.")
    assert len(await rows(database, tables.turns)) == 1
    assert await engine.quote_store.get([f"q{2**40}"], ["default"]) == []


@pytest.mark.postgres
async def test_first_starts_in_several_processes_migrate_once_and_agree_on_the_key(settings):
    variables = {"QUOTH_HOME": str(settings.home), "QUOTH_DATABASE_URL": settings.database_url}
    start = [sys.executable, "-m", "bot.cli", "invite"]
    started = [await asyncio.create_subprocess_exec(*start, env=variables, stdout=PIPE) for _ in range(3)]
    (printed,) = {(await process.communicate())[0] for process in started}
    assert b"/admit" in printed
    async with open_database(settings) as database:
        assert await database.revision() == known_revisions()[-1]


@pytest.mark.parametrize("url", ["mysql://ann:hunter2@localhost/quoth", "hunter2", "sqlite://", "x://a:hunter2@b:c"])
async def test_any_other_url_is_refused_without_repeating_it(settings, url):
    with pytest.raises(QuothError, match="must name a SQLite file") as refusal:
        async with open_database(replace(settings, database_url=url)):
            pass
    assert "hunter2" not in str(refusal.value)


async def test_a_missing_extra_is_named(settings, monkeypatch):
    monkeypatch.setitem(sys.modules, "asyncpg", None)
    monkeypatch.delitem(sys.modules, "engine.postgres", raising=False)
    with pytest.raises(QuothError, match=r"\[postgres\]"):
        async with open_database(replace(settings, database_url="postgresql:///quoth")):
            pass
