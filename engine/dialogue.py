"""What goes into the engine and what comes out."""

from dataclasses import dataclass
from typing import Literal

from engine.knowledge.documents import Shelf

OPERATOR_SPACE = "default"
MAX_MESSAGE_CHARACTERS = 8_000

Status = Literal["grounded", "unknown", "chat"]


@dataclass(frozen=True)
class Turn:
    speaker: Literal["user", "bot"]
    text: str
    author: str | None = None
    time: float | None = None
    """Seconds since the epoch."""
    reply_to: int | None = None
    """The index of an earlier turn."""
    quoted: tuple[str, ...] = ()
    """The source sentences that a bot's turn rested on, so that they are not offered as news again."""


@dataclass(frozen=True)
class Scope:
    """The place where a reply will appear, which decides what it may draw on."""

    space: str = OPERATOR_SPACE
    audiences: frozenset[str] = frozenset()
    """The keys of this conversation and of its channel: documents restricted to either are visible."""
    persona: str | None = None
    """How the space's moderators want the bot to introduce itself."""

    def reads(self, shelf: Shelf) -> bool:
        return shelf == Shelf(OPERATOR_SPACE) or (shelf.space == self.space and shelf.audience in {"", *self.audiences})


@dataclass(frozen=True)
class Citation:
    document: str
    title: str
    excerpt: str
    """The source's exact words."""
    link: str | None = None
    location: str | None = None
    """The heading, page or row."""
    answer: str | None = None
    """The words of the excerpt that the span reader is sure answer the question."""


@dataclass(frozen=True)
class Progress:
    """The reply so far. It has passed the support check, and later events only add to it."""

    text: str


@dataclass(frozen=True)
class Reply:
    """The last event of every reply. Only `code` and fenced blocks in its text are markup."""

    text: str
    status: Status
    citations: tuple[Citation, ...] = ()
    verbatim: bool = False
    """The source's own words replaced some of the model's."""
    approved: bool = False
    """Moderators approved these very words. If they typed them, there are no citations."""


ReplyEvent = Progress | Reply


@dataclass(frozen=True)
class Findings:
    """Each document's best passage, best first, and the verdict on whether they answer the last turn."""

    hits: tuple[Citation, ...]
    answerable: bool
    confidence: float = 0.0
    """The probability that the last turn is a question that they answer."""


@dataclass(frozen=True)
class Goal:
    """A subject that a guide covers."""

    name: str
    facts: tuple[str, ...] = ()
    """What moderators typed. They are said in place of anything from the documents."""


@dataclass(frozen=True)
class GuideStep:
    covered: frozenset[int]
    """Places among the goals."""
    goal: int | None
    """The first that is not covered. None when the guide is over."""
    facts: tuple[Citation, ...] = ()
    """What the documents say of it."""
