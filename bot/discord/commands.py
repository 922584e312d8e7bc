"""The chat's commands as Discord's application commands, there and back."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import discord

from bot.chat.commands import COMMANDS, Command
from bot.chat.events import Invocation, Message, Place
from bot.discord.reading import read_attachment, read_message, read_person, read_subjects, read_text
from bot.discord.threads import read_pins, read_thread

_MENU_COMMANDS = {
    "Find a quote": "quote",
    "Save as quote": "addquote",
    "Learn this message": "learn",
    "Approve this answer": "approve",
}
_SLASH, _MESSAGE_MENU = 1, 3
_STRING, _ATTACHMENT = 3, 11
# Installed in a server, and used there or in the bot's own direct messages: never carried along by a user.
_AVAILABILITY = {"integration_types": [0], "contexts": [0, 1]}


def definitions() -> list[Any]:
    menus = [
        {"type": _MESSAGE_MENU, "name": label, **_permissions(name), **_AVAILABILITY}
        for label, name in _MENU_COMMANDS.items()
    ]
    return [*map(_definition, COMMANDS), *menus]


def read_invocation(interaction: discord.Interaction, place: Place) -> Invocation:
    client = interaction.client
    data: Mapping[str, Any] = interaction.data or {}
    values = {option["type"]: option["value"] for option in data.get("options", [])}
    resolved = data.get("resolved", {})
    names = {int(key): user.get("global_name") or user["username"] for key, user in resolved.get("users", {}).items()}
    from_menu = data["type"] == _MESSAGE_MENU
    file = resolved["attachments"][values[_ATTACHMENT]] if _ATTACHMENT in values else None
    channel = interaction.channel
    return Invocation(
        id=str(interaction.id),
        place=place,
        author=read_person(client, interaction.user, place),
        command=_MENU_COMMANDS.get(data["name"], "") if from_menu else data["name"],
        time=interaction.created_at.timestamp(),
        argument=read_text(client, values.get(_STRING, ""), interaction.guild, names),
        attachment=read_attachment(client, file["filename"], file.get("size"), file["url"]) if file else None,
        target=_target(client, resolved["messages"][data["target_id"]], interaction, place) if from_menu else None,
        subjects=read_subjects(values.get(_STRING, ""), interaction.guild, names),
        read_pins=partial(read_pins, client, channel, place) if isinstance(channel, discord.abc.Messageable) else None,
        read_thread=partial(read_thread, client, channel, place) if isinstance(channel, discord.Thread) else None,
        token=interaction.token,
    )


def _definition(command: Command) -> dict[str, Any]:
    options = []
    if argument := command.argument:
        options.append(
            {"type": _STRING, "name": argument.name, "description": argument.description, "required": argument.required}
        )
    if command.attachment:
        options.append({"type": _ATTACHMENT, "name": "file", "description": "The file to read", "required": False})
    return {
        "type": _SLASH,
        "name": command.name,
        "description": command.description,
        "options": options,
        **_permissions(command.name),
        **_AVAILABILITY,
    }


def _permissions(name: str) -> dict[str, str | None]:
    moderators = any(command.moderators for command in COMMANDS if command.name == name)
    return {"default_member_permissions": str(discord.Permissions(manage_guild=True).value) if moderators else None}


def _target(client: discord.Client, payload: Any, interaction: discord.Interaction, place: Place) -> Message:
    channel = client.get_partial_messageable(int(payload["channel_id"]), guild_id=interaction.guild_id)
    # Outside its command tree, which wants a typed function for each command, discord.py leaves this payload raw.
    return read_message(client, discord.Message(state=client._connection, channel=channel, data=payload), place)
