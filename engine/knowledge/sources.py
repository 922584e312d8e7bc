"""Where documents come from, and what became of them."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import PurePath
from typing import Literal

from engine.errors import QuothError
from engine.knowledge.documents import Shelf
from engine.knowledge.readers.file import File

Kind = Literal["path", "upload", "web", "link", "zim"]
"""The operator gives a path, a web address or a ZIM archive. An upload or a link comes from chat."""

State = Literal["added", "updated", "unchanged", "removed", "skipped", "failed"]


@dataclass(frozen=True)
class Outcome:
    """What became of one file or page, or of one bad row in it. Only parts of a folder or a site are skipped."""

    name: str
    state: State
    detail: str = ""


@dataclass(frozen=True)
class Origin:
    shelf: Shelf
    kind: Kind
    location: str
    """An absolute path, an upload's name or a URL. A path is for the operator's eyes only."""


@dataclass(frozen=True)
class Source:
    id: int
    origin: Origin
    documents: int
    checked: float
    """When it was last learned or refreshed, in seconds since the epoch. Zero until its first learn has ended."""

    @property
    def name(self) -> str:
        """Fit to show in chat."""
        return PurePath(self.origin.location).name if self.origin.kind in ("path", "zim") else self.origin.location


@dataclass(frozen=True)
class Entry:
    """A file or page that a source holds now."""

    location: str
    name: str
    stamp: str | None
    """Differs whenever the content may. Without one, the content is always read."""
    load: Callable[[], Awaitable[File]]


@dataclass(frozen=True)
class Gone:
    """A file or page that is certainly no longer in its source."""

    location: str


class GoneError(QuothError):
    """Loading an entry showed that it is gone."""


Finding = Entry | Gone | Outcome
