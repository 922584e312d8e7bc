import asyncio

from bot.chat import tables
from bot.chat.history import History
from bot.telegram import client
from engine.dialogue import Progress
from tests.bot.chat.room import rows, until_rows
from tests.standins.telegram_chats import BOB


async def test_a_half_streamed_reply_is_finished_in_place_and_the_next_is_answered(
    running, chat, telegram, database, engine, quick_edits
):
    engine.script([Progress("It op"), asyncio.Event()], "It opens.", "Here.")
    room = telegram.group()
    topic = room.open_topic("Hours")
    async with running(chat), asyncio.timeout(10):
        first, second = (room.say(text, topic=topic) for text in ("@quoth_test_bot when?", "/ask where?"))
        while [len(row.sent) for row in await rows(database, tables.inbox)] != [1, 0]:
            await asyncio.sleep(0.01)
    async with running(chat):
        await until_rows(database, tables.inbox, 0)
    assert [(post.versions, post.topic, post.reply_to) for post in room.posts] == [
        (["It op", "It opens."], topic, first["message_id"]),
        (["Here."], topic, second["message_id"]),
    ]


async def test_an_update_is_confirmed_only_once_committed_and_holds_up_no_other_chat(
    running, chat, telegram, monkeypatch
):
    record = History.record

    async def stall(history, message, **options):
        if message.text == "Slow?":
            await asyncio.Event().wait()
        return await record(history, message, **options)

    slow, other = telegram.direct(), telegram.direct(BOB)
    monkeypatch.setattr(client, "COMMIT_PATIENCE", 0.01)
    with monkeypatch.context() as patch:
        patch.setattr(History, "record", stall)
        async with running(chat):
            slow.say("Slow?")
            await telegram.until(lambda: len(telegram.called("getUpdates")) > 2)
            other.say("Quick?")
            await other.wait_for_reply("nine", quiet=0.1)
    assert {poll["offset"] for poll in telegram.called("getUpdates")} == {0}
    async with running(chat):
        await slow.wait_for_reply("nine", quiet=0.1)
    assert len(slow.posts) == len(other.posts) == 1


async def test_questions_that_wait_while_a_group_becomes_a_supergroup_are_answered(bot, telegram, database, engine):
    engine.script([release := asyncio.Event(), "One."], "Two.", "Three.")
    old = telegram.group(kind="group")
    old.say("/ask First?")
    old.say("/ask Second?")
    await until_rows(database, tables.inbox, 2)
    new = telegram.upgrade(old)
    new.say("/ask Third?")
    await asyncio.sleep(0.3)  # Time for the move, which must not overtake them.
    release.set()
    await new.wait_for_reply("Three.", timeout=3)
    assert [post.text for post in new.posts] == ["One.", "Two.", "Three."]
    assert [turn.text for turn in engine.asked[-1].turns] == ["First?", "Second?", "One.", "Two.", "Third?"]
