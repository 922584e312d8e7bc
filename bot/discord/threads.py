"""Opening a thread, and reading a thread or a channel's pins for a moderator."""

import logging
from collections.abc import AsyncIterator
from dataclasses import replace

import discord

from bot.chat.events import Message, Place, Transcript
from bot.chat.outlet import Thread
from bot.chat.phrases import clip
from bot.discord.outlets import FAULTS, ChannelOutlet, is_passing
from bot.discord.reading import is_spoken, read_message
from engine.errors import QuothError

MAX_TRANSCRIPT_MESSAGES = 500

_NAME_CHARACTERS = 80
_THREAD_EXISTS = 160004
_UNREADABLE = "I couldn't read those messages. I need the View Channel and Read Message History permissions here."
_TOO_MANY = f"That's more than {MAX_TRANSCRIPT_MESSAGES} messages, so use Learn this message on the ones that matter."

log = logging.getLogger(__name__)


async def open_thread(client: discord.Client, message: discord.Message, heard: Message) -> Thread | None:
    """A thread that is opened on a message has that message's id."""
    try:
        await message.create_thread(name=clip(heard.words, _NAME_CHARACTERS) or "Question")
    except FAULTS as error:
        if (code := getattr(error, "code", None)) != _THREAD_EXISTS:
            log.warning("Discord opened no thread (code %s). Does the bot have Create Public Threads there?", code)
            return None
    place = replace(heard.place, conversation=f"discord:{message.id}", parent=heard.place.conversation)
    return Thread(place, ChannelOutlet(client.get_partial_messageable(message.id), message.id))


async def read_pins(client: discord.Client, channel: discord.abc.Messageable, place: Place) -> Transcript:
    return await _transcript(client, channel, place, aiter(channel.pins(limit=None)))


async def read_thread(client: discord.Client, thread: discord.Thread, place: Place) -> Transcript:
    return await _transcript(client, thread, place, thread.history(limit=MAX_TRANSCRIPT_MESSAGES + 1))


async def _transcript(
    client: discord.Client, channel: discord.abc.Messageable, place: Place, newest_first: AsyncIterator[discord.Message]
) -> Transcript:
    try:
        messages = [message async for message in newest_first]
    except FAULTS:
        raise QuothError(_UNREADABLE) from None
    if len(messages) > MAX_TRANSCRIPT_MESSAGES:
        raise QuothError(_TOO_MANY)
    spoken = tuple(read_message(client, message, place) for message in reversed(messages) if is_spoken(message))
    if not isinstance(channel, discord.Thread):
        return Transcript(getattr(channel, "name", None) or place.title, spoken)
    authors = await _authors_of_name(client, channel)
    return Transcript(channel.name if authors else "", spoken, tuple(f"discord:{author}" for author in authors))


async def _authors_of_name(client: discord.Client, thread: discord.Thread) -> list[int]:
    """A thread that is opened on a message is often named with its words, and ours always are. Empty if unknown."""
    try:
        opening = await client.get_partial_messageable(thread.parent_id).fetch_message(thread.id)
    except FAULTS as error:
        is_ours = client.user is not None and thread.owner_id == client.user.id
        return [] if is_ours or is_passing(error) else [thread.owner_id]
    return [thread.owner_id, opening.author.id]
