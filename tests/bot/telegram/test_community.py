from bot.chat import phrases, tables
from tests.bot.chat.room import rows, until_rows
from tests.scripted import UNKNOWN
from tests.standins.telegram_chats import BOB

PLAN = ("plan.md", b"# Regatta\n\nWe launch at dawn.")


async def answer_to(room, text, **options):
    room.say(text, **options)
    return (await room.wait_for_reply()).text


async def test_members_cannot_run_moderators_commands(bot, telegram, database, engine):
    room = telegram.group()
    for command in ("/learn", "/documents remove 1", "/settings mode off", "/gaps"):
        assert await answer_to(room, command, by=BOB, document=PLAN) == phrases.MODERATORS_ONLY
    assert not (await engine.library.sources() or await rows(database, tables.rules))


async def test_nothing_crosses_a_space(bot, telegram, engine):
    home = telegram.group()
    await answer_to(home, "/learn", reply_to=home.say("The tulip remark."))
    await answer_to(home, "/addquote The tulip saying")
    engine.script(UNKNOWN)
    await answer_to(home, "/ask tulip?")
    for room in (home, telegram.group("Another"), telegram.direct()):
        await answer_to(room, "/ask What?")
        seen = [await engine.visible(), str(engine.asked[-1].turns)]
        seen += [await answer_to(room, command) for command in ("/documents", "/gaps", "/findquote")]
        assert ["tulip" in text for text in seen] == [room is home] * 5


async def test_a_shared_file_stays_in_its_topic(bot, telegram, engine):
    room = telegram.group()
    topic = room.open_topic("Racing")
    assert "“Regatta”" in await answer_to(room, "@quoth_test_bot", document=PLAN, topic=topic, by=BOB)
    for where, expected in [(topic, "We launch at dawn."), (None, ""), (room.open_topic("Other"), "")]:
        await answer_to(room, "/ask When?", topic=where)
        assert await engine.visible() == expected


async def test_settings_shares_and_gaps_follow_a_group_that_is_upgraded(bot, telegram, engine):
    old = telegram.group(kind="group")
    await answer_to(old, "@quoth_test_bot", document=PLAN)
    assert await answer_to(old, "/settings mode thread") == phrases.MODE_NEEDS_SERVER
    await answer_to(old, "/settings mode confident")
    engine.script(UNKNOWN)
    await answer_to(old, "/ask Dogs?")
    await answer_to(old, "/settings block", reply_to=old.say("Spam", by=BOB))
    new = telegram.upgrade(old)
    assert await answer_to(new, "/ask When?", by=BOB) == phrases.BLOCKED
    assert "nine" in await answer_to(new, "When do we launch?")
    assert await engine.visible() == "We launch at dawn."
    assert "Dogs?" in await answer_to(new, "/gaps")


async def test_a_thumbs_down_gets_a_toast_and_becomes_a_gap(bot, telegram, database):
    room = telegram.group()
    await answer_to(room, "/ask Fees?")
    await until_rows(database, tables.answers, 1)
    assert await room.press(room.posts[-1], "👎", by=BOB) == phrases.VOTED_DOWN
    assert "“Fees?”" in await answer_to(room, "/gaps")


async def test_an_export_is_sent_only_in_private(bot, telegram):
    group, direct = telegram.group(), telegram.direct()
    group.say("My words.")
    assert "private chat" in await answer_to(group, "/privacy export") and not group.posts[-1].document
    assert await answer_to(direct, "/privacy export") == phrases.OWN_DATA
    assert b"My words." in direct.posts[-1].document


async def test_removal_starts_the_grace_period_and_a_return_ends_it(bot, telegram, database):
    room = telegram.group()
    await answer_to(room, "/help")
    room.remove_bot()
    await until_rows(database, tables.departures, 1)
    room.add_bot()
    await until_rows(database, tables.departures, 0)


async def test_a_command_can_point_at_a_message_without_text(bot, telegram):
    room = telegram.group()
    photo = room.say(by=BOB, photo=[{"file_id": "1", "file_unique_id": "1", "width": 1, "height": 1}])
    for command in ("/learn", "/quote"):
        assert await answer_to(room, command, reply_to=photo) == phrases.QUOTE_NEEDS_TEXT
    assert "no text" in await answer_to(room, "/addquote", reply_to=photo)
    assert "nine" in await answer_to(room, "/ask When?", reply_to=photo)
    assert "Blocked: Bob" in await answer_to(room, "/settings block", reply_to=photo)
