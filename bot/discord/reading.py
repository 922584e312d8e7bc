"""Discord's places, people and messages as the chat's."""

import re
from collections.abc import Mapping

import discord

from bot.chat.events import Message, Person, Place
from bot.discord.outlets import FAULTS

_TAG = re.compile(r"<(?P<kind>@[!&]?|#)(?P<id>[0-9]{1,20})>|<a?(?P<emoji>:\w+:)[0-9]+>")


def read_place(client: discord.Client, guild_id: int | None, channel_id: int, user: discord.abc.User | None) -> Place:
    """Only a deletion comes without its user, and there the conversation is all that matters."""
    conversation = f"discord:{channel_id}"
    if guild_id is None:
        space, title = (f"discord:dm:{user.id}", user.display_name) if user else (conversation, "")
        return Place(platform="discord", space=space, conversation=conversation, title=title, direct=True)
    guild = client.get_guild(guild_id)
    channel = guild.get_channel_or_thread(channel_id) if guild else None
    return Place(
        platform="discord",
        space=f"discord:{guild_id}",
        conversation=conversation,
        title=guild.name if guild and guild.name else str(guild_id),
        parent=f"discord:{channel.parent_id}" if isinstance(channel, discord.Thread) else None,
        restricted=_is_restricted(channel),
    )


def read_person(client: discord.Client, user: discord.User | discord.Member, place: Place) -> Person:
    async def is_moderator() -> bool:
        if not isinstance(user, discord.Member):
            return place.direct
        # An interaction brings the permissions with it; a message brings only roles.
        permissions = user.resolved_permissions or user.guild_permissions
        return permissions.manage_guild or permissions.administrator

    async def belongs_to(space: str) -> bool:
        for guild in client.guilds:
            if space == f"discord:{guild.id}":
                try:
                    await guild.fetch_member(user.id)
                except FAULTS:
                    return False
                return True
        return False

    return Person(id=f"discord:{user.id}", name=user.display_name, is_moderator=is_moderator, belongs_to=belongs_to)


def read_message(client: discord.Client, message: discord.Message, place: Place) -> Message:
    reference = message.reference if message.type is discord.MessageType.reply else None
    answered = (reference.resolved or reference.cached_message) if reference else None
    answers_bot = isinstance(answered, discord.Message) and answered.author == client.user
    content = "\n".join([message.content, *(forwarded.content for forwarded in message.message_snapshots)])
    names = {user.id: user.display_name for user in message.mentions}
    return Message(
        id=str(message.id),
        place=place,
        author=read_person(client, message.author, place),
        text=read_text(client, content, message.guild, names),
        time=message.created_at.timestamp(),
        reply_to=str(reference.message_id) if reference else None,
        addressed=place.direct or answers_bot or _mentions_bot(client, message),
    )


def read_text(client: discord.Client, content: str, guild: discord.Guild | None, names: Mapping[int, str]) -> str:
    """Tags become plain names, and the bot's own go. `names` are those of the people mentioned."""

    def plain(tag: re.Match[str]) -> str:
        if tag["emoji"]:
            return tag["emoji"]
        key = int(tag["id"])
        if tag["kind"] == "#":
            channel = guild.get_channel_or_thread(key) if guild else None
            return f"#{channel.name if channel else 'channel'}"
        role = guild.get_role(key) if guild else None
        return role.name if role else names.get(key, "someone")

    own = "|".join(str(key) for key in _own_ids(client, guild))
    return _TAG.sub(plain, re.sub(f"<@[!&]?(?:{own})>[,:]? ?", "", content)).strip()


def _own_ids(client: discord.Client, guild: discord.Guild | None) -> set[int]:
    """Discord gives a bot a role of the same name, and people often pick that one from the list."""
    return {each.id for each in (client.user, guild.self_role if guild else None) if each}


def _mentions_bot(client: discord.Client, message: discord.Message) -> bool:
    mentioned = {user.id for user in message.mentions} | {role.id for role in message.role_mentions}
    return not mentioned.isdisjoint(_own_ids(client, message.guild))


def _is_restricted(channel: discord.abc.GuildChannel | discord.Thread | None) -> bool:
    """A channel that we know nothing of counts as restricted."""
    if isinstance(channel, discord.Thread):
        return channel.is_private() or _is_restricted(channel.parent)
    if channel is None:
        return True
    shuts_some_out = any(overwrite.read_messages is False for overwrite in channel.overwrites.values())
    return shuts_some_out or not channel.permissions_for(channel.guild.default_role).read_messages
