"""Posts out to Telegram."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from itertools import groupby
from typing import TypeVar

import telegram
from telegram import (
    InlineKeyboardButton,
    InlineKeyboardMarkup,
    InputFile,
    InputMediaPhoto,
    LinkPreviewOptions,
    ReplyParameters,
)
from telegram.constants import CallbackQueryLimit, ChatAction, MessageLimit
from telegram.error import BadRequest, ChatMigrated, TelegramError

from bot.chat.outlet import Post, Span, Undeliverable
from bot.chat.phrases import clip
from bot.telegram.api import Api
from bot.telegram.rendering import Rendered, fits, render, render_plain, sendable_text

NO_PREVIEW = LinkPreviewOptions(is_disabled=True)
TYPING_SECONDS = 4.5
ROW_CHARACTERS = 32

T = TypeVar("T")

log = logging.getLogger(__name__)


class TelegramOutlet:
    """Telegram has no private messages within a group, so a private post is an ordinary one."""

    def __init__(self, api: Api, chat_id: int, *, topic: int | None = None, reply_to: int | None = None) -> None:
        self.chat_id = chat_id
        """It changes if the group becomes a supergroup in the middle of a reply."""
        self._api = api
        self._topic = topic
        self._reply_to = reply_to

    @property
    def edit_interval(self) -> float:
        """Groups, whose ids are negative, allow twenty posts a minute, and edits count."""
        return 3.5 if self.chat_id < 0 else 1.0

    def fits(self, spans: Sequence[Span]) -> bool:
        return fits(spans)

    @asynccontextmanager
    async def typing(self) -> AsyncIterator[None]:
        task = asyncio.create_task(self._keep_typing())
        try:
            yield
        finally:
            task.cancel()

    async def send(self, post: Post) -> str:
        if post.image and not fits(post.spans, MessageLimit.CAPTION_LENGTH):
            await self.send(Post((), image=post.image))
            post = replace(post, image=None)
        try:
            message = await _with_fallback(post, self._send)
        except ChatMigrated as moved:
            self.chat_id, self._reply_to = moved.new_chat_id, None
            return await self.send(post)
        except TelegramError as error:
            raise Undeliverable(error.message) from None
        self._reply_to = None
        return str(message.message_id)

    async def edit(self, message_id: str, post: Post) -> None:
        try:
            await _with_fallback(post, lambda post, body: self._edit(int(message_id), post, body))
        except TelegramError as error:
            if isinstance(error, ChatMigrated):
                self.chat_id = error.new_chat_id
            if "not modified" not in error.message:
                raise Undeliverable(error.message) from None

    async def _send(self, post: Post, body: Rendered) -> telegram.Message:
        reply = ReplyParameters(self._reply_to, allow_sending_without_reply=True) if self._reply_to else None
        if upload := InputFile(post.file.data, post.file.name) if post.file else post.image:
            return await (self._api.send_document if post.file else self._api.send_photo)(
                self.chat_id,
                upload,
                body.text,
                caption_entities=body.entities or None,
                reply_markup=_keyboard(post),
                message_thread_id=self._topic,
                reply_parameters=reply,
            )
        return await self._api.send_message(
            self.chat_id,
            body.text,
            entities=body.entities or None,
            link_preview_options=NO_PREVIEW,
            reply_markup=_keyboard(post),
            message_thread_id=self._topic,
            reply_parameters=reply,
        )

    async def _edit(self, message_id: int, post: Post, body: Rendered) -> None:
        if post.image:
            photo = InputMediaPhoto(post.image, body.text, caption_entities=body.entities or None)
            await self._api.edit_message_media(photo, self.chat_id, message_id, reply_markup=_keyboard(post))
        else:
            await self._api.edit_message_text(
                body.text,
                self.chat_id,
                message_id,
                entities=body.entities or None,
                link_preview_options=NO_PREVIEW,
                reply_markup=_keyboard(post),
            )

    async def _keep_typing(self) -> None:
        with suppress(TelegramError):
            while True:
                await self._api.send_chat_action(self.chat_id, ChatAction.TYPING, self._topic)
                await asyncio.sleep(TYPING_SECONDS)


class PressOutlet(TelegramOutlet):
    """A private post is the press's one answer, which only the presser sees, unless it is the rest of a long edit."""

    def __init__(self, api: Api, chat_id: int, topic: int | None, query_id: str) -> None:
        super().__init__(api, chat_id, topic=topic)
        self._unanswered: str | None = query_id
        self._edited = False

    async def send(self, post: Post) -> str:
        if self._edited or not post.private:
            return await super().send(post)
        await self.answer(clip(sendable_text(post.spans), CallbackQueryLimit.ANSWER_CALLBACK_QUERY_TEXT_LENGTH))
        return ""

    async def edit(self, message_id: str, post: Post) -> None:
        await super().edit(message_id, post)
        self._edited = True

    async def answer(self, toast: str | None = None) -> None:
        """A button spins until its press is answered. Only the first answer counts."""
        query_id, self._unanswered = self._unanswered, None
        if query_id is None:
            return
        try:
            await self._api.answer_callback_query(query_id, toast)
        except TelegramError as error:
            log.info("Telegram refused the answer to a button: %s", error)


async def _with_fallback(post: Post, deliver: Callable[[Post, Rendered], Awaitable[T]]) -> T:
    body = render(post.spans)
    try:
        return await deliver(post, body)
    except BadRequest as error:
        # Rejected entities are described in many ways, such as "wrong HTTP URL".
        if not body.entities or "not modified" in error.message:
            raise
    return await deliver(post, render_plain(post.spans))


def _keyboard(post: Post) -> InlineKeyboardMarkup | None:
    """A row whose labels would not fit across a phone becomes a column."""
    rows: list[list[InlineKeyboardButton]] = []
    for _, buttons in groupby(post.buttons, lambda button: button.row):
        row = [InlineKeyboardButton(button.label, callback_data=button.data) for button in buttons]
        rows += [row] if sum(len(key.text) for key in row) <= ROW_CHARACTERS else [[key] for key in row]
    return InlineKeyboardMarkup(rows) if rows else None
