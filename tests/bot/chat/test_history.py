import asyncio
import time
from dataclasses import replace

import pytest
from sqlalchemy import event

from bot.chat import chat as chat_module
from bot.chat import phrases, tables
from bot.chat.chat import open_chat
from bot.chat.events import Subject
from bot.chat.history import CONTEXT_TURNS, DAY
from tests.bot.chat.room import BOB, HALL, Room, message, place, rows, until
from tests.scripted import ANSWER


async def remembered(room, engine):
    await room.ask("?")
    return [turn.text for turn in engine.asked[-1].turns[:-1]]


def on_disk(settings):
    return b"".join(path.read_bytes() for path in settings.home.iterdir())


async def test_survives_a_restart(settings, database, engine, room):
    await room.ask("When?")
    async with open_chat(settings, database, engine) as restarted:
        assert "The hall opens at nine." in await Room(restarted).command("sources")
        assert await remembered(Room(restarted), engine) == ["When?", ANSWER.text]


@pytest.mark.sqlite
async def test_no_words_or_names_reach_the_disk(settings, room):
    await room.ask("zanzibar?", author=replace(BOB, name="Bartholomew"))
    await room.command("quote", "marzipan")
    disk = on_disk(settings)
    assert HALL.conversation.encode() in disk
    for words in ("zanzibar", "Bartholomew", "marzipan", "opens at nine", "Handbook", HALL.title):
        assert words.encode() not in disk


async def test_any_text_comes_back_as_it_was(room, engine):
    text = "nul \0, half a pair \ud83d, 你好 '); DROP TABLE turns;"
    await room.say(text)
    assert await remembered(room, engine) == [text]


async def test_follows_edits_and_deletions(chat, room, engine):
    sum_, gone, blanked = [await room.say(text) for text in ("2+2", "oops", "hm")]
    await room.ask("When?")
    await chat.amend(HALL, sum_.id, "2+3")
    await chat.amend(HALL, blanked.id, "")
    await chat.amend(HALL, room.last_id, "The bot's own message, as the platform renders it.")
    await chat.amend(HALL, "unknown", "Never heard.")
    await chat.erase(place("1", "11"), [sum_.id])
    await chat.erase(HALL, [gone.id, "unknown"])
    await chat.hear(gone, room)
    assert await remembered(room, engine) == ["2+3", "When?", ANSWER.text]


@pytest.mark.sqlite
async def test_forget_erases_one_person_everywhere_and_from_the_files(settings, database, chat, room, engine):
    elsewhere = Room(chat, place("dm:1", "30", direct=True, title="Ada"))
    await elsewhere.ask("My secret?")
    mine = await room.say("Mine.")
    await room.command("quote", author=BOB, target=mine)
    sealed = [row.body for row in await rows(database, tables.turns)]
    sealed += [row.topic for row in await rows(database, tables.offers)]
    sealed += [row.title for row in await rows(database, tables.spaces) if row.person]
    await room.say("Bob's.", author=BOB)
    assert len(sealed) == 5 and all(blob in on_disk(settings) for blob in sealed)
    assert await room.command("forget") == phrases.FORGOTTEN
    assert not any(blob[20:60] in on_disk(settings) for blob in sealed)
    assert await remembered(room, engine) == ["Bob's."]
    assert await remembered(elsewhere, engine) == []


async def test_a_reply_in_flight_is_not_kept_after_forget(chat, room, engine):
    engine.script([gate := asyncio.Event(), "Your secret is safe."])
    asking = asyncio.create_task(room.ask("My secret?"))
    await until(lambda: engine.asked)
    await Room(chat, place("1", "11")).command("forget")
    gate.set()
    await asking
    assert await remembered(room, engine) == []


async def test_a_question_deleted_while_it_waits_is_not_answered(chat, room, engine):
    engine.script([gate := asyncio.Event(), "one"])
    second = message("2?", addressed=True)
    asking = asyncio.gather(room.ask("1?"), chat.hear(second, room), room.command("ask", "3?", id="third"))
    await until(lambda: engine.asked)
    await chat.erase(HALL, [second.id, "third"])
    gate.set()
    await asking
    assert room.texts == ["one", phrases.WITHDRAWN]


async def test_reset_clears_what_came_before_it_and_only_here(chat, room, engine):
    other = Room(chat, place("1", "11"))
    await other.say("Kept.")
    engine.delay = 0.02
    await asyncio.gather(room.ask("Before?"), room.command("reset"), room.ask("After?"))
    assert room.texts[1] == phrases.RESET
    assert await remembered(room, engine) == ["After?", ANSWER.text]
    assert await remembered(other, engine) == ["Kept."]


async def test_the_engine_gets_the_last_turns_and_the_one_replied_to(room, engine):
    old = [await room.say(str(number)) for number in range(CONTEXT_TURNS + 5)]
    await room.ask("And that?", reply_to=old[0].id)
    turns = engine.asked[0].turns
    assert [turn.text for turn in turns[:2]] == ["0", "6"]
    assert (len(turns), turns[-1].reply_to) == (CONTEXT_TURNS + 1, 0)


@pytest.mark.parametrize("limit", [{"history_messages": 1}, {"history_days": 1}])
async def test_tighter_limits_apply_at_start(settings, database, engine, room, limit):
    await room.say("old", time=time.time() - 2 * DAY)
    await room.say("new")
    async with open_chat(replace(settings, **limit), database, engine):
        assert await remembered(room, engine) == ["new"]


async def test_limits_hold_while_running(settings, database, engine, monkeypatch):
    monkeypatch.setattr(chat_module, "_PRUNE_SECONDS", 0.02)
    async with open_chat(replace(settings, history_messages=3), database, engine) as chat:
        room = Room(chat)
        await room.say("old", time=time.time() - 31 * DAY)
        async with asyncio.timeout(10):
            while await rows(database, tables.turns):
                await asyncio.sleep(0.01)
        for text in "abcd":
            await room.say(text)
        assert await remembered(room, engine) == ["c", "d"]


async def test_messages_that_arrive_together_share_transactions_and_keep_their_order(database, chat, engine):
    rooms = [Room(chat, place(str(n), str(n))) for n in range(40)]
    await asyncio.gather(*(room.say("first", id="1") for room in rooms))
    commits = []
    event.listen(database._engine.sync_engine, "commit", commits.append)
    said = [("second", "2", None), ("again", "2", None), (None, "3", "1")]
    await asyncio.gather(
        *(room.say(text or room.place.space, id=id, reply_to=to) for text, id, to in said for room in rooms)
    )
    assert len(commits) < len(rooms)
    for room in rooms[::13]:
        assert await remembered(room, engine) == ["first", "second", room.place.space]
        assert [turn.reply_to for turn in engine.asked[-1].turns] == [None, None, 0, None]


@pytest.mark.parametrize("kind", ["user", "role"])
async def test_an_edit_by_a_blocked_person_is_not_stored(chat, room, engine, kind):
    bob = replace(BOB, roles=frozenset({"discord:muted"}))
    his, hers = await room.say("Polite.", author=bob), await room.say("2+2")
    await room.moderate(
        "settings", "block", subjects=(Subject(kind, bob.id if kind == "user" else "discord:muted", ""),)
    )
    await chat.amend(HALL, his.id, "Rude.", author=bob if kind == "role" else None)
    await chat.amend(HALL, hers.id, "2+3", author=hers.author if kind == "role" else None)
    assert await remembered(room, engine) == ["2+3"]
