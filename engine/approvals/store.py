"""Each space's approved answers, and whether the passages behind them still stand."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from sqlalchemy import bindparam, delete, insert, select, update

from engine.approvals.tables import approvals
from engine.database import Database
from engine.dialogue import OPERATOR_SPACE, Citation, Scope
from engine.errors import QuothError
from engine.knowledge.documents import Passage, Shelf
from engine.knowledge.tables import documents, passages, shelves
from engine.knowledge.terms import words

MAX_APPROVALS = 500
"""In one space."""

TOO_MANY = f"A community can have up to {MAX_APPROVALS} approved answers, so remove one first."
UNWATCHABLE = (
    "That answer's source isn't among this community's documents, or has changed, so I couldn't tell when the answer "
    "goes out of date. Add the source with /learn, or type the answer: `/approve QUESTION | ANSWER`."
)

_GAP = re.compile(r" … |\n\n")
_SIGN = re.compile(r"(?<=\w)[+#]+")
_IN_SPACES = approvals.select().where(approvals.c.space.in_(bindparam("spaces"))).order_by(approvals.c.id)


@dataclass(frozen=True)
class Ground:
    """Words that an answer rests on. A passage is known by its digest, since encoding it again changes its id."""

    document: str
    excerpt: str
    answer: str | None
    digest: str


@dataclass(frozen=True)
class Approval:
    id: int
    shelf: Shelf
    question: str
    reply: str
    grounds: tuple[Ground, ...]


def gist(question: str) -> tuple[str, ...]:
    """The same for questions that differ only in case and punctuation, though not for those on C, C++ and C#."""
    return (*words(question), *_SIGN.findall(question))


class Approvals:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def add(
        self, scope: Scope, audience: str, question: str, reply: str, citations: Sequence[Citation] = ()
    ) -> Approval:
        """It replaces its shelf's answer to the same question, and has no wider an audience than its sources."""
        grounds = []
        for citation in citations:
            if not (found := await self._holding(citation.document, citation.excerpt, scope)):
                raise QuothError(UNWATCHABLE)
            source_shelf, passage = found[0]
            audience = audience or source_shelf.audience
            grounds.append(Ground(citation.document, citation.excerpt, citation.answer, _digest(passage)))
        asked = select(approvals.c.id, approvals.c.audience, approvals.c.question).filter_by(space=scope.space)
        async with self._database.write() as connection:
            rows = (await connection.execute(asked)).all()
            same = [row.id for row in rows if row.audience == audience and gist(row.question) == gist(question)]
            if len(rows) - len(same) >= MAX_APPROVALS:
                raise QuothError(TOO_MANY)
            await connection.execute(delete(approvals).where(approvals.c.id.in_(same)))
            row = insert(approvals).values(
                space=scope.space, audience=audience, question=question, reply=reply, grounds=list(map(asdict, grounds))
            )
            number = (await connection.execute(row.returning(approvals.c.id))).scalar_one()
        return Approval(number, Shelf(scope.space, audience), question, reply, tuple(grounds))

    async def readable(self, scope: Scope) -> list[Approval]:
        """Oldest first, with the operator's."""
        async with self._database.read() as connection:
            rows = await connection.execute(_IN_SPACES, {"spaces": [scope.space, OPERATOR_SPACE]})
        return [
            Approval(row.id, shelf, row.question, row.reply, tuple(Ground(**fields) for fields in row.grounds))
            for row in rows
            if scope.reads(shelf := Shelf(row.space, row.audience))
        ]

    async def passages(self, approval: Approval, scope: Scope) -> list[Passage] | None:
        """One for each of its grounds. None if any has changed, has gone or may not be read in `scope`."""
        standing = []
        for ground in approval.grounds:
            found = await self._holding(ground.document, ground.excerpt, scope)
            if not (same := [passage for _, passage in found if _digest(passage) == ground.digest]):
                return None
            standing.append(same[0])
        return standing

    async def remove(self, approval: Approval) -> None:
        async with self._database.write() as connection:
            await connection.execute(delete(approvals).filter_by(id=approval.id))

    async def move_space(self, old: str, new: str) -> None:
        async with self._database.write() as connection:
            await connection.execute(update(approvals).filter_by(space=old).values(space=new))

    async def _holding(self, document: str, excerpt: str, scope: Scope) -> list[tuple[Shelf, Passage]]:
        """The passages of that document which hold the excerpt, those with the widest audience first."""
        row, pieces = passages.c, _GAP.split(excerpt)
        columns = (row.id, documents.c.key, row.title, row.text, row.heading, row.position, row.link)
        query = (
            select(shelves.c.space, shelves.c.audience, *columns)
            .select_from(passages.join(documents).join(shelves, shelves.c.id == row.shelf_id))
            .where(documents.c.key == document, shelves.c.space.in_([scope.space, OPERATOR_SPACE]))
            .where(row.text.contains(pieces[0], autoescape=True))
            .order_by(shelves.c.audience, row.id)
        )
        async with self._database.read() as connection:
            rows = await connection.execute(query)
        found = [(Shelf(space, audience), Passage(*fields)) for space, audience, *fields in rows]
        return [(at, each) for at, each in found if scope.reads(at) and all(piece in each.text for piece in pieces)]


def _digest(passage: Passage) -> str:
    return hashlib.sha256(f"{passage.heading}\n{passage.text}".encode()).hexdigest()
