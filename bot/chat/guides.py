"""Each space's guide, and the tours that newcomers are taking through it."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass

from sqlalchemy import ColumnElement, delete, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.chat.cipher import Cipher
from bot.chat.events import Place
from bot.chat.history import History, turn_of
from bot.chat.privacy import opted_out_among
from bot.chat.tables import guides, tours, turns
from engine.database import Database, upsert
from engine.dialogue import Goal, Reply


@dataclass(frozen=True, kw_only=True)
class Tour:
    """One person's way through the guide, in one conversation."""

    person: str
    since: int
    """The newest turn when it began."""
    done: tuple[str, ...] = ()
    """The names of the goals that are behind them, which stay true when moderators change the order."""
    turn: int | None = None
    """Its latest step."""
    time: float = 0.0
    """Of that step."""


class Guides:
    def __init__(self, database: Database, cipher: Cipher, history: History) -> None:
        self._database = database
        self._cipher = cipher
        self._history = history

    async def goals(self, space: str) -> list[Goal]:
        async with self._database.read() as connection:
            return await _goals(connection, space)

    async def revise(self, space: str, change: Callable[[list[Goal]], list[Goal]]) -> list[Goal]:
        async with self._database.write() as connection:
            goals = change(await _goals(connection, space))
            content = {"goals": list(map(asdict, goals))}
            row = upsert(connection, guides).values(space=space, **content)
            await connection.execute(row.on_conflict_do_update(index_elements=["space"], set_=content))
        return goals

    async def move_space(self, old: str, new: str) -> None:
        async with self._database.write() as connection:
            if not await connection.scalar(select(guides.c.space).filter_by(space=new)):
                await connection.execute(update(guides).filter_by(space=old).values(space=new))

    async def tour(self, place: Place, person: str, *, at_message: str | None = None) -> Tour | None:
        """With `at_message`, only if that message is its latest step."""
        shown = [tours.c.turn.in_(turn_of(place.conversation, [at_message]))] if at_message else []
        return await self._tour(place, tours.c.person == person, *shown)

    async def askers_tour(self, place: Place, question: int) -> Tour | None:
        asked = turns.alias()
        asker = select(asked.c.person).where(asked.c.id == question).scalar_subquery()
        return await self._tour(place, tours.c.person == asker)

    async def record_step(
        self, place: Place, tour: Tour, step: Reply, message_ids: Sequence[str], *, last: bool
    ) -> None:
        """Stores nothing for someone who has meanwhile opted out, or had their tour erased."""
        async with self._database.write() as connection:
            ended = await connection.execute(delete(tours).filter_by(turn=tour.turn))
            if (tour.turn and not ended.rowcount) or await opted_out_among(connection, [tour.person]):
                return
            turn = await self._history.append_reply(connection, place, tour.person, step, message_ids)
            if not last:
                row = {"turn": turn, "person": tour.person, "since": tour.since, "done": self._cipher.seal(tour.done)}
                await connection.execute(insert(tours).values(row))

    async def end(self, tour: Tour) -> None:
        async with self._database.write() as connection:
            await connection.execute(delete(tours).filter_by(turn=tour.turn))

    async def _tour(self, place: Place, *which: ColumnElement[bool]) -> Tour | None:
        query = select(tours, turns.c.time).join(turns).where(turns.c.conversation == place.conversation, *which)
        async with self._database.read() as connection:
            row = (await connection.execute(query.order_by(tours.c.turn.desc()))).first()
        if row is None:
            return None
        done = tuple(self._cipher.unseal(row.done))
        return Tour(person=row.person, since=row.since, done=done, turn=row.turn, time=row.time)


async def _goals(connection: AsyncConnection, space: str) -> list[Goal]:
    stored = await connection.scalar(select(guides.c.goals).filter_by(space=space))
    return [Goal(goal["name"], tuple(goal["facts"])) for goal in stored or ()]
