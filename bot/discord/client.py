"""The connection to Discord: its events go to the chat."""

import asyncio
import logging
import sys
from collections.abc import Coroutine, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import discord

from bot.chat.chat import Chat
from bot.chat.commands import is_private
from bot.chat.events import Press
from bot.chat.reporting import reporting
from bot.chat.sharing import with_paste
from bot.discord import commands
from bot.discord.login import BAD_TOKEN, configure_library, invite_link, log_in
from bot.discord.outlets import FAULTS, ChannelOutlet, InteractionOutlet, is_passing
from bot.discord.reading import is_spoken, read_message, read_person, read_place
from bot.discord.resuming import outlet_for
from bot.discord.threads import open_thread
from engine.errors import QuothError
from engine.settings import Settings

log = logging.getLogger(__name__)

_AUTHENTICATION_FAILED = 4004

_NO_GATEWAY = "I can't reach Discord's gateway. Check the network, and QUOTH_DISCORD_GATEWAY_URL if you have set it."
_NO_INTENT = (
    "Discord hides most messages from me, so I will see only mentions, direct messages and commands. To let me follow "
    "conversations, open your application at https://discord.com/developers/applications, choose Bot, "
    "switch on Message Content Intent, and restart me."
)


async def serve(chat: Chat, settings: Settings) -> None:
    """Runs until cancelled."""
    configure_library(settings)
    try:
        await _Client(chat, reads_content=True).work(settings.discord_token or "", first=True)
    except discord.PrivilegedIntentsRequired:
        print(_NO_INTENT, file=sys.stderr)
        await _Client(chat, reads_content=False).work(settings.discord_token or "", first=False)


class _Client(discord.Client):
    def __init__(self, chat: Chat, *, reads_content: bool) -> None:
        intents = discord.Intents(guilds=True, messages=True, message_content=reads_content)
        super().__init__(intents=intents, allowed_mentions=discord.AllowedMentions.none())
        self._chat = chat
        self._running: set[asyncio.Task[None]] = set()
        self._own_threads: dict[int, asyncio.Task[bool]] = {}

    async def work(self, token: str, *, first: bool) -> None:
        async with self:
            await log_in(self, token)
            if first:
                await self._introduce()
            try:
                for request in await self._chat.unanswered("discord"):
                    self._run(self._chat.resume(request, outlet_for(self, request)))
                await self.connect()
            except discord.ConnectionClosed as error:
                closed = f"Discord closed the connection for good, with code {error.code}."
                raise QuothError(BAD_TOKEN if error.code == _AUTHENTICATION_FAILED else closed) from None
            finally:
                unfinished = [*self._running, *self._own_threads.values()]
                for task in unfinished:
                    task.cancel()
                await asyncio.gather(*unfinished, return_exceptions=True)

    def dispatch(self, event: str, /, *args: Any, **kwargs: Any) -> None:
        # When its very first connection fails, discord.py tries to resume it and crashes.
        if event == "disconnect" and self.ws is None:
            raise QuothError(_NO_GATEWAY) from None
        super().dispatch(event, *args, **kwargs)

    async def on_ready(self) -> None:
        await self._run(self._chat.note_memberships("discord", {f"discord:{guild.id}" for guild in self.guilds}))

    async def on_guild_join(self, guild: discord.Guild) -> None:
        await self._run(self._chat.note_membership(f"discord:{guild.id}", member=True))

    async def on_guild_remove(self, guild: discord.Guild) -> None:
        await self._run(self._chat.note_membership(f"discord:{guild.id}", member=False))

    async def on_message(self, message: discord.Message) -> None:
        if is_spoken(message):
            await self._run(self._hear(message))

    async def on_raw_message_edit(self, event: discord.RawMessageUpdateEvent) -> None:
        # An update also fires for a link's preview and for a pin.
        if is_spoken(event.message) and event.message.edited_at:
            await self._run(self._amend(event))

    async def on_raw_message_delete(self, event: discord.RawMessageDeleteEvent) -> None:
        await self._run(self._erase(event.guild_id, event.channel_id, [event.message_id]))

    async def on_raw_bulk_message_delete(self, event: discord.RawBulkMessageDeleteEvent) -> None:
        await self._run(self._erase(event.guild_id, event.channel_id, event.message_ids))

    async def on_interaction(self, interaction: discord.Interaction) -> None:
        if interaction.channel_id:
            await self._run(self._interact(interaction, interaction.channel_id))

    def _run(self, handler: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """discord.py forgets its handlers, which would outlive the connection and the database."""
        task = asyncio.create_task(handler)
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        return task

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

    async def _hear(self, message: discord.Message) -> None:
        channel = message.channel
        # Until Discord has described a server, its messages have no `guild`, but they are not direct.
        guild_id = message.guild.id if message.guild else getattr(channel, "guild_id", None)
        heard = read_message(self, message, read_place(self, guild_id, channel.id, message.author))
        if await self._is_own_thread(channel.id) and (heard.words or heard.paste):
            heard = replace(heard, addressed=True)
        target = message.to_reference(fail_if_not_exists=False) if guild_id else None
        outlet = ChannelOutlet(self.get_partial_messageable(channel.id), message.id, target)
        threading = partial(open_thread, self, message, heard) if isinstance(channel, discord.TextChannel) else None
        await self._chat.hear(heard, outlet, threading)

    async def _amend(self, event: discord.RawMessageUpdateEvent) -> None:
        place = read_place(self, event.guild_id, event.channel_id, event.message.author)
        await self._is_own_thread(event.channel_id)
        async with reporting():
            edited = await with_paste(read_message(self, event.message, place))
            await self._chat.amend(place, edited.id, edited.words)

    async def _erase(self, guild_id: int | None, channel_id: int, message_ids: Iterable[int]) -> None:
        await self._is_own_thread(channel_id)
        await self._chat.erase(read_place(self, guild_id, channel_id, None), [str(key) for key in message_ids])

    async def _interact(self, interaction: discord.Interaction, channel_id: int) -> None:
        place = read_place(self, interaction.guild_id, channel_id, interaction.user)
        channel = self.get_partial_messageable(channel_id)
        if interaction.type is discord.InteractionType.application_command:
            invocation = commands.read_invocation(interaction, place)
            outlet = InteractionOutlet(channel, interaction, private=is_private(invocation.command))
            if await outlet.defer():
                await self._chat.invoke(invocation, outlet)
        elif interaction.type is discord.InteractionType.component and interaction.message and interaction.data:
            author, data = read_person(self, interaction.user, place), str(interaction.data.get("custom_id"))
            press = Press(place=place, author=author, data=data, message_id=str(interaction.message.id))
            outlet = InteractionOutlet(channel, interaction, private=False)
            if await outlet.defer():
                await self._chat.press(press, outlet)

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
