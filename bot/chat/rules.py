"""What a space's moderators have set: modes, a persona, and allow and block lists."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import bindparam, delete, update
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.chat.cipher import Cipher
from bot.chat.events import Person, Place
from bot.chat.tables import rules
from engine.database import Database, upsert

Kind = Literal["mode", "persona", "user", "role", "channel"]

_NAMED = rules.select().where(rules.c.space.in_(bindparam("spaces"))).order_by(*rules.primary_key)


@dataclass(frozen=True)
class Rule:
    kind: Kind
    subject: str
    value: str
    """A mode's name, "allow" or "block". Empty for the persona."""
    words: str
    """The subject's name, or the persona line."""


@dataclass(frozen=True)
class Policy:
    rules: tuple[Rule, ...]

    @property
    def persona(self) -> str | None:
        return next((rule.words or None for rule in self.rules if rule.kind == "persona"), None)

    def mode(self, place: Place) -> str:
        """A thread follows its channel unless it has a mode of its own. A channel that the lists shut out is off."""
        if not self._lets_in(("channel",), set(place.channels)):
            return "off"
        modes = {rule.subject: rule.value for rule in self.rules if rule.kind == "mode"}
        return next((modes[key] for key in place.channels if key in modes), "mention")

    async def admits(self, person: Person) -> bool:
        return self._lets_in(("user", "role"), {person.id, *person.roles}) or await person.is_moderator()

    def blocks_by_name(self, person: str | None) -> bool:
        return any((rule.kind, rule.subject, rule.value) == ("user", person, "block") for rule in self.rules)

    def _lets_in(self, kinds: Sequence[Kind], keys: set[str]) -> bool:
        """A block outranks an allowance, and an empty allow list allows all."""
        listed = [rule for rule in self.rules if rule.kind in kinds]
        met = {rule.value for rule in listed if rule.subject in keys}
        return "block" not in met and ("allow" in met or all(rule.value != "allow" for rule in listed))


class Rules:
    def __init__(self, database: Database, cipher: Cipher) -> None:
        self._database = database
        self._cipher = cipher

    async def of(self, space: str) -> Policy:
        async with self._database.read() as connection:
            return (await self.of_each(connection, [space]))[space]

    async def of_each(self, connection: AsyncConnection, spaces: Collection[str]) -> dict[str, Policy]:
        found: dict[str, list[Rule]] = {space: [] for space in spaces}
        for row in await connection.execute(_NAMED, {"spaces": list(spaces)}):
            words = self._cipher.unseal(row.words) if row.words else ""
            found[row.space].append(Rule(row.kind, row.subject, row.value, words))
        return {space: Policy(tuple(listed)) for space, listed in found.items()}

    async def put(self, space: str, rule: Rule) -> None:
        async with self._database.write() as connection:
            await _put(
                connection, space, rule.kind, rule.subject, value=rule.value, words=self._cipher.seal(rule.words)
            )

    async def drop(self, space: str, dropped: Sequence[Rule]) -> None:
        async with self._database.write() as connection:
            for rule in dropped:
                await connection.execute(delete(rules).filter_by(space=space, kind=rule.kind, subject=rule.subject))

    async def forget(self, person: str) -> None:
        """Their name goes. A block on them stays."""
        async with self._database.write() as connection:
            await connection.execute(update(rules).filter_by(kind="user", subject=person).values(words=None))

    async def move(self, old: Place, new: Place) -> None:
        async with self._database.write() as connection:
            for row in await connection.execute(delete(rules).filter_by(space=old.space).returning(rules)):
                subject = new.conversation if row.subject == old.conversation else row.subject
                await _put(connection, new.space, row.kind, subject, value=row.value, words=row.words)


async def _put(connection: AsyncConnection, space: str, kind: str, subject: str, **content: object) -> None:
    row = upsert(connection, rules).values(space=space, kind=kind, subject=subject, **content)
    await connection.execute(row.on_conflict_do_update(index_elements=list(rules.primary_key), set_=content))
