import time
from dataclasses import replace

from bot.chat import phrases, tables
from bot.chat.chat import open_chat
from bot.chat.history import DAY
from tests.bot.chat.room import BOB, Room, place, rows
from tests.scripted import UNKNOWN


async def test_gaps_groups_the_unanswered_and_the_disliked(chat, room, engine):
    engine.script(UNKNOWN, UNKNOWN, UNKNOWN, "Hello!")
    for question in ("Dogs allowed?", "Parking where?", "Parking where?", "Hi"):
        await room.ask(question)
        assert not room.last.buttons
    for question, choices in [("Parking fee?", ["up", "down"]), ("Hours?", ["down", "up"])]:
        await room.ask(question)
        answer = room.last_id
        for choice in choices:
            await room.press(answer, f"vote:{choice}", author=BOB)
    lines = (await room.moderate("gaps")).splitlines()
    assert lines[1:] == ["3× (1 👎) “Parking fee?” · “Parking where?”", "1× “Dogs allowed?”"]
    await (other := Room(chat, place("2", "20"))).press(answer, "vote:down")
    assert other.texts == [phrases.VOTE_EXPIRED]


async def test_gaps_obey_forget_and_retention(settings, database, room, engine):
    engine.script(UNKNOWN, UNKNOWN)
    await room.ask("Old?", time=time.time() - 2 * DAY)
    await room.ask("Bob's?", author=BOB)
    await room.ask("Voted on?")
    await room.press(room.last_id, "vote:down", author=BOB)
    await room.command("forget", author=BOB)
    assert (await room.moderate("gaps")).splitlines()[1:] == ["1× “Old?”"]
    assert not await rows(database, tables.votes)
    async with open_chat(replace(settings, history_days=1), database, engine):
        assert await room.moderate("gaps") == phrases.NO_GAPS
