"""What was said in each conversation: encrypted, bounded, and erased for real."""

import time
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

from sqlalchemy import (
    ColumnElement,
    Insert,
    Row,
    Select,
    bindparam,
    delete,
    false,
    func,
    insert,
    literal,
    select,
    true,
    update,
)
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.chat.cipher import Cipher
from bot.chat.events import Message, Place
from bot.chat.grouping import Grouped
from bot.chat.links import without_links
from bot.chat.tables import answers, inbox, offers, receipts, turns
from engine.database import Database, Int64, upsert
from engine.dialogue import Citation, Reply, Turn
from engine.settings import Settings

CONTEXT_TURNS = 60
DAY = 86_400
_RECEIPT_SECONDS = 2 * DAY  # Telegram delivers an update again for up to a day.

_TARGET = select(receipts.c.turn).filter_by(conversation=bindparam("here"), message=bindparam("target"))
_LINK_REPLY = update(turns).filter_by(id=bindparam("new")).values(reply_to=_TARGET.scalar_subquery())
_LINK_RECEIPT = (
    update(receipts).filter_by(conversation=bindparam("here"), message=bindparam("said")).values(turn=bindparam("new"))
)


@dataclass(frozen=True)
class Entry:
    id: int
    speaker: Literal["user", "bot"]
    text: str
    author: str | None
    time: float
    reply_to: int | None
    citations: tuple[Citation, ...]
    approved: bool


@dataclass(frozen=True)
class _Arrival:
    message: Message
    written_in: Place | None
    owed: Insert | None

    @property
    def key(self) -> tuple[str, str]:
        return self.message.place.conversation, self.message.id


def as_turns(entries: Sequence[Entry]) -> list[Turn]:
    earlier: dict[int | None, int] = {}
    result = []
    for index, entry in enumerate(entries):
        quoted = tuple(citation.excerpt for citation in entry.citations)
        result.append(Turn(entry.speaker, entry.text, entry.author, entry.time, earlier.get(entry.reply_to), quoted))
        earlier[entry.id] = index
    return result


class History:
    """A *mark* is the id of the newest turn when an event arrived. Events wait their turn, and must not see past it."""

    def __init__(self, database: Database, cipher: Cipher, settings: Settings) -> None:
        self._database = database
        self._cipher = cipher
        self._settings = settings
        self._record = Grouped(self._record_all)
        newest_first = select(turns.c.id).filter_by(conversation=bindparam("here")).order_by(turns.c.id.desc())
        surplus = newest_first.offset(literal(settings.history_messages, Int64))
        self._trim = delete(turns).where(turns.c.id.in_(surplus))

    async def record(self, message: Message, *, written_in: Place | None, owed: Insert | None) -> int | None:
        """Returns its turn's id, or None for a duplicate. Its edits and its deletion will come from `written_in`."""
        return await self._record(_Arrival(message, written_in, owed))

    async def acknowledge(self, conversation: str, event_id: str, *, owed: Insert | None = None) -> int | None:
        """Take an event that is no turn. Returns its mark, or None for a duplicate."""
        async with self._database.write() as connection:
            if not await _receive(connection, [(conversation, event_id)]):
                return None
            if owed is not None:
                await connection.execute(owed)
            return await _mark(connection)

    async def mark(self) -> int:
        async with self._database.read() as connection:
            return await _mark(connection)

    async def record_reply(self, place: Place, question: int, reply: Reply, message_ids: Sequence[str]) -> None:
        """Stores nothing when the question was erased meanwhile, since a reply may repeat it."""
        async with self._database.write() as connection:
            if asked := (await connection.execute(select(turns).where(turns.c.id == question))).first():
                body = self._sealed(reply)
                columns = {"space": asked.space, "person": asked.person, "reply_to": question, "body": body}
                turn = await self._append(connection, asked.conversation, message_ids, **columns)
                verdict = {"audience": place.audience, "unknown": reply.status == "unknown"}
                await connection.execute(insert(answers).values(turn=turn, question=question, **verdict))
                await connection.execute(delete(inbox).filter_by(turn=question))

    async def append_reply(
        self, connection: AsyncConnection, place: Place, person: str, reply: Reply, message_ids: Sequence[str]
    ) -> int:
        """One that answers no message, within the caller's transaction. Returns its turn's id."""
        columns = {"space": place.space, "person": person, "body": self._sealed(reply)}
        return await self._append(connection, place.conversation, message_ids, **columns)

    async def record_quote(
        self, place: Place, person: str, quote_id: str, text: str, message_ids: Sequence[str]
    ) -> None:
        columns = {"space": place.space, "person": person, "quote": quote_id, "body": self._cipher.seal({"text": text})}
        async with self._database.write() as connection:
            await self._append(connection, place.conversation, message_ids, **columns)

    async def context(self, conversation: str, question: int) -> list[Entry]:
        """The turns that lead to a question, which comes last. Empty if it has been erased."""
        asked = await self._entries(conversation, turns.c.id == question)
        if not asked:
            return []
        earlier = await self._entries(conversation, _up_to(question - 1), limit=CONTEXT_TURNS - 1)
        if asked[0].reply_to not in {None, *(entry.id for entry in earlier)}:
            earlier = await self._entries(conversation, turns.c.id == asked[0].reply_to) + earlier
        return earlier + asked

    async def recent(self, conversation: str, mark: int) -> list[Entry]:
        """Without the quotes that the bot sent."""
        return await self._entries(conversation, _up_to(mark) & turns.c.quote.is_(None), limit=CONTEXT_TURNS)

    async def exchange(self, conversation: str, person: str, since: int, mark: int) -> list[Entry]:
        """What one person said after the turn `since`, and what the bot said to them, less its quotes."""
        theirs = (turns.c.person == person) & (turns.c.id > since) & turns.c.quote.is_(None)
        return await self._entries(conversation, theirs & _up_to(mark), limit=CONTEXT_TURNS)

    async def said(self, conversation: str, message_id: str) -> Entry | None:
        return next(iter(await self._entries(conversation, turns.c.id.in_(turn_of(conversation, [message_id])))), None)

    async def question_before(self, conversation: str, entry: Entry) -> str:
        """The text of the person's message that it replies to. Empty if there is none."""
        asked = await self._entries(conversation, (turns.c.id == entry.reply_to) & (turns.c.speaker == "user"))
        return asked[0].text if asked else ""

    async def has_abstained_since(self, conversation: str, entry: Entry) -> bool:
        unknown = turns.c.id.in_(select(answers.c.turn).where(answers.c.unknown, answers.c.turn > entry.id))
        return bool(await self._entries(conversation, unknown))

    async def cited(self, conversation: str, message_id: str | None, *, steps: bool = True) -> Entry | None:
        """That message, or else the last reply, provided that it has citations or was approved.

        Without `steps`, the last reply is never a step of the guide, which answers no question.
        """
        replies = (turns.c.speaker == "bot") & (true() if steps else turns.c.reply_to.is_not(None))
        which = turns.c.id.in_(turn_of(conversation, [message_id])) if message_id else replies
        entries = await self._entries(conversation, which, limit=CONTEXT_TURNS)
        return next((entry for entry in reversed(entries) if entry.citations or entry.approved), None)

    async def author(self, conversation: str, message_id: str) -> str | None:
        query = select(turns.c.person).where(turns.c.id.in_(turn_of(conversation, [message_id])))
        async with self._database.read() as connection:
            person: str | None = await connection.scalar(query.where(turns.c.speaker == "user"))
        return person

    async def amend(self, conversation: str, message_id: str, text: str) -> None:
        edited = turns.c.id.in_(turn_of(conversation, [message_id])) & (turns.c.speaker == "user")
        await self._revise(edited, text=text)

    async def entitle(self, turn: int, titles: Sequence[str]) -> None:
        """The titles of the documents that a turn shared lead its text, and so become the topic."""
        await self._revise(turns.c.id == turn, titles=titles)

    async def erase(self, conversation: str, message_ids: Collection[str]) -> None:
        await self._erase(
            turns.c.id.in_(turn_of(conversation, message_ids)),
            (offers.c.conversation == conversation) & offers.c.target.in_(message_ids),
        )

    async def erase_quotes(self, quote_ids: Collection[str]) -> None:
        """The bot's own record of having sent them holds their words too."""
        await self._erase(turns.c.quote.in_(quote_ids), false())
        await self._database.scrub()

    async def reset(self, conversation: str, mark: int) -> None:
        await self._erase((turns.c.conversation == conversation) & _up_to(mark), offers.c.conversation == conversation)
        await self._database.scrub()

    async def forget(self, person: str, mark: int) -> None:
        """Erase their messages everywhere, and the bot's replies to them."""
        await self._erase(
            (turns.c.person == person) & _up_to(mark), (offers.c.person == person) | (offers.c.target_author == person)
        )
        await self._database.scrub()

    async def move(self, old: Place, new: Place) -> None:
        """Receipts stay behind: message ids start afresh in the new conversation."""
        async with self._database.write() as connection:
            moving = update(turns).where(turns.c.conversation == old.conversation)
            await connection.execute(moving.values(conversation=new.conversation, space=new.space))

    async def prune(self) -> None:
        now = time.time()
        newer = func.row_number().over(partition_by=turns.c.conversation, order_by=turns.c.id.desc())
        ranked = select(turns.c.id, newer.label("rank")).subquery()
        surplus = select(ranked.c.id).where(ranked.c.rank > self._settings.history_messages)
        await self._erase(
            (turns.c.time < now - self._settings.history_days * DAY) | turns.c.id.in_(surplus),
            offers.c.time < now - DAY,
        )
        async with self._database.write() as connection:
            stale = receipts.c.turn.is_(None) & (receipts.c.time < now - _RECEIPT_SECONDS)
            await connection.execute(delete(receipts).where(stale))
            await connection.execute(delete(inbox).where(inbox.c.turn.is_(None), inbox.c.time < now - DAY))
        await self._database.scrub()

    async def _revise(self, which: ColumnElement[bool], **fields: object) -> None:
        async with self._database.write() as connection:
            if sealed := await connection.scalar(select(turns.c.body).where(which)):
                body = self._cipher.seal(self._cipher.unseal(sealed) | fields)
                await connection.execute(update(turns).where(which).values(body=body))

    async def _erase(self, which_turns: ColumnElement[bool], which_offers: ColumnElement[bool]) -> None:
        async with self._database.write() as connection:
            await connection.execute(delete(turns).where(which_turns))
            await connection.execute(delete(offers).where(which_offers))

    async def _record_all(self, arrivals: Sequence[_Arrival]) -> list[int | None]:
        """The number of statements does not grow with the number of messages that are only stored."""
        async with self._database.write() as connection:
            unseen = await _receive(connection, [each.key for each in arrivals])
            firsts = {each.key: place for place, each in reversed(list(enumerate(arrivals))) if each.key in unseen}
            if not (places := sorted(firsts.values())):
                return [None] * len(arrivals)
            fresh = [arrivals[place] for place in places]
            rows = [self._row(each.message) for each in fresh]
            ids = sorted(await connection.scalars(insert(turns).returning(turns.c.id), rows))
            links = [
                {"new": turn, "here": each.key[0], "said": each.key[1], "target": each.message.reply_to}
                for each, turn in zip(fresh, ids, strict=True)
            ]
            if replies := [link for link in links if link["target"]]:
                await connection.execute(_LINK_REPLY, replies)
            await connection.execute(_LINK_RECEIPT, links)
            for each, turn in zip(fresh, ids, strict=True):
                if each.written_in:
                    await _receive(connection, [(each.written_in.conversation, each.message.id)], turn)
                if each.owed is not None:
                    await connection.execute(each.owed.values(turn=turn))
            await connection.execute(self._trim, links)
        made = dict(zip(places, ids, strict=True))
        return [made.get(place) for place in range(len(arrivals))]

    def _sealed(self, reply: Reply) -> bytes:
        citations = list(map(asdict, reply.citations))
        return self._cipher.seal({"text": reply.text, "citations": citations, "approved": reply.approved})

    def _row(self, message: Message) -> dict[str, object]:
        return {
            "conversation": message.place.conversation,
            "space": message.place.space,
            "person": message.author.id,
            "speaker": "user",
            "time": message.time,
            "body": self._cipher.seal({"text": message.words, "author": message.author.name}),
        }

    async def _append(
        self, connection: AsyncConnection, conversation: str, message_ids: Sequence[str], **columns: object
    ) -> int:
        row = {"conversation": conversation, "speaker": "bot", "time": time.time(), **columns}
        turn: int = (await connection.execute(insert(turns).returning(turns.c.id), row)).scalar_one()
        await _receive(connection, [(conversation, message_id) for message_id in message_ids], turn)
        await connection.execute(self._trim, {"here": conversation})
        return turn

    async def _entries(self, conversation: str, which: ColumnElement[bool], *, limit: int = 1) -> list[Entry]:
        query = select(turns).where(turns.c.conversation == conversation, which).order_by(turns.c.id.desc())
        async with self._database.read() as connection:
            rows = (await connection.execute(query.limit(limit))).all()
        return [self._entry(row) for row in reversed(rows)]

    def _entry(self, row: Row[*tuple[Any, ...]]) -> Entry:
        body = self._cipher.unseal(row.body)
        citations = tuple(Citation(**fields) for fields in body.get("citations", ()))
        text = "\n".join([*body["titles"], without_links(body["text"])]).strip() if "titles" in body else body["text"]
        approved = body.get("approved", False)
        return Entry(row.id, row.speaker, text, body.get("author"), row.time, row.reply_to, citations, approved)


def _up_to(mark: int) -> ColumnElement[bool]:
    """Events are served in order, so the bot's turns past the mark answer messages before it."""
    return (turns.c.id <= mark) | (turns.c.speaker == "bot")


def turn_of(conversation: str, message_ids: Collection[str]) -> Select[Any]:
    return select(receipts.c.turn).where(receipts.c.conversation == conversation, receipts.c.message.in_(message_ids))


async def _mark(connection: AsyncConnection) -> int:
    return await connection.scalar(select(func.max(turns.c.id))) or 0


async def _receive(
    connection: AsyncConnection, messages: Sequence[tuple[str, str]], turn: int | None = None
) -> set[tuple[str, str]]:
    """Takes conversations and message ids, and returns those that had no receipt yet."""
    if not messages:
        return set()
    rows = [{"conversation": here, "message": said, "turn": turn, "time": time.time()} for here, said in messages]
    new = upsert(connection, receipts).on_conflict_do_nothing().returning(receipts.c.conversation, receipts.c.message)
    return {(row.conversation, row.message) for row in await connection.execute(new, rows)}
