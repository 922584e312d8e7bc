"""Logging in to Discord, and the link that adds the bot to a server."""

from typing import Any

import discord
import yarl

from bot.discord.outlets import FAULTS
from engine.errors import QuothError
from engine.settings import Settings

PERMISSIONS = discord.Permissions(
    view_channel=True,
    send_messages=True,
    send_messages_in_threads=True,
    read_message_history=True,
    attach_files=True,
    create_public_threads=True,
)

BAD_TOKEN = (
    "Discord rejected DISCORD_TOKEN. Open your application at https://discord.com/developers/applications, "
    "choose Bot and then Reset Token, and put the new token in .env."
)
_SERVERS_A_PAGE = 200
_NO_API = "I can't reach Discord's API. Check the network, and QUOTH_DISCORD_API_URL if you have set it."


async def log_in(client: discord.Client, token: str) -> None:
    if not (token.isascii() and token.isprintable()):
        raise QuothError(BAD_TOKEN)
    try:
        await client.login(token)
    except discord.LoginFailure:
        raise QuothError(BAD_TOKEN) from None
    except (*FAULTS, TypeError):  # The TypeError is discord.py reading a web page as JSON.
        raise QuothError(_NO_API) from None


async def list_servers(client: discord.Client) -> list[Any]:
    """Those of every shard, as Discord's payloads."""
    servers = list(page := await client.http.get_guilds(_SERVERS_A_PAGE, with_counts=False))
    while len(page) == _SERVERS_A_PAGE:
        page = await client.http.get_guilds(_SERVERS_A_PAGE, after=page[-1]["id"], with_counts=False)
        servers += page
    return servers


def invite_link(application_id: int) -> str:
    return discord.utils.oauth_url(application_id, permissions=PERMISSIONS)


def configure_library(settings: Settings) -> None:
    """discord.py has only these undocumented, process-wide attributes for it, so its version is pinned."""
    discord.VoiceClient.warn_nacl = discord.VoiceClient.warn_dave = False
    if settings.discord_api_url:
        discord.http.Route.BASE = settings.discord_api_url.rstrip("/")
    if settings.discord_gateway_url:
        discord.gateway.DiscordWebSocket.DEFAULT_GATEWAY = yarl.URL(settings.discord_gateway_url)
