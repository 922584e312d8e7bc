"""Who has opted out, and all that is stored about one person."""

import json
from collections.abc import Collection
from datetime import UTC, datetime

from sqlalchemy import bindparam, delete, select
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.chat.cipher import Cipher
from bot.chat.tables import offers, opt_outs, shares, tours, turns, votes
from engine.database import Database, upsert
from engine.knowledge.tables import sources
from engine.quotes.store import QuoteStore
from engine.quotes.tables import quotes

_NAMED = opt_outs.select().where(opt_outs.c.person.in_(bindparam("people")))


class Privacy:
    def __init__(self, database: Database, cipher: Cipher, quote_store: QuoteStore) -> None:
        self._database = database
        self._cipher = cipher
        self._quote_store = quote_store

    async def has_opted_out(self, person: str) -> bool:
        async with self._database.read() as connection:
            return bool(await opted_out_among(connection, [person]))

    async def opt_out(self, person: str) -> None:
        async with self._database.write() as connection:
            await connection.execute(upsert(connection, opt_outs).values(person=person).on_conflict_do_nothing())

    async def opt_in(self, person: str) -> None:
        async with self._database.write() as connection:
            await connection.execute(delete(opt_outs).filter_by(person=person))

    async def export(self, person: str) -> bytes:
        """As JSON. The bot's replies are left out: they quote documents that must stay in their own spaces."""
        unseal, theirs = self._cipher.unseal, turns.c.person == person
        sharing = select(sources.c.location).select_from(shares.join(sources).join(turns)).where(theirs)
        quoted = select(quotes.c.id, quotes.c.space).where((quotes.c.said_by == person) | (quotes.c.added_by == person))
        touring = select(turns.c.conversation, tours.c.done).join_from(tours, turns).where(tours.c.person == person)
        async with self._database.read() as connection:
            toured = await connection.execute(touring)
            said = await connection.execute(turns.select().where(theirs, turns.c.speaker == "user").order_by("id"))
            shared = await connection.scalars(sharing)
            topics = await connection.scalars(select(offers.c.topic).filter_by(person=person, target=None))
            voted = await connection.scalars(select(votes.c.helpful).filter_by(person=person))
            saved = (await connection.execute(quoted.order_by(quotes.c.id))).all()
        found = await self._quote_store.get([f"q{row.id}" for row in saved], {row.space for row in saved})
        record = {
            "person": person,
            "opted_out": await self.has_opted_out(person),
            "messages": [
                {"conversation": row.conversation, "time": datetime.fromtimestamp(row.time, UTC).isoformat()}
                | unseal(row.body)
                for row in said
            ],
            "shared_documents": list(shared),
            "quote_topics": [topic for topic in map(unseal, topics) if topic],
            "quotes": [quote.text for quote in found],
            "guides": [{"conversation": row.conversation, "covered": unseal(row.done)} for row in toured],
            "votes": ["up" if helpful else "down" for helpful in voted],
        }
        return json.dumps(record, ensure_ascii=False, indent=1).encode(errors="backslashreplace")


async def opted_out_among(connection: AsyncConnection, people: Collection[str]) -> set[str]:
    return set(await connection.scalars(_NAMED, {"people": list(people)}))
