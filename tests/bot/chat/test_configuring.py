import asyncio
from dataclasses import replace

import pytest

from bot.chat import phrases, tables
from bot.chat.events import Subject
from engine.dialogue import Progress
from tests.bot.chat.room import ADA, BOB, HALL, MODERATOR, Room, attachment, message, place, rows
from tests.scripted import UNKNOWN


async def is_answered(room, **more):
    before = len(room.posts)
    await room.ask("When?", **more)
    return len(room.posts) > before


async def test_off_stores_nothing_at_once_and_in_threads_too(database, chat, room, engine):
    thread = Room(chat, place("1", "12", parent=HALL.conversation))
    await asyncio.gather(room.moderate("settings", "mode OFF"), room.say("Chatter."))
    receipts = await rows(database, tables.receipts)
    assert not await is_answered(room, attachments=(attachment(),)) and not await is_answered(thread)
    assert await room.command("ask", "When?") == await room.command("quote", "luck") == phrases.SWITCHED_OFF
    assert await room.command("forget", author=BOB) == phrases.FORGOTTEN
    assert await rows(database, tables.receipts) == receipts
    assert not (await rows(database, tables.turns) or await engine.library.sources())
    assert await is_answered(Room(chat, place("1", "11")))
    await room.moderate("settings", "mode mention")
    assert await is_answered(room)


async def test_it_joins_in_only_with_a_confident_cited_answer_to_a_question(database, room, engine):
    await room.say("When does it open?")
    await room.moderate("settings", "mode confident")
    await room.say("It opens early.")
    await room.say("When does it open?", author=replace(BOB, is_bot=True))
    engine.confidence = 0.89
    await room.say("When does it open?")
    assert not engine.asked
    engine.confidence = 0.9
    engine.script([Progress("Hm."), UNKNOWN], "Hello!", RuntimeError())
    for _ in range(3):
        await room.say("When does it open?")
    assert (len(room.posts), room.typed, await rows(database, tables.answers)) == (1, 0, [])
    await room.say("when does it open")
    assert room.texts[-1].startswith("It opens at nine.")


async def test_the_persona_is_one_spaces_own(chat, room, engine):
    assert "Persona: I am `Ref`. Hi" in await room.moderate("settings", "persona I am `Ref`.\nHi")
    await room.ask("Hi")
    await Room(chat, place("2", "20")).ask("Hi")
    await room.moderate("settings", "persona off")
    await room.ask("Hi")
    assert [request.scope.persona for request in engine.asked] == ["I am `Ref`. Hi", None, None]


async def test_a_block_outranks_an_allowance_and_outlives_forget(database, room):
    crew = frozenset({"discord:role:7"})
    await room.moderate("settings", "allow Crew", subjects=(Subject("role", "discord:role:7", "Crew"),))
    await room.moderate("settings", "block", target=message("Spam", author=BOB))
    await room.command("forget", author=BOB)
    assert not await is_answered(room) and not await is_answered(room, author=replace(BOB, roles=crew))
    assert await room.command("quote", "luck") == phrases.BLOCKED
    assert not await rows(database, tables.turns)
    assert await is_answered(room, author=replace(ADA, roles=crew))
    assert "Allowed: Crew (7)\nBlocked: user (275)" in await room.moderate("settings")
    await room.moderate("settings", "unlist 275")
    assert await is_answered(room, author=replace(BOB, roles=crew))


async def test_moderators_cannot_lock_themselves_out(chat, room):
    await room.moderate("settings", "block", target=message("", author=MODERATOR))
    assert await is_answered(room, author=MODERATOR)
    await Room(chat, place("1", "11")).moderate("settings", "allow here")
    assert not await is_answered(room)
    assert "Allowed: all\nBlocked: none" in await room.moderate("settings", "unlist all")
    assert await is_answered(room)


@pytest.mark.parametrize(
    "change", ["mode", "mode loud", "mode off #typo", "block Bob", "persona", "persona " + "x" * 301, "x"], ids=len
)
async def test_a_bad_change_changes_nothing(database, room, change):
    assert phrases.SETTINGS_SAVED not in await room.moderate("settings", change)
    assert room.texts[-1] != phrases.FAILED and not await rows(database, tables.rules)
