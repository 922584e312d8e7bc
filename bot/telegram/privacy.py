"""Notices when privacy mode hides a group's messages."""

import logging
from contextlib import suppress

import telegram
from telegram.constants import ChatType
from telegram.error import TelegramError

from bot.chat.outlet import Post, Span
from bot.telegram import notices
from bot.telegram.api import Api
from bot.telegram.outlet import TelegramOutlet

log = logging.getLogger(__name__)


class PrivacyWatch:
    """Judges each group once while the bot runs."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._judged: set[int] = set()

    def overheard(self, chat: telegram.Chat) -> None:
        """A message that was not meant for the bot has arrived, so nothing is hidden there."""
        self._judged.add(chat.id)

    async def check(self, chat: telegram.Chat, topic: int | None = None) -> None:
        if chat.type not in (ChatType.GROUP, ChatType.SUPERGROUP) or chat.id in self._judged or not self._is_on():
            return
        self._judged.add(chat.id)
        # The operator may have switched it off since the bot started.
        with suppress(TelegramError):
            await self._api.get_me()
        if self._is_on() and not (await self._api.standing(chat.id, self._api.id)).admin:
            log.warning(notices.PRIVACY_MODE_LOG, chat.id)
            await TelegramOutlet(self._api, chat.id, topic=topic).send(Post((Span(notices.PRIVACY_MODE),)))

    def _is_on(self) -> bool:
        """A server that does not say gets no warning."""
        return self._api.bot.can_read_all_group_messages is False
