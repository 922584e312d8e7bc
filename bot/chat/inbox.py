"""Requests that are still owed an answer, kept so that a restart can give it."""

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import asdict, dataclass, replace

from sqlalchemy import ColumnElement, Delete, Insert, Update, delete, func, insert, update

from bot.chat.cipher import Cipher
from bot.chat.events import Place, Platform
from bot.chat.outlet import Outlet, Post, Span
from bot.chat.persisting import persist
from bot.chat.tables import inbox
from engine.database import Database


@dataclass(frozen=True, kw_only=True)
class Request:
    """A question or a command, without its words: a question's are in its turn, and a command's are not kept."""

    id: str
    place: Place
    person: str
    time: float
    command: str | None = None
    token: str | None = None
    kept: bool
    """It is in the inbox, as no request is from the terminal or from someone who has opted out."""
    turn: int | None = None
    sent: tuple[str, ...] = ()
    """The ids of the messages that the bot has sent for it."""
    answer_from: int | None = None
    """Where in `sent` its answer begins. None while answering takes more than its turn holds, such as a file."""


class Inbox:
    def __init__(self, database: Database, cipher: Cipher) -> None:
        self._database = database
        self._cipher = cipher

    def entry(self, request: Request) -> Insert | None:
        """For the transaction that takes the request, so that none has a receipt without being owed its answer."""
        if not request.kept:
            return None
        place = asdict(replace(request.place, title=""))
        body = {"place": place, "person": request.person, "command": request.command, "token": request.token}
        return insert(inbox).values(
            conversation=request.place.conversation,
            message=request.id,
            time=request.time,
            body=self._cipher.seal(body),
            sent=[],
            answer_from=request.answer_from,
        )

    async def unanswered(self, platform: Platform) -> list[Request]:
        """In the order of their arrival."""
        theirs = inbox.select().where(inbox.c.conversation.startswith(f"{platform}:")).order_by(inbox.c.id)
        async with self._database.read() as connection:
            rows = (await connection.execute(theirs)).all()
        requests = []
        for row in rows:
            body = self._cipher.unseal(row.body)
            body |= {"place": Place(**body["place"]), "sent": tuple(row.sent), "answer_from": row.answer_from}
            requests.append(Request(id=row.message, time=row.time, kept=True, turn=row.turn, **body))
        return requests

    async def note_sent(self, request: Request, sent: Sequence[str]) -> None:
        await self._write(update(inbox).where(_row_of(request)).values(sent=list(sent)))

    async def begin_answer(self, turn: int) -> None:
        """The question's documents have been read, and whatever is sent from now on is its answer."""
        await self._write(update(inbox).filter_by(turn=turn).values(answer_from=func.json_array_length(inbox.c.sent)))

    async def settle(self, request: Request) -> None:
        await self._write(delete(inbox).where(_row_of(request)))

    async def _write(self, statement: Update | Delete) -> None:
        async def write() -> None:
            async with self._database.write() as connection:
                await connection.execute(statement)

        await persist(write)


class NotingOutlet:
    """Notes in the inbox each message that it sends, so that a restart edits it rather than sends another."""

    def __init__(self, outlet: Outlet, box: Inbox, request: Request) -> None:
        self._outlet = outlet
        self._inbox = box
        self._request = request
        self._sent = list(request.sent)

    @property
    def edit_interval(self) -> float:
        return self._outlet.edit_interval

    def fits(self, spans: Sequence[Span]) -> bool:
        return self._outlet.fits(spans)

    def typing(self) -> AbstractAsyncContextManager[object]:
        return self._outlet.typing()

    async def send(self, post: Post) -> str:
        self._sent.append(message_id := await self._outlet.send(post))
        await self._inbox.note_sent(self._request, self._sent)
        return message_id

    async def edit(self, message_id: str, post: Post) -> None:
        await self._outlet.edit(message_id, post)


def _row_of(request: Request) -> ColumnElement[bool]:
    return (inbox.c.conversation == request.place.conversation) & (inbox.c.message == request.id)
