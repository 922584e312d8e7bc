import time
from dataclasses import replace

import pytest

from bot.chat import limits, phrases
from bot.chat.chat import open_chat
from bot.chat.limits import PERSON_PER_MINUTE, SPACE_PER_MINUTE, Limits
from tests.bot.chat.room import BOB, HALL, Room, message, person, place


def test_thirty_questions_a_minute_each_with_a_vote_are_never_limited():
    limiter = Limits()
    assert not any(limiter.overload(HALL, "ada", second) for second in range(3600))


def test_a_burst_is_limited_for_a_minute_except_in_the_terminal():
    limiter = Limits()
    verdicts = [limiter.overload(HALL, "ada", 0) for _ in range(PERSON_PER_MINUTE + 1)]
    assert verdicts == [None] * PERSON_PER_MINUTE + [phrases.SLOW_DOWN]
    assert limiter.overload(place(platform="terminal"), "ada", 0) is None
    assert limiter.overload(HALL, "ada", 59) and limiter.overload(HALL, "ada", 60) is None


def test_a_crowd_limits_only_its_own_space():
    limiter = Limits()
    verdicts = [limiter.overload(HALL, str(number), 0) for number in range(SPACE_PER_MINUTE + 1)]
    assert verdicts == [None] * SPACE_PER_MINUTE + [phrases.TOO_BUSY]
    assert limiter.overload(place("2", "20"), "ada", 0) is None


async def test_overload_gets_one_notice_and_never_stops_forgetting(settings, database, engine, monkeypatch):
    monkeypatch.setattr(limits, "PERSON_PER_MINUTE", 2)
    engine.default = "Yes."
    async with open_chat(settings, database, engine) as chat:
        room = Room(chat)
        for _ in range(4):
            await room.say("Just talking.")
            await room.ask("Well?")
        await room.command("quote")
        await room.ask("Well?", author=BOB)
        assert room.texts == ["Yes.", "Yes.", phrases.SLOW_DOWN, "Yes."]
        assert await room.command("ask", "Well?", token="slash") == phrases.SLOW_DOWN and room.last.private
        assert await room.command("forget") == phrases.FORGOTTEN
        assert await chat.unanswered("discord") == []


async def test_a_stale_backlog_does_not_flood_a_space_that_is_not_admitted(settings, database, engine):
    async with open_chat(replace(settings, open_access=False), database, engine) as chat:
        room = Room(chat)
        for _ in range(10):
            await room.ask("Well?", time=time.time() - 2 * limits.STALE_SECONDS)
    assert len(room.posts) == limits.STALE_ANSWERS


@pytest.mark.parametrize(
    ("change", "command", "refusal"),
    [
        ("block", "quote", phrases.BLOCKED),
        ("mode off", "quote", phrases.SWITCHED_OFF),
        ("", "gaps", phrases.MODERATORS_ONLY),
        ("", "weather", phrases.UNKNOWN_COMMAND),
    ],
    ids=["blocked", "off", "moderators only", "unknown"],
)
async def test_refused_commands_count_against_their_sender_alone(
    settings, database, engine, monkeypatch, change, command, refusal
):
    monkeypatch.setattr(limits, "PERSON_PER_MINUTE", 2)
    monkeypatch.setattr(limits, "SPACE_PER_MINUTE", 1)
    async with open_chat(settings, database, engine) as chat:
        await Room(chat).moderate("settings", change, target=message("Spam"))
        room = Room(chat)
        for _ in range(5):
            await room.command(command)
        assert room.texts == [refusal, refusal, phrases.SLOW_DOWN]
        await room.command(command, token="slash")
        assert room.texts[3:] == [phrases.SLOW_DOWN] and room.last.private
        assert await room.command("forget") == phrases.FORGOTTEN
        assert "/ask" in await room.command("help", author=BOB)


async def test_a_strangers_membership_is_looked_up_only_so_often(settings, database, engine):
    asked = []

    async def belongs_to(space):
        asked.append(space)
        return False

    async with open_chat(replace(settings, open_access=False), database, engine) as chat:
        await Room(chat).command("admit", code := await chat.invitation())
        direct, stranger = Room(chat, place("dm:7", "70", direct=True)), replace(BOB, belongs_to=belongs_to)
        for _ in range(15):
            await direct.ask("Well?", author=stranger)
            await direct.command("privacy", author=stranger)
        assert len(asked) == limits.FAILED_LOOKUPS_PER_MINUTE
        assert await direct.command("admit", code, author=stranger) == phrases.ADMITTED
        member = Room(chat, place("dm:8", "80", direct=True))
        for _ in range(12):
            await member.ask("Well?", author=person(member_of={HALL.space}))
        assert len(engine.asked) == 12
