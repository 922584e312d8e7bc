"""Which of Discord's shards this process runs."""

import re
from dataclasses import dataclass

from bot.chat.events import Place
from engine.errors import QuothError

_FORMAT = re.compile(r"([0-9]{1,5})(?:-([0-9]{1,5}))?/([0-9]{1,5})")


@dataclass(frozen=True)
class Shard:
    id: int = 0
    count: int = 1

    def has_server(self, guild_id: int) -> bool:
        return (guild_id >> 22) % self.count == self.id

    def has(self, place: Place) -> bool:
        """Discord sends every direct message to shard 0."""
        return self.id == 0 if place.direct else self.has_server(int(place.space.removeprefix("discord:")))


def parse_shards(setting: str | None) -> list[Shard]:
    if setting is None:
        return [Shard()]
    if match := _FORMAT.fullmatch(setting):
        first, last, count = int(match[1]), int(match[2] or match[1]), int(match[3])
        if first <= last < count:
            return [Shard(number, count) for number in range(first, last + 1)]
    raise QuothError(
        f"QUOTH_DISCORD_SHARDS is {setting!r}. Give this process's shards, counted from 0, and then how many there are "
        "in all: 0-3/8 for the first four of eight, or 7/8 for the last."
    )
