"""Hands each update to the chat."""

from dataclasses import replace
from typing import Any

import telegram
from telegram import InlineQueryResultArticle, InputTextMessageContent
from telegram.constants import ChatMemberStatus, ChatType
from telegram.error import TelegramError

from bot.chat import phrases
from bot.chat.chat import Chat
from bot.chat.commands import command_named
from bot.chat.events import Person, Press
from bot.chat.inbox import Request
from bot.chat.outlet import Undeliverable
from bot.chat.queues import Taken
from bot.chat.reporting import reporting
from bot.telegram.api import Api
from bot.telegram.outlet import NO_PREVIEW, PressOutlet, TelegramOutlet
from bot.telegram.privacy import PrivacyWatch
from bot.telegram.reading import (
    CommandLine,
    command_in,
    invocation_of,
    message_of,
    person_of,
    place_of,
    replied_to,
    topic_of,
)
from bot.telegram.rendering import fits, render
from engine.quotes.quote import Quote

UPDATE_KINDS = ("message", "edited_message", "callback_query", "inline_query", "my_chat_member")
INLINE_CACHE_SECONDS = 10
INLINE_LINE_CHARACTERS = 200


class Dispatcher:
    """Nothing is awaited before a message reaches the chat, so messages reach it in the order of their updates."""

    def __init__(self, api: Api, chat: Chat) -> None:
        self._api = api
        self._chat = chat
        self._privacy = PrivacyWatch(api)

    async def handle(self, payload: dict[str, Any], taken: Taken) -> None:
        async with reporting():
            try:
                await self._route(telegram.Update.de_json(payload, self._api), taken)
            except TelegramError as error:
                raise Undeliverable(error.message) from None
        taken()

    async def resume(self, request: Request) -> None:
        chat_id, *topic = map(int, request.place.conversation.split(":")[1:])
        reply_to = None if request.place.direct or request.sent else int(request.id)
        outlet = TelegramOutlet(self._api, chat_id, topic=topic[0] if topic else None, reply_to=reply_to)
        await self._chat.resume(request, outlet)

    async def _route(self, update: telegram.Update, taken: Taken) -> None:
        if update.callback_query or update.inline_query:
            taken()  # Telegram accepts an answer to these only for seconds, so a restart could give none.
        if update.message:
            await self._message(update.message, taken)
        elif edited := update.edited_message:
            command, message = command_in(edited), message_of(self._api, edited)
            words = command.argument if command else message.words
            await self._chat.amend(message.place, message.id, words, author=message.author)
        elif update.callback_query:
            await self._press(update.callback_query)
        elif update.inline_query:
            await self._inline(update.inline_query)
        elif update.my_chat_member:
            await self._membership(update.my_chat_member)

    async def _membership(self, change: telegram.ChatMemberUpdated) -> None:
        """Blocking the bot in a private chat counts as removing it."""
        now = change.new_chat_member
        member = now.status not in (ChatMemberStatus.LEFT, ChatMemberStatus.BANNED) and getattr(now, "is_member", True)
        await self._chat.note_membership(place_of(change.chat).space, member=member)
        if now.status == ChatMemberStatus.MEMBER:
            await self._privacy.check(change.chat)

    async def _message(self, message: telegram.Message, taken: Taken) -> None:
        if message.migrate_to_chat_id:
            await self._migrate(message.chat, message.chat.id, message.migrate_to_chat_id)
        elif message.migrate_from_chat_id:
            await self._migrate(message.chat, message.migrate_from_chat_id, message.chat.id)
        elif any(user.id == self._api.id for user in message.new_chat_members):
            await self._privacy.check(message.chat)
        elif message.text or message.effective_attachment:
            await self._converse(message, taken)

    async def _converse(self, message: telegram.Message, taken: Taken) -> None:
        # Two bots that answered each other would never stop.
        robot = message.from_user is not None and message.from_user.is_bot and message.sender_chat is None
        reply_to = None if message.chat.type == ChatType.PRIVATE else message.message_id
        outlet = TelegramOutlet(self._api, message.chat.id, topic=topic_of(message), reply_to=reply_to)
        if command := command_in(message):
            if robot or not self._is_ours(command, message.chat):
                return
            await self._chat.invoke(invocation_of(self._api, message, command), outlet, taken=taken)
        else:
            heard = message_of(self._api, message)
            if not heard.addressed:
                self._privacy.overheard(message.chat)
            await self._chat.hear(replace(heard, addressed=False) if robot else heard, outlet, taken=taken)
        if outlet.chat_id != message.chat.id:
            await self._migrate(message.chat, message.chat.id, outlet.chat_id)
        else:
            await self._privacy.check(message.chat, topic_of(message))

    def _is_ours(self, command: CommandLine, chat: telegram.Chat) -> bool:
        """In a group, a bare command that we lack is taken to be another bot's."""
        if command.bot:
            return command.bot == self._api.username.lower()
        return chat.type == ChatType.PRIVATE or command_named(command.name) is not None

    async def _migrate(self, chat: telegram.Chat, old_id: int, new_id: int) -> None:
        old, new = (place_of(telegram.Chat(chat_id, chat.type, chat.title)) for chat_id in (old_id, new_id))
        await self._chat.migrate(old, new)

    async def _press(self, query: telegram.CallbackQuery) -> None:
        # A button may come without its message, or with one of which only the chat and the id are left.
        message = query.message
        topic = topic_of(message) if isinstance(message, telegram.Message) else None
        outlet = PressOutlet(self._api, message.chat.id if message else query.from_user.id, topic, query.id)
        try:
            if message and query.data:
                author = await self._presser(query.from_user, message)
                place, pressed = place_of(message.chat, topic), str(message.message_id)
                await self._chat.press(Press(place=place, author=author, data=query.data, message_id=pressed), outlet)
        finally:
            await outlet.answer()

    async def _presser(self, user: telegram.User, message: telegram.MaybeInaccessibleMessage) -> Person:
        """An anonymous admin asks as the group, but presses under their own name.

        A message that replies to nothing, such as a later step of the guide, may be for the group too.
        """
        request = replied_to(message) if isinstance(message, telegram.Message) else None
        for_group = request.sender_chat == message.chat if request else message.chat.type != ChatType.PRIVATE
        anonymous = for_group and (await self._api.standing(message.chat.id, user.id)).anonymous
        return person_of(self._api, message.chat, message.chat if anonymous else user)

    async def _inline(self, query: telegram.InlineQuery) -> None:
        user = query.from_user
        person = person_of(self._api, telegram.Chat(user.id, ChatType.PRIVATE), user)
        quotes = await self._chat.inline_quotes(person, query.query)
        results = [_article(index, quote) for index, quote in enumerate(quotes) if fits(phrases.quotation(quote))]
        # Unless results are personal, Telegram shows one person's to everyone who types the same words.
        await self._api.answer_inline_query(query.id, results, cache_time=INLINE_CACHE_SECONDS, is_personal=True)


def _article(index: int, quote: Quote) -> InlineQueryResultArticle:
    body = render(phrases.quotation(quote))
    content = InputTextMessageContent(body.text, entities=body.entities, link_preview_options=NO_PREVIEW)
    about = phrases.clip(" · ".join(filter(None, [quote.author, quote.meaning])), INLINE_LINE_CHARACTERS)
    return InlineQueryResultArticle(
        str(index), phrases.clip(quote.text, INLINE_LINE_CHARACTERS), content, description=about or None
    )
