import logging

import pytest

from bot.discord.outlets import ChannelOutlet
from tests.standins.discord import Discord
from tests.standins.discord_bot import online


@pytest.fixture
async def offline(caplog, monkeypatch):
    """A Discord that the bot has yet to join. Whatever the test, the bot may ping nobody and log no error."""
    monkeypatch.setattr(ChannelOutlet, "edit_interval", 0.01)
    async with Discord() as discord:
        yield discord
    posts = [call.body for call in discord.rest.calls if isinstance(call.body, dict) and "content" in call.body]
    assert all(post["allowed_mentions"] == {"parse": []} for post in posts)
    assert [record for record in caplog.get_records("call") if record.levelno >= logging.ERROR] == []


@pytest.fixture
async def discord(offline, chat, settings):
    async with online(offline, chat, settings):
        yield offline


@pytest.fixture
def prompt(discord, engine):
    """Asks a question, and returns the users' turns that the engine was given before it."""

    async def prompt(**options):
        await discord.wait_for_reply(await discord.ask("What now?", **options))
        return [turn.text for turn in engine.asked[-1].turns[:-1] if turn.speaker == "user"]

    return prompt
