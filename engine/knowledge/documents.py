"""Documents as readers produce them, and passages as the library stores them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True)
class Section:
    text: str
    """Plain text. Paragraphs are parted by a blank line; code keeps its backticks or fences."""
    heading: str | None = None
    """The path of headings above the text, joined by " › ", without the document's title."""
    position: str | None = None
    """Such as "page 3", "slide 2" or "row 14"."""
    link: str | None = None


@dataclass(frozen=True)
class Document:
    id: str
    title: str
    sections: tuple[Section, ...]
    link: str | None = None


@dataclass(frozen=True)
class Shelf:
    """Passages that have the same readers: a whole space, or one audience in it."""

    space: str
    audience: str = ""


@dataclass(frozen=True)
class Wording:
    """All of a passage that an encoder sees."""

    title: str
    heading: str | None
    text: str


@dataclass(frozen=True)
class Encoding:
    """What is computed for a passage at learn time. The library stores it without looking inside."""

    keys: bytes
    """What the indexes are built from."""
    sketch: bytes
    """What the ranker reads, for candidates only."""


@dataclass(frozen=True)
class Passage:
    id: int
    document: str
    title: str
    text: str
    heading: str | None = None
    position: str | None = None
    link: str | None = None
    sketch: bytes = b""


class PassageEncoder(Protocol):
    """Implemented by the ranker's encoder, and by a scripted one in tests."""

    @property
    def name(self) -> str:
        """Changes whenever stored encodings would."""

    async def encode(self, wordings: Sequence[Wording], /) -> list[Encoding]: ...
