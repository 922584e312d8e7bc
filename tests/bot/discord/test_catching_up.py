import asyncio
import time

import discord as library
import pytest

from bot.chat import outages, phrases, tables
from bot.chat.history import History
from bot.discord import bookmark, catching_up, outlets
from bot.discord.shards import Shard
from tests.bot.chat.room import rows, until, until_rows
from tests.standins.discord_bot import online
from tests.standins.discord_world import MEMBER, MODERATOR, User


def id_at(seconds_ago):
    return str(int((time.time() - seconds_ago) * 1000) - library.utils.DISCORD_EPOCH << 22)


def questions(engine):
    return [request.turns[-1].text for request in engine.asked]


def fetches(discord):
    return [call.path for call in discord.rest.calls if call.method == "GET" and call.path.endswith("/messages")]


@pytest.fixture
def started(offline, chat, settings):
    return lambda: online(offline, chat, settings)


async def test_what_was_missed_is_answered_once_in_order_and_with_its_context(offline, started, engine, database):
    direct, quiet = offline.open_direct(), await offline.add_channel("quiet")
    await offline.ask("Before the first start?", channel=quiet, id=id_at(5))
    async with started():
        await offline.wait_for_reply(await offline.ask("First?"))
        await offline.wait_for_reply(await offline.say("Hello", channel=direct))
        await until_rows(database, tables.inbox, 0)
    await offline.say("The hall, I mean.")
    missed, privately = await offline.ask("Second?"), await offline.say("Still there?", channel=direct)
    await offline.say("Nothing for the bot.", channel=(idle := await offline.add_channel("idle")))
    async with started():
        await offline.wait_for_reply(await offline.ask("Third?"))
        await offline.wait_until(lambda: len(offline.replies(missed)) == 2 and offline.replies(privately))
    assert sorted(questions(engine)) == ["First?", "Hello", "Second?", "Still there?", "Third?"]
    last = next(request for request in engine.asked if request.turns[-1].text == "Third?")
    assert [turn.text for turn in last.turns if turn.speaker == "user"][1:] == [
        "The hall, I mean.",
        "Second?",
        "Third?",
    ]
    assert not any(quiet.id in path for path in fetches(offline))
    assert not any(idle.id in turn.conversation for turn in await rows(database, tables.turns))


async def test_a_message_that_was_received_but_not_committed_is_fetched(offline, started, monkeypatch):
    record, other = History.record, await offline.add_channel("other")

    async def stall(history, message, **options):
        if message.text == "Slow?":
            await asyncio.Event().wait()
        return await record(history, message, **options)

    with monkeypatch.context() as patch:
        patch.setattr(History, "record", stall)
        async with started():
            slow = await offline.ask("Slow?")
            await offline.ask("Much later?", channel=other, id=id_at(-60))
            await offline.wait_until(lambda: other.last_message_id and len(offline.rest.messages) == 3)
    async with started():
        assert await offline.wait_for_reply(slow)


async def test_a_session_that_cannot_be_resumed_is_caught_up_on(discord, monkeypatch):
    async def at_once(*_, **__):
        pass

    monkeypatch.setattr(library.Client, "before_identify_hook", at_once)
    monkeypatch.setattr(outages, "BRIEF_PAUSES", (0,))
    await discord.wait_for_reply(await discord.ask("When?"))
    discord.rest.fail("GET .*/messages$", 503)
    discord.gateway.resumable = False
    await discord.gateway.close(4009)
    assert await discord.wait_for_reply(await discord.ask("Still there?"))


async def test_a_long_outage_brings_a_few_answers_and_one_notice(offline, started, settings, engine, database):
    (settings.home / "discord-0-of-1.json").write_text(f"[{id_at(3 * 86400)}, [], []]")
    await offline.ask("Too old to fetch?", id=id_at(2 * 86400))
    asked = [await offline.ask(f"Number {n}?", id=id_at(3600 - n)) for n in range(8)]
    async with started():
        await offline.wait_for_reply(asked[0], phrases.TOO_LATE)
        await until_rows(database, tables.inbox, 0)
    assert questions(engine) == ["Number 0?", "Number 1?", "Number 2?"] and len(offline.replies(asked[0])) == 4


async def test_roles_count_and_what_was_sent_while_switched_off_stays_unheard(offline, started, engine):
    async def configure(change):
        await offline.wait_for_reply(await offline.slash("settings", change, author=MODERATOR))

    async with started():
        await configure("mode off")
        await offline.ask("While off?", author=MODERATOR)
        await offline.wait_for_reply(await offline.ask("When?", channel=await offline.add_channel("other")))
        await configure("mode mention")
        await configure(f"allow <@&{offline.general.guild.moderator_role}>")
    await offline.ask("Not allowed?", author=MEMBER)
    await offline.ask("Gone?", author=User("leaver"))
    allowed = await offline.ask("Allowed?", author=MODERATOR)
    async with started():
        await offline.wait_for_reply(allowed, "nine")
    assert questions(engine) == ["When?", "Allowed?"]


async def test_fetching_is_bounded_and_a_refusal_holds_nothing_up(offline, started, monkeypatch, caplog):
    monkeypatch.setattr(catching_up, "MAX_CONVERSATIONS", 1)
    async with started():
        await offline.wait_for_reply(await offline.ask("When?"))
    await offline.ask("Earlier?", channel=await offline.add_channel("other"))
    await asyncio.sleep(0.002)
    await offline.ask("Later?")
    offline.rest.calls.clear()
    offline.rest.fail("GET .*/messages$", 403, 50001)
    async with started():
        assert await offline.wait_for_reply(await offline.ask("Now?"))
    assert fetches(offline) == [f"/channels/{offline.general.id}/messages"] and "could not catch up" in caplog.text


@pytest.mark.parametrize("content", [b"", b"\xff", b"{}", b"[1, 2, 3]", b"[null, [], []]"])
def test_a_damaged_bookmark_starts_from_now(tmp_path, content):
    (tmp_path / "discord-0-of-1.json").write_bytes(content)
    mark = bookmark.Bookmark(tmp_path, Shard())
    mark.load()
    assert not mark.is_new(int(id_at(60))) and mark.is_new(int(id_at(-60)))


async def test_a_slash_question_is_committed_before_it_is_acknowledged(discord, monkeypatch):
    record, acknowledged = History.record, []

    async def slowly(*arguments, **options):
        await asyncio.sleep(0.05)
        acknowledged.append(any("callback" in call.path for call in discord.rest.calls))
        return await record(*arguments, **options)

    monkeypatch.setattr(History, "record", slowly)
    monkeypatch.setattr(outlets, "_COMMIT_SECONDS", 60)
    discord.rest.fail("callback", 400, 40060, lands=True)
    asked = await discord.slash("ask", "When?")
    await until(lambda: discord.replies(asked))
    assert acknowledged == [False] and discord.replies(asked) == [asked.original]
