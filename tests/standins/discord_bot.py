"""The bot, run in the test's own process against the stand-in Discord."""

import asyncio
from contextlib import asynccontextmanager, suppress
from dataclasses import replace

from bot.discord.client import serve


def pointed_at(discord, settings):
    environment = discord.environment
    return replace(
        settings,
        discord_token=environment["DISCORD_TOKEN"],
        discord_api_url=environment["QUOTH_DISCORD_API_URL"],
        discord_gateway_url=environment["QUOTH_DISCORD_GATEWAY_URL"],
    )


@asynccontextmanager
async def online(discord, chat, settings):
    serving = asyncio.create_task(serve(chat, pointed_at(discord, settings)))
    try:
        await discord.wait_until(lambda: discord.gateway.online or serving.done())
        yield
    finally:
        serving.cancel()
        with suppress(asyncio.CancelledError):
            await serving
    await discord.wait_until(lambda: not discord.gateway.online)
