"""Fetches what was said while the bot had no gateway session, and keeps newer events from overtaking it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from functools import partial

import discord

from bot.chat.outlet import Undeliverable
from bot.discord.bookmark import Bookmark
from bot.discord.outlets import Refused, persistently
from bot.discord.reading import is_spoken

MAX_CONVERSATIONS = 200
MAX_MESSAGES = 100
"""In each conversation: what one request brings."""

_AT_ONCE = 8

_Channel = discord.TextChannel | discord.VoiceChannel | discord.Thread | discord.PartialMessageable

log = logging.getLogger(__name__)


class CatchUp:
    def __init__(
        self,
        client: discord.Client,
        bookmark: Bookmark,
        *,
        concerns_bot: Callable[[discord.Message], Awaitable[bool]],
        hear: Callable[[discord.Message], object],
    ) -> None:
        self._client = client
        self._bookmark = bookmark
        self._concerns_bot = concerns_bot
        self._hear = hear
        self._described = asyncio.Event()
        self._behind: set[int] | None = set()
        """The channels that are still to be fetched. None until Discord has said which they are."""
        self._held: dict[int, list[Callable[[], object]]] = {}
        self._newest_before: dict[int, int | None] = {}
        self._slots = asyncio.Semaphore(_AT_ONCE)

    def in_order(self, channel_id: int, handle: Callable[[], object]) -> None:
        if self._behind is None and (channel := self._client.get_channel(channel_id)):
            # discord.py is about to overwrite this with a live message's id, which is no sign of a gap.
            self._newest_before.setdefault(channel_id, getattr(channel, "last_message_id", None))
        if self._behind is None or channel_id in self._behind:
            self._held.setdefault(channel_id, []).append(handle)
        else:
            handle()

    def begin(self) -> None:
        """A new session has begun, into which Discord replays nothing. `run` must follow."""
        self._behind, self._bookmark.frozen = None, True
        self._described.clear()
        self._newest_before.clear()

    def note_described(self) -> None:
        """Discord has described every server that it is going to."""
        self._described.set()

    async def run(self) -> None:
        await self._described.wait()
        channels = self._active_channels()
        self._behind = {channel.id for channel in channels}
        for channel_id in self._held.keys() - self._behind:
            self._release(channel_id)
        await asyncio.gather(*map(self._fill, channels))
        self._bookmark.frozen = False

    def _active_channels(self) -> list[_Channel]:
        """Servers' channels that have had a message since, and recent direct ones. The latest come first."""
        client, since = self._client, self._bookmark.since
        active: list[tuple[int, _Channel]] = [
            (newest, client.get_partial_messageable(channel_id, type=discord.ChannelType.private))
            for channel_id, newest in self._bookmark.directs.items()
        ]
        for guild in client.guilds:
            channels: list[discord.TextChannel | discord.VoiceChannel | discord.Thread]
            channels = [*guild.text_channels, *guild.voice_channels, *guild.threads]
            for channel in channels:
                newest = self._newest_before.get(channel.id, channel.last_message_id) or 0
                if newest > since and _is_readable(channel):
                    active.append((newest, channel))
        if len(active) > MAX_CONVERSATIONS:
            log.warning("I will catch up on only the latest %d of %d conversations.", MAX_CONVERSATIONS, len(active))
        return [channel for _, channel in sorted(active, key=lambda pair: -pair[0])[:MAX_CONVERSATIONS]]

    async def _fill(self, channel: _Channel) -> None:
        try:
            async with self._slots:
                missed = await self._missed(channel)
        except Undeliverable as error:
            log.warning("I could not catch up on Discord channel %d. %s", channel.id, error)
        except Exception as error:  # Whatever went wrong, the channel must not stay held.
            log.error("Unexpected %s while catching up on Discord channel %d.", type(error).__name__, channel.id)
        else:
            for message in missed:
                self._hear(message)
        self._release(channel.id)

    async def _missed(self, channel: _Channel) -> list[discord.Message]:
        """Oldest first. A conversation in which nobody turned to the bot is left unread."""

        async def fetch() -> list[discord.Message]:
            return [message async for message in channel.history(limit=MAX_MESSAGES)]

        newest_first = await persistently(fetch)
        missed = [each for each in reversed(newest_first) if is_spoken(each) and self._bookmark.is_new(each.id)]
        if not any([await self._concerns_bot(message) for message in missed]):
            return []
        if isinstance(channel, discord.PartialMessageable):
            return missed
        # A fetched message lacks its author's roles, by which a server may allow or block them.
        members = {key: await _member(channel.guild, key) for key in {message.author.id for message in missed}}
        for message in missed:
            message.author = members[message.author.id] or message.author
        return [message for message in missed if members[message.author.id]]

    def _release(self, channel_id: int) -> None:
        if self._behind:
            self._behind.discard(channel_id)
        for handle in self._held.pop(channel_id, []):
            handle()


def _is_readable(channel: discord.abc.GuildChannel | discord.Thread) -> bool:
    """Discord bans an address that is refused too often, so what would be refused is not asked for."""
    source = channel.parent if isinstance(channel, discord.Thread) else channel
    if source is None or channel.guild.me is None:
        return False
    return source.permissions_for(channel.guild.me).read_message_history


async def _member(guild: discord.Guild, user_id: int) -> discord.Member | None:
    """None for someone who has left."""
    try:
        return await persistently(partial(guild.fetch_member, user_id))
    except Refused:
        return None
