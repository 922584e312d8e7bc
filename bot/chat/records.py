"""What the database says of a person in a space. Every message needs it, so it is read for many at once."""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.chat.access import Access, Space
from bot.chat.departures import departure_times
from bot.chat.events import Person, Place
from bot.chat.grouping import Grouped
from bot.chat.privacy import opted_out_among
from bot.chat.rules import Policy, Rules
from engine.database import Database


@dataclass(frozen=True)
class Record:
    space: Space | None
    policy: Policy
    left: float | None
    """When the bot was removed from the space."""
    opted_out: bool


class Records:
    def __init__(self, database: Database, access: Access, rules: Rules) -> None:
        self._database = database
        self._access = access
        self._rules = rules
        self._read = Grouped(self._read_all)

    async def of(self, place: Place, person: Person) -> Record:
        return await self._read((place.space, person.id))

    async def _read_all(self, asked: Sequence[tuple[str, str]]) -> list[Record]:
        keys = {space for space, _ in asked}
        async with self._database.read() as connection:
            spaces = await self._access.named(connection, keys)
            policies = await self._rules.of_each(connection, keys)
            left = await departure_times(connection, keys)
            opted_out = await opted_out_among(connection, {person for _, person in asked})
        return [Record(spaces.get(key), policies[key], left.get(key), person in opted_out) for key, person in asked]
