import asyncio

import pytest

from bot.chat import tables
from engine.dialogue import Progress
from tests.bot.chat.room import rows, until_rows
from tests.standins.discord_bot import online
from tests.standins.discord_world import VIEW_CHANNEL


async def until_noted(database):
    async with asyncio.timeout(10):
        while not any(row.sent for row in await rows(database, tables.inbox)):
            await asyncio.sleep(0.01)


@pytest.mark.parametrize("noted", [True, False], ids=["noted", "killed before the send was noted"])
@pytest.mark.parametrize("slash", [False, True])
async def test_a_half_streamed_reply_is_finished_in_place(offline, chat, settings, database, engine, slash, noted):
    engine.script([Progress("It op"), asyncio.Event()], "It opens.", "Here.")
    async with online(offline, chat, settings):
        asked = await (offline.slash("ask", "When?") if slash else offline.ask("When?"))
        await until_noted(database)
        waiting = await offline.ask("Where?")
        await until_rows(database, tables.inbox, 2)
    if not noted:
        async with database.write() as connection:
            await connection.execute(tables.inbox.update().values(sent=[]))
    async with online(offline, chat, settings):
        await until_rows(database, tables.inbox, 0)
    first, second = offline.replies(asked)
    assert first.text == ("When?\n\nIt opens." if slash else "It opens.")
    assert (second.text, second.reply_to) == ("Here.", waiting)


async def test_an_interrupted_private_command_is_told_so_in_private(offline, chat, settings, database, engine):
    engine.delay = 60
    offline.general.bot_lacks = VIEW_CHANNEL
    async with online(offline, chat, settings):
        command = await offline.slash("quote", "patience")
        await offline.wait_until(lambda: engine.asked_quotes)
    async with online(offline, chat, settings):
        assert (await offline.wait_for_reply(command, "finish /quote")).ephemeral
