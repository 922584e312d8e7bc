import asyncio

from bot.chat.events import Attachment
from engine.quotes.quote import Quote
from tests.bot.chat.room import BOB, Room, person, place, until
from tests.scripted import ANSWER, CITATION


async def test_quick_commands_pass_a_long_reply_and_a_long_upload(room, engine):
    async def read():
        await gate.wait()
        return b"The hall opens at nine."

    engine.script([gate := asyncio.Event(), ANSWER])
    upload = Attachment(name="notes.txt", size=None, read=read)
    slow = asyncio.gather(room.ask("When?"), room.command("learn", attachment=upload, author=person(moderator=True)))
    await until(lambda: engine.asked)
    async with asyncio.timeout(10):
        for name, words in [("quote", "Saying"), ("help", "/quote"), ("sources", "haven't cited")]:
            assert words in await room.command(name, author=BOB)
    gate.set()
    await slow


async def test_sources_wait_for_the_callers_own_answer(room, engine):
    engine.script([0.05, ANSWER])
    _, sources = await asyncio.gather(room.ask("When?"), room.command("sources"))
    assert CITATION.excerpt in sources


async def test_forget_erases_a_quote_that_was_being_saved(room, engine):
    target = await room.say("Oops.", author=BOB)
    await asyncio.gather(room.command("addquote", target=target), room.command("forget", author=BOB))
    assert await engine.quote_store.all(room.place.space) == []


async def test_a_migration_takes_queued_messages_and_quotes_along(chat, engine):
    old, new = (Room(chat, place(key, key, platform="telegram")) for key in ("-1", "-1001"))
    await engine.quote_store.add(old.place.space, [Quote("", "Ours.")])
    said = [f"Message {n}" for n in range(10)]
    await asyncio.gather(*map(old.say, said), chat.migrate(old.place, new.place), new.ask("Well?"))
    assert [turn.text for turn in engine.asked[0].turns] == [*said, "Well?"]
    assert "Ours." in await new.command("findquote")
