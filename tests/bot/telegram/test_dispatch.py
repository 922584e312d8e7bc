import asyncio
from dataclasses import replace

import pytest

from bot.chat import phrases, tables
from bot.chat.chat import open_chat
from engine.quotes.quote import Quote
from tests.bot.chat.room import until_rows
from tests.standins.telegram_chats import ALICE, ANONYMOUS, BOB, STRANGER
from tests.standins.telegram_rules import pings

NOTES = ("notes.md", b"# Notes\n\nThe hall opens at nine on weekdays.\n")
OTHER_BOT = {"id": 99, "is_bot": True, "first_name": "Other"}


def heard(engine):
    return [turn.text for turn in engine.asked[-1].turns]


async def test_a_direct_message_gets_a_cited_answer(bot, telegram, engine):
    room = telegram.direct()
    room.say("When does the hall open?")
    reply = await room.wait_for_reply()
    assert reply.text.startswith("It opens at nine.")
    assert reply.styled("text_link") == ["Handbook › Hours"]
    assert not reply.previews
    assert engine.asked[0].scope.space == f"telegram:{ALICE['id']}"


async def test_a_group_is_followed_but_answered_only_on_mentions_and_replies(bot, telegram, engine):
    room = telegram.group()
    room.say("Ask @quoth_test_bot2 or write to me@quoth_test_bot", by=BOB)
    question = room.say("😀 @Quoth_Test_Bot, when does it open?")
    reply = await room.wait_for_reply()
    assert reply.reply_to == question["message_id"]
    assert [(turn.author, turn.text) for turn in engine.asked[0].turns] == [
        ("Bob", "Ask @quoth_test_bot2 or write to me@quoth_test_bot"),
        ("Alice", "😀 when does it open?"),
    ]
    room.say("And on Sundays?", reply_to=reply, by=BOB)
    await room.wait_for_reply()
    assert len(engine.asked) == 2
    assert engine.asked[1].scope == engine.asked[0].scope, "a reply's thread id is no topic"


async def test_each_topic_is_a_conversation(bot, telegram, engine):
    room = telegram.group()
    films, books = room.open_topic("Films"), room.open_topic("Books", by=telegram.bot)
    room.say("The code is 7391", topic=books)
    room.say("@quoth_test_bot what is the code?", topic=films)
    assert (await room.wait_for_reply()).topic == films
    assert heard(engine) == ["what is the code?"]
    room.say("/quote", topic=books)
    offer = await room.wait_for_reply()
    await room.press(offer, "Send 1")
    assert (await room.wait_for_reply("Saying number 1.")).topic == books
    assert len(engine.asked) == 1


async def test_only_our_commands_are_obeyed(bot, telegram, engine):
    room = telegram.group()
    room.say("/help@other_bot")
    room.say("/weather")
    room.say("/help", by=OTHER_BOT)
    room.say("@quoth_test_bot hello", by=OTHER_BOT)
    room.say("/reset", forward_origin={"type": "hidden_user", "date": 1, "sender_user_name": "Eve"})
    room.say("/reset", entities=[{"type": "code", "offset": 0, "length": 6}])
    room.say("/ASK@Quoth_Test_Bot\nWhen does it open?")
    await room.wait_for_reply("nine")
    assert len(room.posts) == 1
    assert heard(engine)[-1] == "When does it open?"


@pytest.mark.parametrize(
    ("text", "answer"), [("/start", "/ask"), ("/weather", "know that command"), (None, "I've read")]
)
async def test_a_direct_message_is_never_met_with_silence(bot, telegram, text, answer):
    room = telegram.direct()
    room.say(text, document=None if text else NOTES)
    assert answer in (await room.wait_for_reply()).text


async def test_an_edit_updates_the_turn_and_is_not_answered(bot, telegram, engine):
    room = telegram.direct()
    first, second = room.say("2+2"), room.say("/ask 3+3")
    await telegram.until(lambda: len(room.posts) == 2)
    room.edit(first, "2+3")
    room.edit(second, "/ask 3+4")
    room.say("Sure?")
    await telegram.until(lambda: len(room.posts) == 3)
    assert [turn.text for turn in engine.asked[-1].turns if turn.speaker == "user"] == ["2+3", "3+4", "Sure?"]
    assert len(engine.asked) == 3


async def test_a_message_delivered_twice_is_answered_once(bot, telegram, engine):
    room = telegram.direct()
    telegram.push("message", room.say("Hello"))
    room.say("/help")
    await room.wait_for_reply("/ask")
    assert len(engine.asked) == 1


async def test_a_slow_reply_holds_up_no_other_chat_and_order_is_kept(bot, telegram, engine):
    release = asyncio.Event()
    engine.script([release, "One."], "Bob's.", "Two.")
    slow, other = telegram.direct(), telegram.direct(BOB)
    slow.say("First")
    slow.say("Second")
    await telegram.until(lambda: telegram.called("sendChatAction", slow.id))
    other.say("Hello")
    await other.wait_for_reply("Bob's.")
    release.set()
    await slow.wait_for_reply("Two.")
    assert [post.text for post in slow.posts] == ["One.", "Two."]


@pytest.mark.parametrize("as_reply", [False, True])
async def test_learn_takes_a_captioned_or_replied_to_document(bot, telegram, engine, as_reply):
    room = telegram.group()
    if as_reply:
        room.say("/learn", reply_to=room.say(document=NOTES, by=BOB))
    else:
        room.say("/learn@quoth_test_bot", document=NOTES)
    await room.wait_for_reply("Learned notes.md")
    assert await engine.library.counts() == {f"telegram:{room.id}": 1}


@pytest.mark.parametrize(
    ("sender", "answer"),
    [
        ({"by": BOB}, phrases.MODERATORS_ONLY),
        ({"by": ANONYMOUS}, "Learned"),
        ({"by": ANONYMOUS, "sender_chat": {"id": -1009, "type": "channel", "title": "News"}}, phrases.MODERATORS_ONLY),
    ],
)
async def test_admins_moderate_even_anonymously(bot, telegram, sender, answer):
    room = telegram.group()
    room.say("/learn", document=NOTES, **sender)
    assert answer in (await room.wait_for_reply()).text


@pytest.mark.parametrize("name", ["big.txt", None], ids=["size given", "size not given"])
async def test_a_25_mb_document_is_told_the_limit(bot, telegram, name):
    room = telegram.direct()
    room.say("/learn", document=(name, bytes(25 * 2**20)))
    assert "20 MB" in (await room.wait_for_reply()).text
    room.say("When does it open?")
    await room.wait_for_reply("nine")


async def test_quote_as_a_reply_is_for_that_message(bot, telegram, engine):
    room = telegram.group()
    target = room.say("I missed the train again", by=BOB)
    room.say("Lunch?")
    room.say("/quote", reply_to=target)
    await room.wait_for_reply("Saying number 1.")
    assert [turn.text for turn in engine.asked_quotes[0].turns] == ["I missed the train again"]


async def test_buttons_obey_their_owner_and_survive_a_restart(running, chat, telegram, database):
    room = telegram.group()
    async with running(chat):
        room.say("/quote patience")
        offer = await room.wait_for_reply()
        await until_rows(database, tables.inbox, 0)
    async with running(chat):
        assert await room.press(offer, "Send 1", by=BOB) == phrases.NOT_YOURS
        assert await room.press(offer, data="forged:0") == phrases.OFFER_EXPIRED
        assert await room.press(offer, "More") == ""
        assert await room.press(offer, "Send 2") == ""
    assert [post.text for post in room.posts] == [phrases.QUOTE_SENT, "“Saying number 5.” — Author 5"]
    assert offer.buttons == {}


async def test_an_anonymous_admin_can_press_their_own_buttons(bot, telegram):
    room = telegram.group()
    room.members[ALICE["id"]]["is_anonymous"] = True
    room.say("/quote patience", by=ANONYMOUS)
    offer = await room.wait_for_reply()
    assert await room.press(offer, "Send 1", by=BOB) == phrases.NOT_YOURS
    await room.press(offer, "Send 1", by=ALICE)
    assert offer.text == phrases.QUOTE_SENT


async def test_a_press_is_answered_even_without_its_message(bot, telegram):
    room = telegram.direct()
    room.say("/quote patience")
    offer = await room.wait_for_reply()
    room.delete(offer)
    assert await room.press(offer, "More") == ""
    query = {"from": ALICE, "inline_message_id": "1", "chat_instance": "1", "data": "x"}
    assert "text" not in await telegram.query("callback_query", query, 10)


async def test_inline_results_are_personal_and_ping_nobody(bot, telegram, engine):
    engine.bank = [Quote("a", "Ask @alice.", "Bob", meaning="She knows."), Quote("b", "Long. " * 1000)]
    answer = await telegram.inline("advice")
    (result,) = answer["results"]
    content = result["input_message_content"]
    assert answer["is_personal"]
    assert (content["message_text"], result["description"]) == ("“Ask @alice.” — Bob", "Bob · She knows.")
    assert pings(content["message_text"], content["entities"]) == []
    assert (await telegram.inline(""))["results"] == []


@pytest.fixture
async def code(settings, database, engine, running):
    """The admission code of a running bot whose access is by invitation."""
    async with open_chat(replace(settings, open_access=False), database, engine) as chat, running(chat):
        yield await chat.invitation()


async def test_a_start_link_admits_a_group_and_its_members(code, telegram, engine):
    group, member, stranger = telegram.group(), telegram.direct(BOB), telegram.direct(STRANGER)
    group.say(f"/start@quoth_test_bot {code}")
    await group.wait_for_reply("admitted here now")
    member.say("When does it open?")
    stranger.say("When does it open?")
    await member.wait_for_reply("nine")
    await stranger.wait_for_reply("haven't been admitted")
    await telegram.inline("patience", by=STRANGER)
    assert engine.asked_quotes[0].scope is None
    stranger.say(f"/start {code}")
    await stranger.wait_for_reply("admitted here now")


async def test_a_supergroup_keeps_admission_documents_and_history(code, telegram, engine):
    old = telegram.group(kind="group")
    old.say(f"/admit {code}")
    old.say("The code is 7391")
    old.say("/learn", document=NOTES)
    await old.wait_for_reply("Learned")
    new = telegram.upgrade(old)
    new.say("@quoth_test_bot what is the code?")
    await new.wait_for_reply("nine")
    assert heard(engine) == ["The code is 7391", "what is the code?"]
    assert await engine.library.counts() == {f"telegram:{new.id}": 1}


async def test_a_reply_follows_a_group_that_moves_under_it(bot, telegram, engine):
    old = telegram.group(kind="group")
    old.say("@quoth_test_bot when does it open?")
    new = telegram.upgrade(old, announce=False)
    await new.wait_for_reply("nine", quiet=0.3)
    new.say("@quoth_test_bot sure?")
    await new.wait_for_reply()
    assert heard(engine) == ["when does it open?", "It opens at nine.", "sure?"]


async def test_a_reply_saves_a_message_and_the_export_is_a_document(bot, telegram):
    room = telegram.group()
    room.say("/addquote", reply_to=room.say("Ship it", by=BOB))
    await room.wait_for_reply("“Ship it” — Bob")
    room.say("/exportquotes")
    assert b"Ship it" in (await room.wait_for_reply(phrases.EXPORTED)).document


async def test_a_long_page_of_more_quotes_keeps_its_tail_and_its_buttons(bot, telegram, engine):
    engine.bank[3:6] = [Quote(f"long{n}", f"{'Long. ' * 500}End {n}.") for n in range(3)]
    room = telegram.direct()
    room.say("/quote patience")
    assert await room.press(await room.wait_for_reply(), "More") == ""
    assert [f"End {n}." in post.text for n, post in enumerate(room.posts)] == [True] * 3
    await room.press(room.posts[-1], "Send 3")
    assert room.posts[-1].text.endswith("End 2.”")
