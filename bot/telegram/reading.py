"""Telegram's messages as the chat's events."""

import re
from dataclasses import dataclass
from functools import partial

import telegram
from telegram.constants import ChatType
from telegram.error import TelegramError

from bot.chat.events import Attachment, Invocation, Message, Person, Place, Subject
from bot.telegram import notices
from bot.telegram.api import Api
from engine.errors import QuothError

DOWNLOAD_BYTES = 20 * 2**20
COMMAND = re.compile(r"/([A-Za-z0-9_]+)(?:@(\w+))?(?:\s+(.*))?", re.DOTALL)
GROUP_SPACE = re.compile(r"telegram:(-\d+)")


@dataclass(frozen=True)
class CommandLine:
    name: str
    bot: str | None
    argument: str


def command_in(message: telegram.Message) -> CommandLine | None:
    """A command that is forwarded, or set as code, is only being talked about."""
    entities = message.entities or message.caption_entities
    if message.forward_origin or any(e.offset == 0 and e.type in (e.CODE, e.PRE) for e in entities):
        return None
    match = COMMAND.fullmatch(_raw_text(message))
    if not match:
        return None
    name, bot, argument = match[1].lower(), match[2], (match[3] or "").strip()
    if name == "start":
        name = "admit" if argument else "help"
    return CommandLine(name, bot and bot.lower(), argument)


def topic_of(message: telegram.Message) -> int | None:
    """Ordinary replies carry a thread id too."""
    return message.message_thread_id if message.is_topic_message else None


def place_of(chat: telegram.Chat, topic: int | None = None) -> Place:
    key = f"telegram:{chat.id}"
    return Place(
        platform="telegram",
        space=key,
        conversation=f"{key}:{topic}" if topic else key,
        title=chat.effective_name or str(chat.id),
        direct=chat.type == ChatType.PRIVATE,
    )


def person_of(api: Api, chat: telegram.Chat, sender: telegram.User | telegram.Chat) -> Person:
    """An anonymous admin speaks as the group itself, just as anyone does in their own private chat."""

    async def is_moderator() -> bool:
        if sender.id == chat.id or chat.type == ChatType.PRIVATE:
            return True
        return isinstance(sender, telegram.User) and (await api.standing(chat.id, sender.id)).admin

    async def belongs_to(space: str) -> bool:
        group = GROUP_SPACE.fullmatch(space)
        return group is not None and (await api.standing(int(group[1]), sender.id)).member

    name = sender.full_name or getattr(sender, "title", None) or "Someone"
    is_bot = isinstance(sender, telegram.User) and sender.is_bot
    return Person(
        id=f"telegram:{sender.id}", name=name, is_moderator=is_moderator, belongs_to=belongs_to, is_bot=is_bot
    )


def message_of(api: Api, message: telegram.Message) -> Message:
    place = place_of(message.chat, topic_of(message))
    parent = replied_to(message)
    answers_us = parent is not None and parent.from_user is not None and parent.from_user.id == api.id
    return Message(
        id=str(message.message_id),
        place=place,
        author=_author(api, message),
        text=_mention(api).sub("", _raw_text(message)).strip(),
        time=message.date.timestamp(),
        reply_to=str(parent.message_id) if parent else None,
        addressed=place.direct or answers_us or bool(_mention(api).search(_raw_text(message))),
        attachments=(_attachment(api, message.document),) if message.document else (),
        link=message.link,
    )


def invocation_of(api: Api, message: telegram.Message, command: CommandLine) -> Invocation:
    parent = replied_to(message)
    return Invocation(
        id=str(message.message_id),
        place=place_of(message.chat, topic_of(message)),
        author=_author(api, message),
        command=command.name,
        time=message.date.timestamp(),
        argument=command.argument,
        attachment=_attachment(api, message.document) if message.document else None,
        target=message_of(api, parent) if parent and (_raw_text(parent) or parent.effective_attachment) else None,
        subjects=tuple(Subject("user", f"telegram:{e.user.id}", e.user.full_name) for e in message.entities if e.user),
    )


def _raw_text(message: telegram.Message) -> str:
    return message.text or message.caption or ""


def _mention(api: Api) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w/])@{re.escape(api.username)}(?![A-Za-z0-9_])[,:]? ?", re.IGNORECASE)


def _author(api: Api, message: telegram.Message) -> Person:
    """With a `sender_chat`, `from` is a placeholder that many people share."""
    return person_of(api, message.chat, message.sender_chat or message.from_user or message.chat)


def replied_to(message: telegram.Message) -> telegram.Message | None:
    """In a topic, a message that replies to nothing is marked as a reply to the topic's opening notice."""
    parent = message.reply_to_message
    return None if parent is None or parent.message_id == topic_of(message) else parent


def _attachment(api: Api, document: telegram.Document) -> Attachment:
    # Past Telegram's limit the size is withheld, so that the refusal names that limit and not Quoth's larger one.
    size = None if _is_too_big(document) else document.file_size
    return Attachment(name=document.file_name or "file", size=size, read=partial(_read, api, document))


def _is_too_big(document: telegram.Document) -> bool:
    return (document.file_size or 0) > DOWNLOAD_BYTES


async def _read(api: Api, document: telegram.Document) -> bytes:
    if _is_too_big(document):
        raise QuothError(notices.FILE_TOO_BIG)
    try:
        return bytes(await (await api.get_file(document.file_id)).download_as_bytearray())
    except TelegramError as error:
        fault = notices.FILE_TOO_BIG if "too big" in error.message else notices.FILE_UNAVAILABLE
    # Raised out here so that it is not chained to the library's error, which may hold the token.
    raise QuothError(fault)
