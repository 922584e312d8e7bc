"""Votes on answers, and the questions that went unanswered or were answered badly."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import delete, exists, select

from bot.chat.cipher import Cipher
from bot.chat.events import Press
from bot.chat.history import turn_of
from bot.chat.tables import answers, turns, votes
from engine.database import Database, upsert

MAX_GAPS = 500


@dataclass(frozen=True)
class Gap:
    question: str
    disliked: bool
    """It got an answer, and someone gave that a thumbs-down."""


class Feedback:
    def __init__(self, database: Database, cipher: Cipher) -> None:
        self._database = database
        self._cipher = cipher

    async def vote(self, press: Press, *, helpful: bool) -> bool:
        """False when the answer is no longer stored. A person's later vote replaces their earlier one."""
        pressed = select(answers.c.turn).where(
            answers.c.turn.in_(turn_of(press.place.conversation, [press.message_id]))
        )
        async with self._database.write() as connection:
            if (answer := await connection.scalar(pressed)) is None:
                return False
            row = upsert(connection, votes).values(answer=answer, person=press.author.id, helpful=helpful)
            await connection.execute(
                row.on_conflict_do_update(index_elements=list(votes.primary_key), set_={"helpful": helpful})
            )
        return True

    async def gaps(self, space: str, audiences: Collection[str]) -> list[Gap]:
        """Newest first."""
        disliked = exists().where(votes.c.answer == answers.c.turn, ~votes.c.helpful)
        query = (
            select(turns.c.body, answers.c.unknown)
            .join_from(answers, turns, turns.c.id == answers.c.question)
            .where(turns.c.space == space, answers.c.audience.in_(["", *audiences]), answers.c.unknown | disliked)
        )
        async with self._database.read() as connection:
            rows = await connection.execute(query.order_by(turns.c.id.desc()).limit(MAX_GAPS))
        return [Gap(self._cipher.unseal(row.body)["text"], disliked=not row.unknown) for row in rows]

    async def forget(self, person: str) -> None:
        async with self._database.write() as connection:
            await connection.execute(delete(votes).where(votes.c.person == person))
