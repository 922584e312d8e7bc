"""What the chat asks adapters to show."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Literal, Protocol

from bot.chat.events import Place

MAX_UPLOAD_BYTES = 10 * 2**20  # Discord's limit, the lower of the two.


@dataclass(frozen=True)
class Span:
    """Text that must appear as it is. Styles do not nest."""

    text: str
    style: Literal["plain", "bold", "italic", "code", "block"] = "plain"
    link: str | None = None
    language: str = ""


@dataclass(frozen=True)
class Button:
    label: str
    data: str
    """At most 64 bytes."""
    row: int = 0


@dataclass(frozen=True)
class Upload:
    name: str
    data: bytes


@dataclass(frozen=True)
class Post:
    spans: tuple[Span, ...]
    buttons: tuple[Button, ...] = ()
    image: bytes | None = None
    """A PNG."""
    private: bool = False
    """For the caller's eyes only, where the platform can do that."""
    file: Upload | None = None
    """Only in a new post that has little text and no image."""


class Undeliverable(Exception):
    """The platform refuses for good: the bot is blocked, lacks a permission, or the message is gone.

    Also raised for an outage that has lasted longer than `outages.outlast` waits.
    """


class Outlet(Protocol):
    """Where the answer to one event goes. It waits out rate limits and outages itself, and never pings anyone."""

    @property
    def edit_interval(self) -> float:
        """The least number of seconds between edits of a streaming message."""

    def fits(self, spans: Sequence[Span]) -> bool:
        """Whether these, once rendered, are within one message's limits."""

    def typing(self) -> AbstractAsyncContextManager[object]: ...

    async def send(self, post: Post) -> str:
        """Returns the new message's id."""

    async def edit(self, message_id: str, post: Post) -> None: ...


@dataclass(frozen=True)
class Thread:
    place: Place
    outlet: Outlet


OpenThread = Callable[[], Awaitable[Thread | None]]
"""Opens a thread on a message, or finds the one that it has. None when the platform refuses."""
