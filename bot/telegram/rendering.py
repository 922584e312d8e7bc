"""Spans as Telegram takes them: plain text and entities, so that nothing needs escaping."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from telegram import MessageEntity
from telegram.constants import MessageLimit

from bot.chat.outlet import Span
from bot.chat.splitting import text_of

# Telegram makes every @name and /command outside code live, after it has dropped returns and some invisible marks.
LIVE = re.compile(r"(?<!\w)@[\r\u2028-\u202e\u030a\u0333\u033f]*\w+|(?<![\w/])/[A-Za-z0-9_]+(?:@\w+)?(?![\w/])")
WORD_JOINER = "\u2060"
ENTITY_TYPES = {
    "bold": MessageEntity.BOLD,
    "italic": MessageEntity.ITALIC,
    "code": MessageEntity.CODE,
    "block": MessageEntity.PRE,
}
MONOSPACED = ("code", "block")


@dataclass(frozen=True)
class Rendered:
    text: str
    entities: tuple[MessageEntity, ...] = ()


def render(spans: Sequence[Span]) -> Rendered:
    """The spans' exact text, with whatever would be live set as code."""
    text = sendable_text(spans)
    owners = [span for span in spans for _ in span.text]
    for match in LIVE.finditer(text):
        inert = Span(match[0], "code")
        for index in range(*match.span()):
            if owners[index].style not in MONOSPACED:
                owners[index] = inert
    entities: list[MessageEntity] = []
    start = 0
    for span, run in groupby(owners):
        length = len(list(run))
        if span.style != "plain":
            entities.append(MessageEntity(ENTITY_TYPES[span.style], start, length, language=span.language or None))
        # Only web links: one to tg://user is a mention.
        if span.link and span.link.lower().startswith(("http://", "https://")) and span.style not in MONOSPACED:
            entities.append(MessageEntity(MessageEntity.TEXT_LINK, start, length, url=span.link))
        start += length
    return Rendered(text, tuple(MessageEntity.adjust_message_entities_to_utf_16(text, entities)))


def render_plain(spans: Sequence[Span]) -> Rendered:
    """For when Telegram rejects the entities: an invisible character keeps names and commands inert instead."""
    return Rendered(LIVE.sub(lambda match: match[0][0] + WORD_JOINER + match[0][1:], sendable_text(spans)))


def fits(spans: Sequence[Span], limit: int = MessageLimit.MAX_TEXT_LENGTH) -> bool:
    """Telegram counts code points; UTF-16 units, counted here, are never fewer. It ignores entities past the 100th."""
    return (
        len(render_plain(spans).text.encode("utf-16-le")) // 2 <= limit
        and len(render(spans).entities) <= MessageLimit.MESSAGE_ENTITIES
    )


def sendable_text(spans: Sequence[Span]) -> str:
    """A lone surrogate, which no request could carry, becomes a question mark."""
    return text_of(spans).encode(errors="replace").decode()
