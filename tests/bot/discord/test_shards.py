import asyncio
from dataclasses import replace

import discord as library
import pytest

from bot.chat import tables
from bot.chat.chat import open_chat
from bot.discord import client
from bot.discord.shards import Shard, parse_shards
from engine.errors import QuothError
from tests.bot.chat.room import rows, until, until_rows
from tests.standins.discord import Discord
from tests.standins.discord_bot import online, pointed_at
from tests.standins.discord_shards import shard
from tests.standins.discord_world import Guild


@pytest.fixture
async def sharded(monkeypatch):
    """`rooms` holds a channel on each of two shards."""
    monkeypatch.setattr(client, "IDENTIFY_SECONDS", 0)
    begin = library.Client.__init__
    monkeypatch.setattr(library.Client, "__init__", lambda *a, **k: begin(*a, **k, guild_ready_timeout=0.05))
    async with shard(Discord()) as discord:
        discord.rooms = []
        for number in (10, 11):
            await discord.add_bot(guild := Guild(f"Club {number}", id=str(number << 22)))
            discord.rooms.append(await discord.add_channel("general", guild=guild))
        yield discord


def test_the_format():
    assert parse_shards(None) == parse_shards("0/1") == [Shard(0, 1)]
    assert parse_shards("2-3/4") == [Shard(2, 4), Shard(3, 4)]
    for setting in ("4", "auto", "4/4", "0/0", "3-2/4", "0-4/4", "0,1/4", "-1/4", "٠/٤"):
        with pytest.raises(QuothError, match="0-3/8"):
            parse_shards(setting)


async def test_each_process_resumes_only_its_own_shards(sharded, chat, settings, database, engine):
    engine.delay = 60
    async with online(sharded, chat, replace(settings, discord_shards="0-1/2")):
        await sharded.wait_until(lambda: len(sharded.gateway.sessions) == 2)
        asked = [await sharded.ask("When?", channel=room) for room in (*sharded.rooms, sharded.open_direct())]
        await until_rows(database, tables.inbox, 3)
    engine.delay = 0
    for shards, left, replies in [("1/2", 2, [0, 1, 0]), ("0/2", 0, [1, 1, 1])]:
        async with online(sharded, chat, replace(settings, discord_shards=shards)):
            await until_rows(database, tables.inbox, left)
        assert [len(sharded.replies(each)) for each in asked] == replies


async def test_another_shards_server_admits_its_members_and_is_not_taken_for_gone(sharded, settings, database, engine):
    settings, gone = replace(settings, open_access=False), sharded.general.guild
    async with open_chat(settings, database, engine) as chat:
        async with online(sharded, chat, replace(settings, discord_shards="0-1/2")):
            await sharded.wait_until(lambda: len(sharded.gateway.sessions) == 2)
            for room in (sharded.general, sharded.rooms[1]):
                await sharded.wait_for_reply(await sharded.slash("admit", await chat.invitation(), channel=room))
        await sharded.remove_bot(gone)
        async with online(sharded, chat, replace(settings, discord_shards="0/2")):
            await until_rows(database, tables.departures, 1)
            sharded.guilds[gone.id] = replace(gone, members=())
            await sharded.wait_for_reply(await sharded.say("When?", channel=sharded.open_direct()), "nine")
    assert [row.space for row in await rows(database, tables.departures)] == [f"discord:{gone.id}"]


async def test_the_connection_is_reported_and_too_few_shards_are_explained(offline, chat, settings):
    links = []
    serving = asyncio.create_task(client.serve(chat, pointed_at(offline, settings), connected=links.append))
    await until(lambda: links)
    await offline.gateway.close(4000)
    await until(lambda: links == [True, False, True])
    await offline.gateway.close(4011)
    with pytest.raises(QuothError, match="Set QUOTH_DISCORD_SHARDS"):
        await serving
