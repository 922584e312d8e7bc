"""Asks each platform about the bot. It opens no gateway and takes no update, so a running bot loses nothing."""

import asyncio
from collections.abc import AsyncIterator

import discord
from telegram.error import TelegramError

from bot.cli.doctor_finding import Finding
from bot.discord.login import PERMISSIONS, configure_library, invite_link, list_servers, log_in
from bot.discord.outlets import FAULTS
from bot.discord.shards import parse_shards
from bot.telegram import notices
from bot.telegram.api import Api
from bot.telegram.client import logged_in
from bot.telegram.webhook import webhook_url
from engine.errors import QuothError
from engine.settings import Settings

PATIENCE = 20.0

_NO_TOKEN = "No token is set, so `quoth` opens the terminal chat. Put DISCORD_TOKEN or TELEGRAM_TOKEN in .env."
_NO_INTENT = (
    "The Message Content Intent is off, so the bot sees only mentions, direct messages and commands. Open your "
    "application at https://discord.com/developers/applications, choose Bot, switch it on, and restart Quoth."
)
_PRIVACY_MODE = (
    "Privacy mode is on, so in groups the bot sees only commands and replies. Make it an admin of each group, or send "
    "/setprivacy to @BotFather, choose Disable, then remove the bot from each group and add it again."
)


async def check_platforms(settings: Settings) -> list[Finding]:
    checks = []
    if settings.discord_token:
        checks.append(_gathered("Discord", _discord(settings)))
    if settings.telegram_token:
        checks.append(_gathered("Telegram", _telegram(settings)))
    findings = [finding for found in await asyncio.gather(*checks) for finding in found]
    return findings or [Finding("warning", "Tokens", _NO_TOKEN)]


async def _gathered(platform: str, check: AsyncIterator[Finding]) -> list[Finding]:
    findings = []
    try:
        async with asyncio.timeout(PATIENCE):
            async for finding in check:
                findings.append(finding)
    except QuothError as error:
        findings.append(Finding("fault", platform, str(error)))
    except TimeoutError:
        fix = f"Check the network, and QUOTH_{platform.upper()}_API_URL if you have set it."
        findings.append(Finding("fault", platform, f"No answer came in {PATIENCE:.0f} seconds. {fix}"))
    return findings


async def _discord(settings: Settings) -> AsyncIterator[Finding]:
    parse_shards(settings.discord_shards)
    configure_library(settings)
    async with discord.Client(intents=discord.Intents(guilds=True)) as client:
        await log_in(client, settings.discord_token or "")
        assert client.application
        yield Finding("ok", "Discord", f"The token is that of {client.user}.")
        flags = client.application.flags
        if flags.gateway_message_content or flags.gateway_message_content_limited:
            yield Finding("ok", "Discord", "The Message Content Intent is on.")
        else:
            yield Finding("warning", "Discord", _NO_INTENT)
        for finding in await _permissions(client, client.application.id):
            yield finding


async def _permissions(client: discord.Client, application: int) -> list[Finding]:
    """Those of the bot's roles. A channel may override them."""
    link = invite_link(application)
    try:
        servers = await list_servers(client)
    except FAULTS:
        return [Finding("warning", "Discord", "I could not list the servers to check permissions. Try again later.")]
    if not servers:
        return [Finding("warning", "Discord", f"The bot is in no server. Add it to one: {link}")]
    findings = []
    for server in servers:
        held = discord.Permissions(int(server.get("permissions", 0)))
        if not held.administrator and (lacking := [_label(name) for name, on in PERMISSIONS & ~held if on]):
            fix = f"Give them to its role, or add it again: {link}"
            findings.append(Finding("warning", "Discord", f"In {server['name']} it lacks {', '.join(lacking)}. {fix}"))
    return findings or [Finding("ok", "Discord", f"Its roles have the permissions in every server ({len(servers):,}).")]


def _label(permission: str) -> str:
    """As Discord's settings name it."""
    return "View Channels" if permission == "read_messages" else permission.replace("_", " ").title()


async def _telegram(settings: Settings) -> AsyncIterator[Finding]:
    async with logged_in(settings) as api:
        yield Finding("ok", "Telegram", f"The token is that of @{api.username}.")
        if api.bot.can_read_all_group_messages:
            yield Finding("ok", "Telegram", "Privacy mode is off.")
        elif api.bot.can_read_all_group_messages is False:
            yield Finding("warning", "Telegram", _PRIVACY_MODE)
        yield await _webhook(api, webhook_url(settings))


async def _webhook(api: Api, wanted: str | None) -> Finding:
    try:
        state = await api.webhook_state()
    except TelegramError:
        return Finding("warning", "Telegram", "I could not ask about the bot's webhook. Try again later.")
    if state.url and state.url != wanted:
        text = f"The bot has another webhook, and Quoth will {'replace' if wanted else 'remove'} it when it starts."
        return Finding("warning", "Telegram", f"{text} If a program still uses it, give Quoth a token of its own.")
    if not wanted:
        return Finding("ok", "Telegram", "Messages are fetched by polling.")
    if state.fault:
        return Finding("warning", "Telegram", notices.webhook_failing(state.fault))
    return Finding("ok", "Telegram", "The webhook is set." if state.url else "The next start sets the webhook.")
