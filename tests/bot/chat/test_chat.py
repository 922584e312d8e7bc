import asyncio
import itertools
from dataclasses import replace

import pytest

from bot.chat import phrases
from bot.chat.outlet import Span, Undeliverable
from engine.dialogue import Citation, Progress, Reply, Scope
from engine.errors import QuothError
from tests.bot.chat.room import BOB, Room, message, place, until
from tests.scripted import ANSWER, CITATION


def said(engine):
    return [turn.text for turn in engine.asked[-1].turns]


async def test_answers_only_when_addressed_but_follows_everyone(room, engine):
    first = await room.say("We meet in the hall.", author=BOB, time=5.0)
    assert not room.posts
    await room.ask("When does it open?", reply_to=first.id)
    heard, question = engine.asked[0].turns
    assert (heard.author, heard.time, question.author, question.reply_to) == ("Bob", 5.0, "Ada", 0)
    assert room.texts == ["It opens at nine.\n\nSource: Handbook › Hours"]
    assert room.last.spans[-1].link == CITATION.link
    assert room.typed == 1


async def test_own_turn_is_remembered_with_its_evidence(room, engine):
    await room.command("ask", "When does it open?")
    await room.ask("Really?", reply_to=room.last_id)
    _, own, follow_up = engine.asked[1].turns
    assert (own.speaker, own.text, own.quoted, own.reply_to) == ("bot", ANSWER.text, (CITATION.excerpt,), 0)
    assert follow_up.reply_to == 1


async def test_conversations_do_not_mix_and_a_thread_reads_its_channel(chat, room, engine):
    await room.say("the code is 7391")
    await Room(chat, place("2", "21", parent="discord:20")).ask("What is the code?")
    assert said(engine) == ["What is the code?"]
    assert engine.asked[0].scope == Scope("discord:2", frozenset({"discord:21", "discord:20", "shared:discord:21"}))


@pytest.mark.parametrize("text", ["Hello?", ""])
async def test_a_duplicate_is_taken_once(chat, room, text):
    twice = message(text, addressed=True)
    await asyncio.gather(chat.hear(twice, room), chat.hear(twice, room))
    await room.command("help", id="same")
    await room.command("help", id="same")
    assert len(room.posts) == 2


async def test_replies_keep_their_order_and_other_conversations_go_on(chat, room, engine):
    gate = asyncio.Event()
    engine.script([gate, "one"], "elsewhere", "two", "three")
    waiting = asyncio.gather(room.ask("1?"), room.command("ask", "2?"), room.ask("3?"))
    await until(lambda: engine.asked)
    other = Room(chat, place("1", "11"))
    await other.ask("Here?")
    assert (other.texts, room.texts) == (["elsewhere"], [])
    gate.set()
    await waiting
    assert room.texts == ["one", "2?\n\ntwo", "three"]
    assert [turn.text for turn in engine.asked[2].turns] == ["1?", "one", "2?"]


async def test_streams_the_newest_text_no_faster_than_the_outlet_allows(room, engine):
    room.edit_interval = 0.05
    shown = asyncio.Event()
    burst = [Progress("It " + "o" * n) for n in range(1, 50)]
    engine.script([Progress("\n"), 0.001, Progress("It"), shown, *burst, (finish := asyncio.Event()), ANSWER])
    asking = asyncio.create_task(room.ask("When?"))
    await until(lambda: room.texts == ["It"])
    shown.set()
    await until(lambda: len(room.writes) == 2)
    finish.set()
    await asking
    times, texts = zip(*room.writes, strict=True)
    assert texts == ("It", burst[-1].text, room.texts[0])
    assert all(later - earlier >= 0.045 for earlier, later in itertools.pairwise(times))


async def test_a_long_reply_is_one_turn_in_several_messages(room, engine):
    prose, code = "word " * 380, "x = 1\n" * 99 + "done"
    text = f"{prose}\n```python\n{code}\n```"
    engine.script([Progress(text[:2100]), 0.01, Reply(text, "grounded", (CITATION,))])
    await room.ask("Show me.")
    assert len(room.posts) == 2
    assert room.last.spans[0] == Span(code, "block", language="python")
    await room.ask("Why?", reply_to=room.last_id)
    assert said(engine) == ["Show me.", text, "Why?"]
    assert engine.asked[-1].turns[-1].reply_to == 1


async def test_sources_are_listed_once_and_only_web_links_are_links(room, engine):
    local = Citation("b", "*Rules*", "No dogs.", "file:///srv/rules.md")
    engine.script(Reply("Yes.", "grounded", (CITATION, replace(CITATION, excerpt="Other."), local)))
    await room.ask("Well?")
    assert room.texts == ["Yes.\n\nSources: Handbook › Hours · *Rules*"]
    assert room.last.spans[-1].link is None


@pytest.mark.parametrize(
    ("text", "notice"), [(" \n", phrases.EMPTY_MESSAGE), ("x" * 100_000, phrases.TOO_LONG)], ids=len
)
async def test_empty_and_overlong_messages_get_a_sentence_and_are_not_kept(room, engine, text, notice):
    await room.say(text)
    await room.ask(text)
    await room.command("ask", text)
    assert room.texts == [notice, notice]
    await room.ask("Hello")
    assert said(engine) == ["Hello"]


@pytest.mark.parametrize("item", ["", "\n\n", "```\n```", []])
async def test_an_empty_reply_gets_a_notice_and_no_turn(room, engine, item):
    engine.script(item)
    await room.ask("First")
    assert room.texts == [phrases.NO_REPLY]
    await room.ask("Second")
    assert said(engine) == ["First", "Second"]


async def test_a_failure_is_one_sentence_and_logs_no_text(room, engine, caplog):
    engine.script(QuothError("The model is missing."), [Progress("It"), 0.01, ValueError("my secret")])
    await room.ask("my secret")
    await room.ask("my secret")
    await room.ask("Again")
    assert room.texts[0] == "The model is missing."
    assert room.texts[-2] == phrases.FAILED
    assert room.texts[-1].startswith(ANSWER.text)
    assert "ValueError" in caplog.text and "my secret" not in caplog.text


async def test_a_refused_delivery_stops_the_model(room, engine):
    room.refusal = Undeliverable("blocked")
    engine.script([Progress("It"), asyncio.Event()])
    await room.ask("When?")
    assert engine.cancelled == 1


async def test_cancelling_a_handler_stops_the_model(room, engine):
    engine.script(asyncio.Event())
    asking = asyncio.create_task(room.ask("When?"))
    await until(lambda: engine.asked)
    asking.cancel()
    await asyncio.wait([asking])
    assert asking.cancelled() and engine.cancelled == 1
