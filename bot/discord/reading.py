"""Discord's places, people and messages as the chat's."""

import re
from collections.abc import Mapping

import discord

from bot.chat.events import Attachment, Message, Person, Place, Subject
from bot.discord.outlets import FAULTS
from bot.discord.shards import Shard
from engine.errors import QuothError

_PASTE = "message.txt"
_SERVER_SPACE = re.compile(r"discord:([0-9]+)")
_TAG = re.compile(r"<(?P<kind>@[!&]?|#)(?P<id>[0-9]{1,20})>|<a?(?P<emoji>:\w+:)[0-9]+>")


def read_place(
    client: discord.Client,
    guild_id: int | None,
    channel_id: int,
    user: discord.abc.User | None,
    *,
    thread: discord.Thread | None = None,
) -> Place:
    """Only a deletion comes without its user, and there the conversation is all that matters.

    `thread` is an interaction's. Commands also work in a private thread that the bot has not been told of.
    """
    conversation = f"discord:{channel_id}"
    if guild_id is None:
        space, title = (f"discord:dm:{user.id}", user.display_name) if user else (conversation, "")
        return Place(platform="discord", space=space, conversation=conversation, title=title, direct=True)
    guild = client.get_guild(guild_id)
    channel = thread or (guild.get_channel_or_thread(channel_id) if guild else None)
    return Place(
        platform="discord",
        space=f"discord:{guild_id}",
        conversation=conversation,
        title=guild.name if guild and guild.name else str(guild_id),
        parent=f"discord:{channel.parent_id}" if isinstance(channel, discord.Thread) else None,
        restricted=_is_restricted(channel),
        private_thread=isinstance(channel, discord.Thread) and channel.is_private(),
    )


def read_person(client: discord.Client, user: discord.User | discord.Member, place: Place) -> Person:
    async def is_moderator() -> bool:
        if not isinstance(user, discord.Member):
            return place.direct
        # An interaction brings the permissions with it; a message brings only roles.
        permissions = user.resolved_permissions or user.guild_permissions
        return permissions.manage_guild or permissions.administrator

    async def belongs_to(space: str) -> bool:
        server = _SERVER_SPACE.fullmatch(space)
        if not server or (_shard_of(client).has_server(int(server[1])) and not client.get_guild(int(server[1]))):
            return False
        try:
            await client.http.get_member(server[1], user.id)
        except FAULTS:
            return False
        return True

    roles = frozenset(f"discord:role:{role.id}" for role in getattr(user, "roles", ()) if role)
    return Person(
        id=f"discord:{user.id}",
        name=user.display_name,
        is_moderator=is_moderator,
        belongs_to=belongs_to,
        roles=roles,
        is_bot=user.bot,
    )


def read_attachment(client: discord.Client, name: str, size: int | None, url: str) -> Attachment:
    async def read() -> bytes:
        try:
            return await client.http.get_from_cdn(url)
        except FAULTS:
            raise QuothError("I couldn't download that file from Discord, so please attach it again.") from None

    return Attachment(name=name, size=size, read=read)


def is_spoken(message: discord.Message) -> bool:
    return not message.author.bot and message.type in (discord.MessageType.default, discord.MessageType.reply)


def read_message(client: discord.Client, message: discord.Message, place: Place) -> Message:
    reference = message.reference if message.type is discord.MessageType.reply else None
    answered = (reference.resolved or reference.cached_message) if reference else None
    answers_bot = isinstance(answered, discord.Message) and answered.author == client.user
    channel = message.channel
    # A forum post's first message has the post's id, and the question is often in the title alone.
    in_forum = isinstance(channel, discord.Thread) and isinstance(channel.parent, discord.ForumChannel)
    title = getattr(channel, "name", "") if in_forum and message.id == channel.id else ""
    files = [read_attachment(client, file.filename, file.size, file.url) for file in message.attachments]
    paste = next((file for file in files if file.name == _PASTE), None)
    content = "\n".join([title, message.content, *(forwarded.content for forwarded in message.message_snapshots)])
    names = {user.id: user.display_name for user in message.mentions}
    return Message(
        id=str(message.id),
        place=place,
        author=read_person(client, message.author, place),
        text=read_text(client, content, message.guild, names),
        time=message.created_at.timestamp(),
        reply_to=str(reference.message_id) if reference else None,
        addressed=place.direct or answers_bot or _mentions_bot(client, message),
        attachments=tuple(file for file in files if file is not paste),
        paste=paste,
        opens_post=bool(title),
        link=message.jump_url,
    )


def read_subjects(content: str, guild: discord.Guild | None, names: Mapping[int, str]) -> tuple[Subject, ...]:
    subjects = []
    for tag in _TAG.finditer(content):
        name = _plain(tag, guild, names)
        if tag["kind"] == "#":
            subjects.append(Subject("channel", f"discord:{tag['id']}", name))
        elif tag["kind"] == "@&":
            subjects.append(Subject("role", f"discord:role:{tag['id']}", name))
        elif tag["kind"]:
            subjects.append(Subject("user", f"discord:{tag['id']}", name))
    return tuple(subjects)


def read_text(client: discord.Client, content: str, guild: discord.Guild | None, names: Mapping[int, str]) -> str:
    """Tags become plain names, and the bot's own go. `names` are those of the people mentioned."""
    own = "|".join(str(key) for key in _own_ids(client, guild))
    return _TAG.sub(lambda tag: _plain(tag, guild, names), re.sub(f"<@[!&]?(?:{own})>[,:]? ?", "", content)).strip()


def _shard_of(client: discord.Client) -> Shard:
    return Shard(client.shard_id or 0, client.shard_count or 1)


def _plain(tag: re.Match[str], guild: discord.Guild | None, names: Mapping[int, str]) -> str:
    if tag["emoji"]:
        return tag["emoji"]
    key = int(tag["id"])
    if tag["kind"] == "#":
        channel = guild.get_channel_or_thread(key) if guild else None
        return f"#{channel.name if channel else 'channel'}"
    role = guild.get_role(key) if guild else None
    return role.name if role else names.get(key, "someone")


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
