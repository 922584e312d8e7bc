"""Lists of suggested quotes, stored so that their buttons survive a restart. `History` erases them."""

import time
from dataclasses import asdict, dataclass

from sqlalchemy import insert, select, update

from bot.chat.cipher import Cipher
from bot.chat.tables import offers, turns
from engine.database import Database


@dataclass(frozen=True, kw_only=True)
class Offer:
    id: str
    conversation: str
    person: str
    mark: int
    topic: str
    """When empty, the quotes are for the conversation up to the mark."""
    target: str | None = None
    target_author: str | None = None
    shown: tuple[str, ...] = ()
    closed: bool = False


class Offers:
    def __init__(self, database: Database, cipher: Cipher) -> None:
        self._database = database
        self._cipher = cipher

    async def add(self, offer: Offer) -> None:
        row = asdict(offer) | {"topic": self._cipher.seal(offer.topic), "time": time.time()}
        async with self._database.write() as connection:
            await connection.execute(insert(offers), row)

    async def update(self, offer: Offer) -> None:
        change = update(offers).where(offers.c.id == offer.id).values(shown=offer.shown, closed=offer.closed)
        async with self._database.write() as connection:
            await connection.execute(change)

    async def find(self, conversation: str, offer_id: str) -> Offer | None:
        query = select(offers).where(offers.c.id == offer_id, offers.c.conversation == conversation)
        async with self._database.read() as connection:
            row = (await connection.execute(query)).mappings().first()
        if row is None:
            return None
        fields = {**row, "topic": self._cipher.unseal(row["topic"]), "shown": tuple(row["shown"])}
        del fields["time"]
        return Offer(**fields)

    async def used(self, conversation: str) -> set[str]:
        """The ids of the quotes sent in a conversation, and of those suggested there lately."""
        sent = select(turns.c.quote).where(turns.c.conversation == conversation, turns.c.quote.is_not(None))
        shown = select(offers.c.shown).where(offers.c.conversation == conversation)
        async with self._database.read() as connection:
            return set(await connection.scalars(sent)).union(*await connection.scalars(shown))
