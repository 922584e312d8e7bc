import asyncio
import re

import pytest

from bot.chat import phrases
from bot.chat.chat import open_chat
from bot.chat.limits import PERSON_PER_MINUTE
from bot.chat.outlet import Undeliverable
from engine.quotes.quote import Quote
from tests.bot.chat.room import ADA, BOB, HALL, Room, message, place
from tests.scripted import ANSWER


def numbers(text):
    return [int(number) for number in re.findall(r"Saying number (\d+)", text)]


def read(engine):
    return [turn.text for turn in engine.asked_quotes[-1].turns]


async def offer(room):
    await room.command("quote", "patience")
    return room.last_id, [button.data for button in room.last.buttons]


async def test_three_private_suggestions_with_author_and_meaning(room):
    await offer(room)
    assert room.texts[0].startswith("1. “Saying number 1.” — Author 1\nMeaning 1.\n\n2. ")
    assert numbers(room.texts[0]) == [1, 2, 3] and room.last.private
    assert " ".join(button.label for button in room.last.buttons) == "Send 1 Send 2 Send 3 Card 1 Card 2 Card 3 More"
    assert all(len(button.data.encode()) <= 64 for button in room.last.buttons)


async def test_reads_people_and_not_the_bots_small_talk(room, engine):
    engine.script("Hello!", ANSWER, ANSWER)
    for text in ("Hi", "When?", "I missed it again."):
        await room.ask(text)
    await room.command("help")
    await room.command("quote")
    assert read(engine) == ["Hi", "When?", ANSWER.text, "I missed it again."]


async def test_a_topic_or_a_target_stands_alone(room, engine):
    await room.say("Chatter.")
    await room.command("quote", "About  patience")
    assert read(engine) == ["patience"]
    await room.command("quote", target=message("I burnt the toast."))
    assert read(engine) == ["I burnt the toast."]
    assert await room.command("quote", target=message("")) == phrases.QUOTE_NEEDS_TEXT
    assert await room.command("quote", "x" * 100_000) == phrases.TOO_LONG


async def test_an_empty_channel_is_asked_for_a_topic(room, engine):
    assert "give me a topic" in await room.command("quote")
    assert not engine.asked_quotes


@pytest.mark.parametrize(("distress", "notice"), [(False, phrases.NO_QUOTE_FITS), (True, phrases.DISTRESS)])
async def test_offers_nothing_glib(chat, room, engine, distress, notice):
    engine.fits, engine.distress = False, distress
    assert await room.command("quote", "my dog died") == notice
    assert not room.last.buttons
    assert await chat.inline_quotes(ADA, "my dog died") == []


async def test_inline_queries_survive_empty_text_and_failures(chat, engine):
    assert await chat.inline_quotes(ADA, " ") == []
    engine.failure = RuntimeError()
    assert await chat.inline_quotes(ADA, "patience") == []


async def test_inline_queries_are_limited(chat, engine):
    answers = [await chat.inline_quotes(ADA, "patience") for _ in range(PERSON_PER_MINUTE + 1)]
    assert (answers[-2], answers[-1]) == (engine.bank, [])


async def test_buttons_survive_a_restart_and_send_once(settings, database, engine, room):
    listed, data = await offer(room)
    async with open_chat(settings, database, engine) as room.chat:
        await asyncio.gather(room.press(listed, data[1]), room.press(listed, data[1]))
    assert room.texts == [phrases.QUOTE_SENT, "“Saying number 2.” — Author 2", phrases.OFFER_EXPIRED]
    assert [(post.private, post.buttons) for post in room.posts.values()] == [(True, ()), (False, ()), (True, ())]


async def test_more_stays_on_the_same_moment_until_nothing_is_left(room, engine):
    await room.say("I burnt the toast.")
    await room.command("quote")
    listed, more = room.last_id, room.last.buttons[-1].data
    await room.say("Something else entirely.")
    pages = []
    for _ in range(4):
        await room.press(listed, more)
        pages.append(numbers(room.texts[0]))
    assert pages == [[4, 5, 6], [7, 8, 9], [10], [10]]
    assert (read(engine), room.texts[1]) == (["I burnt the toast."], phrases.NO_MORE_QUOTES)
    await room.press(listed, room.posts[listed].buttons[0].data)
    assert numbers(room.texts[-1]) == [10]


async def test_buttons_obey_only_their_owner_in_their_conversation(chat, room):
    listed, data = await offer(room)
    await room.press(listed, data[0], author=BOB)
    assert (room.texts[1], room.last.private) == (phrases.NOT_YOURS, True)
    elsewhere = Room(chat, place("2", "20"))
    await elsewhere.press(listed, data[0])
    prefix = data[0].partition(":")[0]
    for forged in ("", ":", "\ud83d", f"{prefix}:9", f"{prefix}:-1", f"{prefix}:q9"):
        await room.press(listed, forged)
    assert set(room.texts[2:] + elsewhere.texts) == {phrases.OFFER_EXPIRED}
    assert room.posts[listed].buttons


async def test_no_repeats_in_a_conversation(chat, room):
    listed, data = await offer(room)
    await room.press(listed, data[0])
    assert numbers(await room.command("quote", "patience", author=BOB)) == [4, 5, 6]
    assert numbers(await Room(chat, place("1", "11")).command("quote", "patience")) == [1, 2, 3]


async def test_a_sent_quote_stays_used_after_its_offer_is_gone(chat, room):
    target = await room.say("I burnt the toast.")
    await room.command("quote", target=target)
    await room.press(room.last_id, room.last.buttons[0].data)
    await chat.erase(HALL, [target.id])
    assert numbers(await room.command("quote", "toast")) == [2, 3, 4]


async def test_the_text_is_the_banks_word_for_word(room, engine):
    engine.bank = [Quote("x", "A `tick` and *stars* @everyone")]
    listed, data = await offer(room)
    await room.press(listed, data[0])
    assert room.texts[-1] == "“A `tick` and *stars* @everyone”"
    assert {span.style for span in room.last.spans} == {"plain"}


async def test_a_quote_that_cannot_be_sent_is_explained(room, engine):
    class Muted(Room):
        async def send(self, post):
            if not post.private:
                raise Undeliverable("no permission")
            return await super().send(post)

    listed, data = await offer(muted := Muted(room.chat))
    await muted.press(listed, data[0])
    engine.bank.clear()
    await muted.press(listed, data[0])
    assert muted.texts[1:] == [phrases.QUOTE_REFUSED, phrases.QUOTE_GONE]


@pytest.mark.parametrize(("text", "drawn"), [("Ça ira.", True), ("塞翁失马", False)])
async def test_a_card_is_a_picture_with_its_text_or_else_the_text_alone(room, engine, text, drawn):
    engine.bank = [Quote("x", text)]
    listed, data = await offer(room)
    await room.press(listed, data[1])
    assert room.texts == [phrases.QUOTE_SENT if drawn else phrases.SENT_WITHOUT_CARD, f"“{text}”"]
    assert bool(room.last.image) == drawn
