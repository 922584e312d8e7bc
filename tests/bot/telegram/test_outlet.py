import asyncio

import pytest
from aiohttp import web

from bot.chat import phrases
from bot.chat.outlet import Button, Post, Span, Undeliverable
from bot.telegram.api import Api
from bot.telegram.outlet import PressOutlet, TelegramOutlet
from bot.telegram.rendering import WORD_JOINER
from engine.dialogue import Progress
from tests.standins.telegram import DROP
from tests.standins.telegram_chats import ALICE, BOB
from tests.standins.telegram_rules import Refusal, flood

pytestmark = pytest.mark.filterwarnings("ignore:.*`retry_after` will be")

PNG = b"\x89PNG\r\n\x1a\n"
HELLO = Post((Span("Hello", "bold"),))


@pytest.fixture
async def api(telegram, clock):
    async with Api(telegram.token, telegram.url, clock.sleep) as api:
        yield api


@pytest.fixture
def room(telegram):
    return telegram.direct()


@pytest.fixture
def outlet(api, room):
    return TelegramOutlet(api, room.id)


async def test_markup_in_a_stream_arrives_intact(bot, room, engine, quick_edits):
    resume = asyncio.Event()
    engine.script([Progress("set parse_mode first **bo"), resume, "set parse_mode first **bold** <b> `a_b`"])
    room.say("How?")
    reply = await room.wait_for_reply()
    resume.set()
    await room.wait_for_edit(reply, "a_b")
    assert reply.versions == ["set parse_mode first **bo", "set parse_mode first **bold** <b> a_b"]
    assert reply.styled("code") == ["a_b"]


async def test_a_long_reply_arrives_whole_and_pings_nobody(bot, room, engine):
    text = "😀 Ask @alice to /forget. " * 250 + "The end."
    engine.script(text)
    room.say("Who?")
    await room.wait_for_reply("The end.")
    assert "".join(post.text for post in room.posts) == text
    assert [ping for post in room.posts for ping in post.pings] == []


async def test_a_blank_reply_becomes_a_notice(bot, room, engine):
    engine.script("\n\n")
    room.say("Well?")
    assert (await room.wait_for_reply()).text == phrases.NO_REPLY


async def test_a_429_holds_that_chat_alone_and_the_answer_arrives_once(bot, telegram, room, engine, clock, quick_edits):
    steps = [asyncio.Event() for _ in range(4)]
    texts = ["One.", "One. Two.", "One. Two. Three.", "One. Two. Three. Four."]
    whole = f"{texts[-1]} The end."
    engine.script([*(part for text, step in zip(texts, steps, strict=True) for part in (Progress(text), step)), whole])
    telegram.fail("editMessageText", None, None, flood(27))
    clock.running.clear()
    room.say("Count")
    reply = await room.wait_for_reply()
    for edits, step in enumerate(steps[:3], 1):
        step.set()
        await telegram.until(lambda edits=edits: len(telegram.called("editMessageText")) == edits)
    steps[3].set()
    other = telegram.direct(BOB)
    other.say("Hello")
    await other.wait_for_reply()
    room.say("/weather")
    other.say("Hello again")
    await other.wait_for_reply()
    assert (reply.text, len(room.posts), clock.waits) == (texts[2], 1, [27])
    clock.running.set()
    await room.wait_for_edit(reply, "The end.")
    await room.wait_for_reply("know that command")
    assert telegram.flood.early_calls == []
    assert [version for post in room.posts for version in post.versions].count(whole) == 1


async def test_a_busy_group_loses_no_post(api, telegram, clock):
    group = telegram.group()
    outlet = TelegramOutlet(api, group.id)
    for number in range(22):
        await outlet.send(Post((Span(str(number)),)))
    assert [post.text for post in group.posts] == [str(number) for number in range(22)]
    assert len(clock.waits) == 1
    assert 60 / outlet.edit_interval < 20


async def test_rejected_formatting_falls_back_to_plain_text(outlet, room):
    spans = (Span("Ask @alice or see "), Span("the wiki", link="http://wiki/page"))
    await outlet.edit(await outlet.send(Post(spans)), Post((*spans, Span("."))))
    (post,) = room.posts
    assert post.text.replace(WORD_JOINER, "") == "Ask @alice or see the wiki."
    assert post.entities == post.pings == []


async def test_an_unchanged_edit_is_a_success(outlet, room):
    await outlet.edit(await outlet.send(HELLO), HELLO)
    assert room.posts[0].styled("bold") == ["Hello"]


async def test_a_deleted_question_is_still_answered(api, telegram):
    group = telegram.group()
    question = group.say("Hello?")
    group.delete(question)
    await TelegramOutlet(api, group.id, reply_to=question["message_id"]).send(HELLO)
    assert group.posts[0].reply_to is None


async def test_lasting_refusals_are_undeliverable_and_not_repeated(outlet, room, clock):
    with pytest.raises(Undeliverable, match="not found"):
        await outlet.edit("404", HELLO)
    room.refusal = Refusal(403, "bot was blocked by the user")
    with pytest.raises(Undeliverable, match="blocked"):
        await outlet.send(HELLO)
    assert clock.waits == []


async def test_a_post_that_no_request_is_owed_outlasts_only_brief_faults(outlet, room, telegram):
    telegram.fail("sendMessage", DROP, Refusal(502, "Bad Gateway"))
    await outlet.send(HELLO)
    telegram.fail("sendMessage", *(web.Response(status=503, text=f"No /bot{telegram.token}") for _ in range(4)))
    with pytest.raises(Undeliverable) as raised:
        await outlet.send(HELLO)
    assert len(room.posts) == 1
    assert telegram.token not in str(raised.value)


async def test_an_image_is_a_photo_with_its_caption_and_buttons(outlet, room):
    await outlet.send(Post((Span("By @alice"),), (Button("More", "more"),), PNG))
    (post,) = room.posts
    assert (post.photo, post.text, post.buttons, post.pings) == (PNG, "By @alice", {"More": "more"}, [])


async def test_text_too_long_for_a_caption_follows_the_photo(outlet, room):
    await outlet.send(Post((Span("a" * 1025),), image=PNG))
    assert [(post.photo, post.text) for post in room.posts] == [(PNG, ""), (None, "a" * 1025)]


async def test_an_edit_can_add_an_image(outlet, room):
    await outlet.edit(await outlet.send(HELLO), Post((Span("Card"),), image=PNG))
    assert (room.posts[0].photo, room.posts[0].text) == (PNG, "Card")


async def test_a_long_toast_is_cut_to_the_limit_and_stays_out_of_the_chat(api, telegram, room):
    pressed = asyncio.create_task(telegram.query("callback_query", {"from": ALICE}, 10))
    (update,) = await api.poll(0, [])
    outlet = PressOutlet(api, room.id, None, update["callback_query"]["id"])
    await outlet.send(Post((Span("a" * 300),), private=True))
    await outlet.answer()
    assert (await pressed)["text"] == "a" * 199 + "…"
    assert (len(telegram.called("answerCallbackQuery")), room.posts) == (1, [])
