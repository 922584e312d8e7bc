"""How far one shard has read, kept in a file so that the next start knows what it missed.

It holds only ids. It is outside the database because a restore must not turn it back, to questions long answered.
"""

import asyncio
import json
import logging
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import discord

from bot.discord.shards import Shard

LONGEST_SECONDS = 24 * 3600
"""Less than the life of a receipt, which is what keeps an erased message from being heard again."""
DIRECT_SECONDS = 2 * 24 * 3600

_OVERLAP_SECONDS = 2  # Messages from different servers arrive slightly out of order.
_SAVE_SECONDS = 1.0

log = logging.getLogger(__name__)


class Bookmark:
    def __init__(self, home: Path, shard: Shard) -> None:
        self._file = home / f"discord-{shard.id}-of-{shard.count}.json"
        self._since = _id_before(0)
        self._heard: set[int] = set()
        self._directs: dict[int, int] = {}
        self._open: Counter[int] = Counter()
        self._changed = asyncio.Event()
        self._failing = False
        self.frozen = True
        """While there is a gap to fill, newer messages say nothing of older ones."""

    @property
    def since(self) -> int:
        """No message up to this id is still to be heard."""
        return max(self._since, _id_before(LONGEST_SECONDS))

    @property
    def directs(self) -> dict[int, int]:
        """The newest message in each recent direct channel. Discord does not list these channels for a bot."""
        oldest = _id_before(DIRECT_SECONDS)
        return {channel: message for channel, message in self._directs.items() if message > oldest}

    def is_new(self, message_id: int) -> bool:
        return message_id > self.since and message_id not in self._heard

    def begin(self, message_id: int, direct_channel: int | None) -> None:
        self._open[message_id] += 1
        if direct_channel:
            is_first = direct_channel not in self._directs
            self._directs[direct_channel] = message_id
            if is_first:
                self.save()

    def finish(self, message_id: int) -> None:
        """All that will be stored of the message is committed."""
        self._open[message_id] -= 1
        if not self._open[message_id]:
            del self._open[message_id]
        self._heard.add(message_id)
        self._changed.set()

    def load(self) -> None:
        """Without a readable file, nothing before this start is fetched."""
        with suppress(OSError, ValueError, TypeError):
            since, heard, directs = json.loads(self._file.read_bytes())
            self._directs = {int(channel): int(message) for channel, message in directs}
            self._since, self._heard = int(since), set(map(int, heard))
        self.save()

    async def keep_saving(self) -> None:
        """A file that lags only means that a few messages are fetched again, to be known by their receipts."""
        while True:
            await self._changed.wait()
            await asyncio.sleep(_SAVE_SECONDS)
            self._changed.clear()
            self.save()

    def save(self) -> None:
        if self._heard and not self.frozen:
            settled = min([max(self._heard), *self._open]) - (_OVERLAP_SECONDS * 1000 << 22)
            self._since = max(self._since, settled)
            self._heard = {message for message in self._heard if message > self._since}
        self._directs = self.directs
        draft = self._file.with_suffix(".new")
        try:
            draft.write_text(json.dumps([self._since, list(self._heard), list(self._directs.items())]))
            draft.replace(self._file)
        except OSError as error:
            if not self._failing:
                log.warning("I can't write %s: %s.", self._file, error.strerror)
            self._failing = True
        else:
            self._failing = False


def _id_before(seconds: float) -> int:
    return int((time.time() - seconds) * 1000) - discord.utils.DISCORD_EPOCH << 22
