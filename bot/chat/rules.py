"""What a space's moderators have set: modes, a persona, and allow and block lists."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import case, delete, update
from sqlalchemy.dialects.sqlite import insert

from bot.chat.cipher import Cipher
from bot.chat.events import Person, Place
from bot.chat.tables import rules
from engine.database import Database

Kind = Literal["mode", "persona", "user", "role", "channel"]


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
            rows = (await connection.execute(rules.select().where(rules.c.space == space))).all()
        found = (Rule(r.kind, r.subject, r.value, self._cipher.unseal(r.words) if r.words else "") for r in rows)
        return Policy(tuple(found))

    async def put(self, space: str, rule: Rule) -> None:
        content = {"value": rule.value, "words": self._cipher.seal(rule.words)}
        row = insert(rules).values(space=space, kind=rule.kind, subject=rule.subject, **content)
        async with self._database.write() as connection:
            await connection.execute(row.on_conflict_do_update(list(rules.primary_key), set_=content))

    async def drop(self, space: str, dropped: Sequence[Rule]) -> None:
        async with self._database.write() as connection:
            for rule in dropped:
                await connection.execute(delete(rules).filter_by(space=space, kind=rule.kind, subject=rule.subject))

    async def forget(self, person: str) -> None:
        """Their name goes. A block on them stays."""
        async with self._database.write() as connection:
            await connection.execute(update(rules).filter_by(kind="user", subject=person).values(words=None))

    async def move(self, old: Place, new: Place) -> None:
        subject = case((rules.c.subject == old.conversation, new.conversation), else_=rules.c.subject)
        moving = update(rules).prefix_with("OR REPLACE").filter_by(space=old.space)
        async with self._database.write() as connection:
            await connection.execute(moving.values(space=new.space, subject=subject))
