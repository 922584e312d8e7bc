"""Which spaces the bot serves."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from secrets import choice, compare_digest
from typing import Any

from sqlalchemy import Row, bindparam, delete, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.chat import phrases
from bot.chat.cipher import Cipher
from bot.chat.events import Person, Place
from bot.chat.grouping import Grouped
from bot.chat.limits import FAILED_LOOKUPS_PER_MINUTE, Window
from bot.chat.tables import secrets, spaces
from engine.database import Database, upsert
from engine.errors import QuothError
from engine.settings import Settings

MAX_GUESSES = 5
_GUESS_SECONDS = 600
_CODE_ALPHABET = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789"
_CODE_LENGTH = 16  # 80 bits, so the limit on guesses may live in memory.
_CODE = secrets.c.name == "code"
_NAMED = select(spaces).where(spaces.c.key.in_(bindparam("keys")))


@dataclass(frozen=True)
class Space:
    key: str
    title: str
    admitted: bool
    sponsor: str | None


class Access:
    def __init__(self, database: Database, cipher: Cipher, settings: Settings) -> None:
        self._database = database
        self._cipher = cipher
        self.is_open = settings.open_access
        self._guesses: dict[str, list[float]] = {}
        self._failed_lookups = Window(FAILED_LOOKUPS_PER_MINUTE, 60)
        self._note = Grouped(self._note_all)

    async def allows(self, place: Place, person: Person, known: Space | None) -> bool:
        """Also keeps an allowed space's name up to date, for `quoth spaces`."""
        if place.platform == "terminal":
            return True
        admitted = known is not None and known.admitted
        sponsor = None
        if not (admitted or self.is_open):
            sponsor = await self._sponsor(place, person, known.sponsor if known else None) if place.direct else None
            if sponsor is None:
                return False
        if known != Space(place.space, place.title, admitted, sponsor):
            await self._note({"key": place.space, "sponsor": sponsor, **self._naming(place, person)})
        return True

    async def serves(self, space: str) -> bool:
        """For when there is nobody to ask about: direct messages go by the space that last sponsored them."""
        known = await self._space(space)
        return self.is_open or (known is not None and await self.is_admitted(known.sponsor or known.key))

    async def is_admitted(self, space: str) -> bool:
        known = await self._space(space)
        return known is not None and known.admitted

    async def admit(self, place: Place, person: Person, code: str) -> None:
        expected = await self._code()
        cutoff = time.monotonic() - _GUESS_SECONDS
        self._guesses = {who: times for who, times in self._guesses.items() if times[-1] > cutoff}
        guesses = self._guesses.get(person.id, [])
        if len(guesses) >= MAX_GUESSES:
            raise QuothError(phrases.TOO_MANY_GUESSES)
        if not compare_digest(code.strip().upper().encode(errors="replace"), expected.encode()):
            self._guesses[person.id] = [*guesses, time.monotonic()]
            raise QuothError(phrases.WRONG_CODE)
        async with self._database.write() as connection:
            await _save(
                connection, [{"key": place.space, "admitted": True, "sponsor": None, **self._naming(place, person)}]
            )

    async def invitation(self) -> str | None:
        return None if self.is_open else await self._code()

    async def revoke(self) -> None:
        """Admitted spaces stay admitted."""
        async with self._database.write() as connection:
            await connection.execute(delete(secrets).where(_CODE))

    async def expel(self, space: str) -> None:
        """Revokes the code too, which would let the space straight back in. The row stays, for `Departures`."""
        if self.is_open:
            raise QuothError("Access is open, so nobody can be kept out. Set QUOTH_ACCESS=invite first.")
        if not await self.is_admitted(space):
            raise QuothError(f"{space!r} is not an admitted space. `quoth spaces` lists them.")
        await self.revoke()
        async with self._database.write() as connection:
            await connection.execute(update(spaces).where(spaces.c.key == space).values(admitted=False, title=None))

    async def forget(self, person: str) -> None:
        """The title of someone's direct messages is their name."""
        async with self._database.write() as connection:
            await connection.execute(update(spaces).where(spaces.c.person == person).values(title=None))

    async def move(self, old: str, new: str) -> None:
        async with self._database.write() as connection:
            if row := (await connection.execute(delete(spaces).where(spaces.c.key == old).returning(spaces))).first():
                await _save(
                    connection, [{"key": new, "title": row.title} | ({"admitted": True} if row.admitted else {})]
                )
            await connection.execute(update(spaces).where(spaces.c.sponsor == old).values(sponsor=new))

    async def spaces(self) -> list[Space]:
        async with self._database.read() as connection:
            return [self._read(row) for row in await connection.execute(select(spaces).order_by(spaces.c.key))]

    async def named(self, connection: AsyncConnection, keys: Collection[str]) -> dict[str, Space]:
        return {row.key: self._read(row) for row in await connection.execute(_NAMED, {"keys": list(keys)})}

    def _read(self, row: Row[*tuple[Any, ...]]) -> Space:
        return Space(row.key, self._cipher.unseal(row.title) if row.title else "", row.admitted, row.sponsor)

    async def _code(self) -> str:
        async with self._database.write() as connection:
            if sealed := await connection.scalar(select(secrets.c.value).where(_CODE)):
                return str(self._cipher.unseal(sealed))
            code = "".join(choice(_CODE_ALPHABET) for _ in range(_CODE_LENGTH))
            await connection.execute(insert(secrets).values(name="code", value=self._cipher.seal(code)))
            return code

    async def _space(self, key: str) -> Space | None:
        async with self._database.read() as connection:
            return (await self.named(connection, [key])).get(key)

    async def _sponsor(self, place: Place, person: Person, last: str | None) -> str | None:
        """Membership is asked afresh each time, so that it lapses. The likeliest space is tried first."""
        if self._failed_lookups.is_full(person.id, time.monotonic()):
            return None
        groups = select(spaces.c.key).where(
            spaces.c.admitted, spaces.c.person.is_(None), spaces.c.key.startswith(f"{place.platform}:")
        )
        async with self._database.read() as connection:
            keys: list[str] = list(await connection.scalars(groups))
        for key in sorted(keys, key=lambda key: key != last):
            if await person.belongs_to(key):
                return key
        self._failed_lookups.take(person.id, time.monotonic())
        return None

    def _naming(self, place: Place, person: Person) -> dict[str, object]:
        return {"title": self._cipher.seal(place.title), "person": person.id if place.direct else None}

    async def _note_all(self, rows: Sequence[dict[str, object]]) -> list[None]:
        async with self._database.write() as connection:
            await _save(connection, rows)
        return [None] * len(rows)


async def _save(connection: AsyncConnection, rows: Sequence[dict[str, object]]) -> None:
    """Sets the columns that the rows have. A new space is not admitted unless they say so."""
    row = upsert(connection, spaces)
    saving = row.on_conflict_do_update(index_elements=["key"], set_={name: row.excluded[name] for name in rows[0]})
    await connection.execute(saving, [{"admitted": False, **each} for each in rows])
