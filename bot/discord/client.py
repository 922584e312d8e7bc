"""The connection to Discord: its events go to the chat."""

import asyncio
import logging
import sys
from collections.abc import Callable, Coroutine, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import discord

from bot.chat.chat import Chat
from bot.chat.commands import ASK, is_private
from bot.chat.events import Invocation, Message, Press
from bot.chat.reporting import reporting
from bot.chat.sharing import with_paste
from bot.discord import commands
from bot.discord.bookmark import Bookmark
from bot.discord.catching_up import CatchUp
from bot.discord.login import BAD_TOKEN, configure_library, invite_link, list_servers, log_in
from bot.discord.outlets import FAULTS, ChannelOutlet, InteractionOutlet, is_passing
from bot.discord.reading import is_spoken, read_message, read_person, read_place
from bot.discord.resuming import outlet_for
from bot.discord.shards import Shard, parse_shards
from bot.discord.threads import open_thread
from engine.errors import QuothError
from engine.settings import Settings

log = logging.getLogger(__name__)

IDENTIFY_SECONDS = 5.0
"""Discord lets a bot open one session in this time."""

_CLOSED = {
    4004: BAD_TOKEN,
    4010: "Discord refused this shard. Check QUOTH_DISCORD_SHARDS.",
    4011: "This bot is in too many servers for its shards. Set QUOTH_DISCORD_SHARDS, with one for each 1,000 servers.",
}
_NO_GATEWAY = "I can't reach Discord's gateway. Check the network, and QUOTH_DISCORD_GATEWAY_URL if you have set it."
_NO_INTENT = (
    "Discord hides most messages from me, so I will see only mentions, direct messages and commands. To let me follow "
    "conversations, open your application at https://discord.com/developers/applications, choose Bot, "
    "switch on Message Content Intent, and restart me."
)


async def serve(chat: Chat, settings: Settings, *, connected: Callable[[bool], None] = lambda _: None) -> None:
    """Runs until cancelled. `connected` is told whether every shard is."""
    shards = dict.fromkeys(parse_shards(settings.discord_shards), False)
    configure_library(settings)

    def note(shard: Shard, is_up: bool) -> None:
        shards[shard] = is_up
        connected(all(shards.values()))

    async def run(position: int, shard: Shard) -> None:
        await asyncio.sleep(position * IDENTIFY_SECONDS)
        client = partial(_Client, chat, settings, shard, partial(note, shard))
        try:
            await client(reads_content=True).work(introduce=shard.id == 0)
        except discord.PrivilegedIntentsRequired:
            if position == 0:
                print(_NO_INTENT, file=sys.stderr)
            await client(reads_content=False).work(introduce=False)

    try:
        async with asyncio.TaskGroup() as group:
            for position, shard in enumerate(shards):
                group.create_task(run(position, shard))
    except* QuothError as faults:
        raise faults.exceptions[0] from None


class _Client(discord.Client):
    """One shard."""

    def __init__(
        self, chat: Chat, settings: Settings, shard: Shard, connected: Callable[[bool], None], *, reads_content: bool
    ) -> None:
        intents = discord.Intents(guilds=True, messages=True, message_content=reads_content)
        sharding: dict[str, Any] = {"shard_id": shard.id, "shard_count": shard.count} if shard.count > 1 else {}
        super().__init__(intents=intents, allowed_mentions=discord.AllowedMentions.none(), **sharding)
        self._chat = chat
        self._token = settings.discord_token or ""
        self._shard = shard
        self._connected = connected
        self._bookmark = Bookmark(settings.home, shard)
        self._catch_up = CatchUp(self, self._bookmark, concerns_bot=self._concerns_bot, hear=self._take)
        self._catching_up: asyncio.Task[None] | None = None
        self._undescribed: set[int] = set()
        self._running: set[asyncio.Task[None]] = set()
        self._own_threads: dict[int, asyncio.Task[bool]] = {}

    async def work(self, *, introduce: bool) -> None:
        async with self:
            await log_in(self, self._token)
            if introduce:
                await self._introduce()
            self._bookmark.load()
            try:
                self._run(self._bookmark.keep_saving())
                for request in await self._chat.unanswered("discord"):
                    if self._shard.has(request.place):
                        self._run(self._chat.resume(request, outlet_for(self, request)))
                await self.connect()
            except discord.ConnectionClosed as error:
                closed = f"Discord closed the connection for good, with code {error.code}."
                raise QuothError(_CLOSED.get(error.code, closed)) from None
            finally:
                # A cancelled handler reports its message as taken, so the bookmark is saved first and never again.
                self._bookmark.save()
                unfinished = [*self._running, *self._own_threads.values()]
                for task in unfinished:
                    task.cancel()
                await asyncio.gather(*unfinished, return_exceptions=True)

    def dispatch(self, event: str, /, *args: Any, **kwargs: Any) -> None:
        """What must keep its order is handled here, since the `on_` methods run later, as tasks."""
        if self.is_closed():  # discord.py's timer for "ready" outlives the client.
            return
        match event, args:
            case "message", [message] if is_spoken(message):
                self._catch_up.in_order(message.channel.id, partial(self._take, message))
            # An update also fires for a link's preview and for a pin.
            case "raw_message_edit", [edit] if is_spoken(edit.message) and edit.message.edited_at:
                self._catch_up.in_order(edit.channel_id, lambda: self._run(self._amend(edit)))
            case "raw_message_delete" | "raw_bulk_message_delete", [gone]:
                ids = [gone.message_id] if event == "raw_message_delete" else gone.message_ids
                erase = partial(self._erase, gone.guild_id, gone.channel_id, ids)
                self._catch_up.in_order(gone.channel_id, lambda: self._run(erase()))
            case "connect", _:
                self._begin_session()
            case "guild_available" | "guild_join", [guild]:
                self._note_described({guild.id})
            case "ready", _:
                self._note_described(self._undescribed)
            case "resumed", _:
                self._connected(True)
            # When its very first connection fails, discord.py tries to resume it and crashes.
            case "disconnect", _ if self.ws is None:
                raise QuothError(_NO_GATEWAY) from None
            case "disconnect", _:
                self._connected(False)
        super().dispatch(event, *args, **kwargs)

    async def on_ready(self) -> None:
        await self._run(self._note_servers())

    async def on_guild_join(self, guild: discord.Guild) -> None:
        await self._run(self._chat.note_membership(f"discord:{guild.id}", member=True))

    async def on_guild_remove(self, guild: discord.Guild) -> None:
        await self._run(self._chat.note_membership(f"discord:{guild.id}", member=False))

    async def on_interaction(self, interaction: discord.Interaction) -> None:
        if interaction.channel_id:
            await self._run(self._interact(interaction, interaction.channel_id))

    def _run(self, handler: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """discord.py forgets its handlers, which would outlive the connection and the database."""
        task = asyncio.create_task(handler)
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        return task

    def _begin_session(self) -> None:
        self._connected(True)
        if self._catching_up:
            self._catching_up.cancel()
        self._catch_up.begin()
        self._catching_up = self._run(self._catch_up.run())
        self._undescribed = {guild.id for guild in self.guilds}
        self._note_described(set())

    def _note_described(self, guild_ids: set[int]) -> None:
        self._undescribed -= guild_ids
        if not self._undescribed:
            self._catch_up.note_described()

    async def _note_servers(self) -> None:
        """A server that is left out of the full list has its data erased, and a shard sees only its own."""
        spaces = {f"discord:{guild.id}" for guild in self.guilds}
        if self._shard.count == 1:
            await self._chat.note_memberships("discord", spaces)
            return
        for space in spaces:
            await self._chat.note_membership(space, member=True)
        if self._shard.id == 0:
            try:
                spaces |= {f"discord:{server['id']}" for server in await list_servers(self)}
            except FAULTS as error:
                log.warning("Discord did not list my servers, so I can't tell whether one removed me: %s", error)
            else:
                await self._chat.note_memberships("discord", spaces)

    async def _introduce(self) -> None:
        assert self.application_id
        try:
            await self.http.bulk_upsert_global_commands(self.application_id, commands.definitions())
        except FAULTS as error:
            log.warning("Discord did not take my slash commands, so restart me later to try again: %s", error)
        link = invite_link(self.application_id)
        print(f"Discord: logged in as {self.user}. Add me to a server: {link}", file=sys.stderr)
        if code := await self._chat.invitation():
            print(f"Discord: then type this in the server, once: /admit {code}", file=sys.stderr)

    def _take(self, message: discord.Message) -> None:
        self._bookmark.begin(message.id, None if _guild_id(message) else message.channel.id)
        self._run(self._hear(message))

    async def _read(self, message: discord.Message) -> Message:
        heard = read_message(self, message, read_place(self, _guild_id(message), message.channel.id, message.author))
        if await self._is_own_thread(message.channel.id) and (heard.words or heard.paste):
            return replace(heard, addressed=True)
        return heard

    async def _concerns_bot(self, message: discord.Message) -> bool:
        heard = await self._read(message)
        return heard.addressed or heard.opens_post

    async def _hear(self, message: discord.Message) -> None:
        channel, taken = message.channel, partial(self._bookmark.finish, message.id)
        heard = None
        async with reporting():
            heard = await self._read(message)
        if heard is None:
            taken()
            return
        target = None if heard.place.direct else message.to_reference(fail_if_not_exists=False)
        outlet = ChannelOutlet(self.get_partial_messageable(channel.id), message.id, target)
        threading = partial(open_thread, self, message, heard) if isinstance(channel, discord.TextChannel) else None
        await self._chat.hear(heard, outlet, threading, taken=taken)

    async def _amend(self, event: discord.RawMessageUpdateEvent) -> None:
        place = read_place(self, event.guild_id, event.channel_id, event.message.author)
        await self._is_own_thread(event.channel_id)
        async with reporting():
            edited = await with_paste(read_message(self, event.message, place))
            has_roles = isinstance(event.message.author, discord.Member)
            await self._chat.amend(place, edited.id, edited.words, author=edited.author if has_roles else None)

    async def _erase(self, guild_id: int | None, channel_id: int, message_ids: Iterable[int]) -> None:
        await self._is_own_thread(channel_id)
        await self._chat.erase(read_place(self, guild_id, channel_id, None), [str(key) for key in message_ids])

    async def _interact(self, interaction: discord.Interaction, channel_id: int) -> None:
        thread = interaction.channel if isinstance(interaction.channel, discord.Thread) else None
        place = read_place(self, interaction.guild_id, channel_id, interaction.user, thread=thread)
        channel = self.get_partial_messageable(channel_id)
        if interaction.type is discord.InteractionType.application_command:
            invocation = commands.read_invocation(interaction, place)
            outlet = InteractionOutlet(channel, interaction, private=is_private(invocation.command))
            if invocation.command == ASK.name:
                await self._ask(invocation, outlet)
            elif await outlet.defer():
                await self._chat.invoke(invocation, outlet)
        elif interaction.type is discord.InteractionType.component and interaction.message and interaction.data:
            author, data = read_person(self, interaction.user, place), str(interaction.data.get("custom_id"))
            press = Press(place=place, author=author, data=data, message_id=str(interaction.message.id))
            outlet = InteractionOutlet(channel, interaction, private=False)
            if await outlet.defer():
                await self._chat.press(press, outlet)

    async def _ask(self, invocation: Invocation, outlet: InteractionOutlet) -> None:
        """No command can be fetched again, so a question is committed before Discord shows it as taken."""
        deferring = outlet.defer_after(committed := asyncio.Event())
        try:
            await self._chat.invoke(invocation, outlet, taken=committed.set)
            await deferring
        finally:
            deferring.cancel()

    async def _is_own_thread(self, channel_id: int) -> bool:
        """Edits and deletions wait here too, so that none overtakes its message during the one look-up."""
        thread = self.get_channel(channel_id)
        if not isinstance(thread, discord.Thread):
            return False
        if thread.id not in self._own_threads:
            self._own_threads[thread.id] = asyncio.create_task(self._began(thread))
        return await self._own_threads[thread.id]

    async def _began(self, thread: discord.Thread) -> bool:
        if self.user and thread.owner_id == self.user.id:
            return True
        try:
            # A thread that was opened on a message has that message's id.
            opening = await self.get_partial_messageable(thread.parent_id).fetch_message(thread.id)
        except FAULTS as error:
            if is_passing(error):
                del self._own_threads[thread.id]
            return False
        return opening.author == self.user


def _guild_id(message: discord.Message) -> int | None:
    """Until Discord has described a server, its messages have no `guild`, but they are not direct."""
    return message.guild.id if message.guild else getattr(message.channel, "guild_id", None)
