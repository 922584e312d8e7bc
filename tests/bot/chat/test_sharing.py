import asyncio
import time
from dataclasses import replace

import pytest

from bot.chat import phrases, sharing
from bot.chat.chat import open_chat
from bot.chat.events import Attachment
from bot.chat.history import DAY
from bot.chat.links import links_in
from tests.bot.chat.room import BOB, HALL, Room, attachment, place, until

PLAN = attachment(b"# Regatta plan\n\nWe launch at dawn.", name="plan.md")


async def test_a_file_becomes_the_topic_here_and_nowhere_else(chat, room, engine):
    await room.say("Not for the bot.", attachments=(attachment(),))
    await room.ask("", attachments=(PLAN,))
    assert (room.texts, engine.asked) == ([phrases.SHARED.format(titles="“Regatta plan”")], [])
    await room.ask("When?", author=BOB)
    assert engine.asked[0].turns[1].text.startswith("Regatta plan")
    assert await engine.visible() == "We launch at dawn."
    for other in (place("1", "11"), place("1", "12", parent=HALL.conversation), place("2", "20")):
        await Room(chat, other).ask("When?")
        assert await engine.visible() == ""


async def test_a_link_is_read_before_its_question_is_answered(room, engine, site):
    await room.say(site.url("/rules"))
    assert not site.requests
    await room.command("ask", f"How do I book? {site.url('/rules')}")
    assert engine.asked[0].turns[-1].text == "Club rules\nHow do I book?"
    assert "a day ahead" in await engine.visible()


async def test_a_failure_is_told_and_the_question_still_answered(room, engine):
    await room.ask("What is this?", attachments=(attachment(b"\x89PNG", name="screen.png"),))
    assert room.texts[0].startswith("I couldn't learn screen.png: ") and len(engine.asked) == 1


@pytest.mark.parametrize("ending", ["reset", "forget", "deletion", "retention"])
async def test_it_goes_with_the_turn_that_shared_it(settings, database, chat, room, engine, ending):
    staff = Room(chat, replace(HALL, restricted=True))
    await staff.moderate("learn", attachment=attachment(name="plan.md"))
    shared = await staff.ask("", attachments=(PLAN,), time=time.time() - 2 * DAY)
    await staff.command("forget", author=BOB)
    assert len(await engine.library.sources()) == 2
    if ending == "retention":
        async with open_chat(replace(settings, history_days=1), database, engine):
            pass
    else:
        await (chat.erase(HALL, [shared.id]) if ending == "deletion" else room.command(ending))
    await room.ask("When?")
    assert await engine.visible() == "The hall opens at nine."
    assert not any(b"launch at dawn" in path.read_bytes() for path in settings.home.iterdir())


async def test_a_file_in_flight_is_not_kept_after_forget(chat, room, engine):
    gate = asyncio.Event()

    async def read():
        await gate.wait()
        return b"Secret words."

    sharing = asyncio.create_task(room.ask("", attachments=(Attachment(name="a.txt", size=1, read=read),)))
    await until(lambda: room.typed)
    await Room(chat, place("1", "11")).command("forget")
    gate.set()
    await sharing
    assert not await engine.library.sources()


async def test_limits_are_stated(room, engine, monkeypatch):
    monkeypatch.setattr(sharing, "MAX_SHARED_DOCUMENTS", 1)
    await room.ask("", attachments=(attachment(size=sharing.MAX_SHARED_BYTES + 1),))
    assert "up to 20 MB" in room.texts[-1]
    await room.ask("", attachments=(PLAN, attachment()))
    assert "hours.txt: A conversation holds up to 1 " in room.texts[-1]
    await room.ask("", attachments=(PLAN,))
    assert room.texts[-1].startswith("I've read") and len(await engine.library.sources()) == 1


@pytest.mark.parametrize(
    ("text", "links"),
    [
        ("See https://a.test/x, or (http://b.test/y).", ["https://a.test/x", "http://b.test/y"]),
        ("<https://a.test/Go_(game)>?", ["https://a.test/Go_(game)"]),
        ("`https://a.test` and\n```\ncurl https://b.test\n``` and ftp://c.test", []),
    ],
)
def test_links_are_found_as_people_write_them(text, links):
    assert links_in(text) == links
