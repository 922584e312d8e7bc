"""The chat's commands as Discord's application commands, there and back."""

from collections.abc import Mapping
from typing import Any

import discord

from bot.chat.commands import COMMANDS, Command
from bot.chat.events import Attachment, Invocation, Message, Place
from bot.discord.outlets import FAULTS
from bot.discord.reading import read_message, read_person, read_text
from engine.errors import QuothError

_MENU_COMMANDS = {"Find a quote": "quote", "Save as quote": "addquote"}
_SLASH, _MESSAGE_MENU = 1, 3
_STRING, _ATTACHMENT = 3, 11
# Installed in a server, and used there or in the bot's own direct messages: never carried along by a user.
_AVAILABILITY = {"integration_types": [0], "contexts": [0, 1]}


def definitions() -> list[Any]:
    menus = [{"type": _MESSAGE_MENU, "name": label, **_AVAILABILITY} for label in _MENU_COMMANDS]
    return [*map(_definition, COMMANDS), *menus]


def is_private(name: str) -> bool:
    return next((command.private for command in COMMANDS if command.name == name), True)


def read_invocation(interaction: discord.Interaction, place: Place) -> Invocation:
    client = interaction.client
    data: Mapping[str, Any] = interaction.data or {}
    values = {option["type"]: option["value"] for option in data.get("options", [])}
    resolved = data.get("resolved", {})
    names = {int(key): user.get("global_name") or user["username"] for key, user in resolved.get("users", {}).items()}
    from_menu = data["type"] == _MESSAGE_MENU
    return Invocation(
        id=str(interaction.id),
        place=place,
        author=read_person(client, interaction.user, place),
        command=_MENU_COMMANDS.get(data["name"], "") if from_menu else data["name"],
        time=interaction.created_at.timestamp(),
        argument=read_text(client, values.get(_STRING, ""), interaction.guild, names),
        attachment=_attachment(client, resolved["attachments"][values[_ATTACHMENT]]) if _ATTACHMENT in values else None,
        target=_target(client, resolved["messages"][data["target_id"]], interaction, place) if from_menu else None,
    )


def _definition(command: Command) -> dict[str, Any]:
    options = []
    if command.attachment:
        options.append({"type": _ATTACHMENT, "name": "file", "description": "The file to read", "required": True})
    if argument := command.argument:
        options.append(
            {"type": _STRING, "name": argument.name, "description": argument.description, "required": argument.required}
        )
    permissions = str(discord.Permissions(manage_guild=True).value) if command.moderators else None
    return {
        "type": _SLASH,
        "name": command.name,
        "description": command.description,
        "options": options,
        "default_member_permissions": permissions,
        **_AVAILABILITY,
    }


def _attachment(client: discord.Client, payload: Mapping[str, Any]) -> Attachment:
    async def read() -> bytes:
        try:
            return await client.http.get_from_cdn(payload["url"])
        except FAULTS:
            raise QuothError("I couldn't download that file from Discord, so please attach it again.") from None

    return Attachment(name=payload["filename"], size=payload.get("size"), read=read)


def _target(client: discord.Client, payload: Any, interaction: discord.Interaction, place: Place) -> Message:
    channel = client.get_partial_messageable(int(payload["channel_id"]), guild_id=interaction.guild_id)
    # Outside its command tree, which wants a typed function for each command, discord.py leaves this payload raw.
    return read_message(client, discord.Message(state=client._connection, channel=channel, data=payload), place)
