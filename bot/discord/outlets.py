"""Posts as Discord messages: in a channel, or in answer to an interaction."""

import asyncio
import contextlib
import io
import itertools
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from typing import Any, TypeVar

import aiohttp
import discord

from bot.chat.outages import outlast
from bot.chat.outlet import Post, Span, Undeliverable, Upload
from bot.discord.markdown import render
from engine.errors import QuothError

MAX_CONTENT = 2000
FAULTS = (discord.HTTPException, aiohttp.ClientError, OSError)

_TYPING_SECONDS = 8
_COMMIT_SECONDS = 2.0
_UNKNOWN_WEBHOOK, _ALREADY_ACKNOWLEDGED, _EXPIRED_TOKEN = 10015, 40060, 50027
_MISSING_PERMISSION, _CANNOT_REPLY, _AUTOMOD = 50013, 160002, 200000
_BLOCKED = "This server's AutoMod blocked my reply, so please ask in another way or tell a moderator."

_Result = TypeVar("_Result")


class Refused(Undeliverable):
    def __init__(self, error: discord.HTTPException) -> None:
        super().__init__(f"Discord refused a request with status {error.status} and code {error.code}.")
        self.code = error.code


class ChannelOutlet:
    edit_interval = 1.0

    def __init__(
        self,
        channel: discord.PartialMessageable,
        event_id: int,
        reply_to: discord.MessageReference | None = None,
        *,
        sent: Sequence[str] = (),
    ) -> None:
        """`sent` are the messages that an earlier run sent for this event."""
        self._channel = channel
        self._reply_to = None if sent else reply_to
        # Discord posts a nonce once, so neither a retry nor an answer resumed after a restart says anything twice.
        self._nonces = (f"{event_id}.{count}" for count in itertools.count(len(sent)))

    def fits(self, spans: Sequence[Span]) -> bool:
        return len(render(spans)) <= MAX_CONTENT

    def typing(self) -> AbstractAsyncContextManager[object]:
        return self._typing()

    async def send(self, post: Post) -> str:
        nonce = next(self._nonces)
        while True:
            try:
                message = await self._post(post, nonce)
            except Refused as refusal:
                if refusal.code == _CANNOT_REPLY and self._reply_to:
                    self._reply_to = None
                elif refusal.code == _MISSING_PERMISSION and post.image and post.spans:
                    post = replace(post, image=None)
                else:
                    raise
            else:
                self._reply_to = None
                if message.content.strip() != render(post.spans).strip():  # The nonce brought back an earlier send.
                    await ChannelOutlet.edit(self, str(message.id), post)
                return str(message.id)

    async def edit(self, message_id: str, post: Post) -> None:
        message = self._channel.get_partial_message(int(message_id))
        await persistently(lambda: message.edit(**_fields(post, files="attachments")))

    async def _post(self, post: Post, nonce: str) -> discord.Message:
        options: dict[str, Any] = {"nonce": nonce, "reference": self._reply_to, "suppress_embeds": True}
        return await persistently(lambda: self._channel.send(**_fields(post, files="files"), **options))

    @contextlib.asynccontextmanager
    async def _typing(self) -> AsyncIterator[None]:
        await self._show_typing()
        renewal = asyncio.create_task(self._keep_typing())
        try:
            yield
        finally:
            renewal.cancel()

    async def _show_typing(self) -> None:
        with contextlib.suppress(*FAULTS):
            async with asyncio.timeout(1):
                await self._channel.typing()

    async def _keep_typing(self) -> None:
        while True:
            await asyncio.sleep(_TYPING_SECONDS)
            await self._show_typing()


class InteractionOutlet(ChannelOutlet):
    """Answers by the interaction's token. Once that has lapsed, what is public goes by the channel."""

    def __init__(
        self,
        channel: discord.PartialMessageable,
        interaction: discord.Interaction,
        *,
        private: bool,
        sent: Sequence[str] = (),
    ) -> None:
        super().__init__(channel, interaction.id, sent=sent)
        self._interaction = interaction
        self._private = private
        self._pressed = interaction.message
        self._original_id = str(self._pressed.id) if self._pressed else None
        self._follow_ups = set(sent)  # The token edits even the first response by its id.
        self._thinking = self._pressed is None and not sent
        self._lapsed = False
        self._deferring: asyncio.Task[bool] | None = None

    def defer_after(self, committed: asyncio.Event) -> asyncio.Task[bool]:
        """Defers once the request is committed, or can wait no longer. Nothing is sent until then."""

        async def defer() -> bool:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_COMMIT_SECONDS):
                    await committed.wait()
            return await self.defer()

        self._deferring = asyncio.create_task(defer())
        return self._deferring

    async def defer(self) -> bool:
        """Discord allows three seconds for this. False when the event is a repeat, which has its answer."""
        try:
            await self._interaction.response.defer(ephemeral=self._private)
        except FAULTS as error:
            self._lapsed = getattr(error, "code", None) != _ALREADY_ACKNOWLEDGED
            return self._lapsed
        return True

    def typing(self) -> AbstractAsyncContextManager[object]:
        """Discord shows "thinking" by itself."""
        return contextlib.nullcontext()

    async def send(self, post: Post) -> str:
        if self._deferring:
            await self._deferring
        private = post.private or self._private
        if self._pressed and not private:
            # A follow-up would point at the pressed message, which others cannot see. It needs no permission, though.
            with contextlib.suppress(Refused):
                return await super().send(post)
        if message := await self._by_token(lambda: self._respond(post, private=private)):
            return str(message.id)
        if private:
            raise Undeliverable("The interaction has lapsed, and with it the only way to answer privately.")
        return await super().send(post)

    async def edit(self, message_id: str, post: Post) -> None:
        is_the_tokens = message_id == self._original_id or message_id in self._follow_ups
        if not (is_the_tokens and await self._by_token(lambda: self._revise(message_id, post))):
            await super().edit(message_id, post)

    async def _by_token(self, request: Callable[[], Awaitable[discord.Message]]) -> discord.Message | None:
        if self._lapsed:
            return None
        try:
            return await persistently(request)
        except Refused as refusal:
            if refusal.code not in (_EXPIRED_TOKEN, _UNKNOWN_WEBHOOK):
                raise
        self._lapsed = True
        return None

    async def _respond(self, post: Post, *, private: bool) -> discord.Message:
        if self._thinking and private == self._private:
            message = await self._interaction.edit_original_response(**_fields(post, files="attachments"))
            self._thinking, self._original_id = False, str(message.id)
            return message
        if self._thinking:
            # The defer fixed who sees the placeholder, and a follow-up would take its place.
            with contextlib.suppress(discord.NotFound):
                await self._interaction.delete_original_response()
            self._thinking = False
        fields = _fields(post, files="files")
        follow_up = await self._interaction.followup.send(**fields, ephemeral=private, suppress_embeds=True, wait=True)
        self._follow_ups.add(str(follow_up.id))
        return follow_up

    async def _revise(self, message_id: str, post: Post) -> discord.Message:
        fields = _fields(post, files="attachments")
        if message_id == self._original_id:
            return await self._interaction.edit_original_response(**fields)
        return await self._interaction.followup.edit_message(int(message_id), **fields)


def is_passing(fault: Exception) -> bool:
    if isinstance(fault, discord.HTTPException):
        return fault.status >= 500 or fault.status == 429
    return isinstance(fault, FAULTS)


def _fields(post: Post, *, files: str) -> dict[str, Any]:
    """Made afresh for each attempt, which uses up its files."""
    view = discord.ui.View(timeout=None)
    for button in post.buttons:
        view.add_item(discord.ui.Button(label=button.label, custom_id=button.data, row=button.row or None))
    # discord.py does not keep a stopped view. Presses arrive as plain interactions, and so survive a restart.
    view.stop()
    upload = Upload("quoth.png", post.image) if post.image else post.file
    attached = [discord.File(io.BytesIO(upload.data), upload.name)] if upload else []
    return {"content": render(post.spans), "view": view, files: attached}


async def persistently(request: Callable[[], Awaitable[_Result]]) -> _Result:
    """discord.py retries most rate limits and server errors a few times itself, but not a 503 or a lost connection."""
    try:
        return await outlast(request, is_passing)
    except FAULTS as error:
        if getattr(error, "code", None) == _AUTOMOD:
            raise QuothError(_BLOCKED) from None
        if isinstance(error, discord.HTTPException) and not is_passing(error):
            raise Refused(error) from None
    raise Undeliverable("Discord did not take a request after several tries.")
