import json

from sqlalchemy import update

from bot.chat import phrases, tables
from bot.chat.departures import GRACE_DAYS, Departures
from bot.chat.events import Transcript
from bot.chat.history import DAY
from engine.knowledge.documents import Shelf
from tests.bot.chat.room import BOB, HALL, Room, attachment, message, place, rows
from tests.scripted import UNKNOWN


async def test_the_export_holds_ones_own_data_and_nobody_elses(room):
    await room.say("Bob's words.", author=BOB)
    await room.ask("Café \ud83d?", attachments=(attachment(),))
    await room.press(room.last_id, "vote:up")
    await room.command("addquote", "Less is more")
    await room.command("quote", "luck")
    await room.command("privacy", "export")
    data = json.loads(room.last.file.data)
    assert room.last.private and b"Bob" not in room.last.file.data and b"nine" not in room.last.file.data
    assert [said["text"] for said in data["messages"]] == ["Café \ud83d?"]
    kept = [data[key] for key in ("shared_documents", "quotes", "quote_topics", "votes")]
    assert kept == [["hours.txt"], ["Less is more"], ["luck"], ["up"]]


async def test_one_who_opts_out_is_answered_with_nothing_stored(database, chat, room, engine):
    await room.ask("Bob's?", author=BOB)
    answer = room.last_id
    await room.say("Before.")
    assert (await room.command("privacy", "opt out")).startswith("You've opted out")
    mine = await room.say("Chatter.")
    engine.script(UNKNOWN)
    await room.ask("Mine?", attachments=(attachment(),))
    await room.command("ask", "Again?")
    assert [turn.text for turn in engine.asked[-1].turns] == ["Bob's?", "It opens at nine.", "Again?"]
    assert phrases.SHARE_OPTED_OUT in room.texts and not room.last.buttons
    await room.press(answer, "vote:down")
    assert "Saying number 1." in await room.command("quote", "luck")
    assert "Saying number 1." in await room.command("quote", author=BOB, target=mine)
    assert (
        await room.moderate("addquote", target=mine)
        == await room.moderate("learn", target=mine)
        == phrases.AUTHOR_NOT_STORED
    )
    assert {row.person for row in await rows(database, tables.turns)} == {BOB.id}
    assert not (
        await rows(database, tables.offers) or await rows(database, tables.votes) or await engine.library.sources()
    )
    await room.command("privacy", "optin")
    await room.say("Back.")
    assert len(await rows(database, tables.turns)) == 3


async def test_a_space_that_removed_the_bot_is_erased_after_the_grace_period(database, chat, room, engine):
    async def wait(days):
        async with database.write() as connection:
            await connection.execute(update(tables.departures).values(time=tables.departures.c.time - days * DAY))
        await Departures(database).erase_overdue()

    await engine.library.learn_upload("own.txt", b"The operator's.", Shelf("default"))
    for each in (room, returning := Room(chat, place("2", "20"))):
        await each.moderate("learn", attachment=attachment())
        await each.moderate("settings", "persona Ref")
        await each.command("addquote", "Less is more")
        await each.ask("When?")
        await chat.note_membership(each.place.space, member=False)
    await wait(GRACE_DAYS - 1)
    assert len(await engine.library.counts()) == 3
    await returning.say("The bot is back, and missed the news of it.")
    await wait(2)
    assert await engine.library.counts() == {"default": 1, "discord:2": 1}
    assert [len(await engine.quote_store.all(space)) for space in (HALL.space, "discord:2")] == [0, 1]
    for table in (tables.turns, tables.rules):
        assert {row.space for row in await rows(database, table)} == {"discord:2"}
    assert [row.key for row in await rows(database, tables.spaces)] == ["discord:2"]


async def test_one_who_opts_out_is_not_given_anothers_sources_as_their_own(room):
    await room.ask("Bob's?", author=BOB)
    await room.command("privacy", "optout")
    await room.ask("Mine?")
    assert (await room.command("sources")).startswith(phrases.SOURCES_OPTED_OUT)
    assert phrases.SOURCES_OPTED_OUT not in await room.command("sources", author=BOB)


async def test_nobody_can_store_a_blocked_persons_message(database, chat, room, engine):
    spam = message("Buy gold.", author=BOB)

    async def read():
        return Transcript("Gold", (spam,))

    await room.moderate("settings", "block", target=spam)
    await room.command("addquote", target=spam)
    assert "Saying number 1." in await room.command("quote", target=spam)
    assert (await engine.quote_store.all(HALL.space), await rows(database, tables.offers)) == ([], [])
    for name, argument in [("addquote", ""), ("learn", ""), ("approve", "Gold?")]:
        assert await room.moderate(name, argument, target=spam) == phrases.AUTHOR_NOT_STORED
    assert await room.moderate("learn", "pins", read_pins=read) == phrases.NO_MESSAGES_TO_LEARN
    assert (await Room(chat, place("2", "20")).command("addquote", target=spam)).startswith("Added")
