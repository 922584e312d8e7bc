"""Edits and deletions of waiting questions, held in memory because not every question may be stored."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from bot.chat.events import Message, Place


class Revisions:
    def __init__(self) -> None:
        self._texts: dict[tuple[str, str], str | None] = {}

    @contextmanager
    def watching(self, place: Place, message_id: str) -> Iterator[None]:
        """A question that is answered in a thread may have been written in the thread's channel."""
        keys = [(conversation, message_id) for conversation in place.channels]
        self._texts |= dict.fromkeys(keys)
        try:
            yield
        finally:
            for key in keys:
                self._texts.pop(key, None)

    def note(self, place: Place, message_id: str, text: str) -> None:
        """An empty text withdraws the question."""
        if (place.conversation, message_id) in self._texts:
            self._texts[place.conversation, message_id] = text

    def current(self, message: Message) -> Message | None:
        for conversation in message.place.channels:
            if (text := self._texts.get((conversation, message.id))) is not None:
                return replace(message, text=text) if text else None
        return message
