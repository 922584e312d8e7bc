"""Turns a file into documents that are ready to be encoded."""

import hashlib
from dataclasses import dataclass
from urllib.parse import urldefrag

from engine.errors import QuothError
from engine.knowledge.documents import Document, Wording
from engine.knowledge.passages import split
from engine.knowledge.readers.file import BadRow, File, Remark
from engine.knowledge.readers.formats import read

_MAX_LABEL_CHARACTERS = 300


@dataclass(frozen=True)
class Piece:
    """A passage that has no id yet."""

    wording: Wording
    position: str | None
    link: str | None


@dataclass(frozen=True)
class Draft:
    key: str
    """The document's id."""
    digest: bytes
    pieces: tuple[Piece, ...]


@dataclass(frozen=True)
class Reading:
    drafts: tuple[Draft, ...]
    bad_rows: tuple[BadRow, ...]
    remarks: tuple[str, ...]


def draft(file: File) -> Reading:
    drafts: list[Draft] = []
    bad_rows: list[BadRow] = []
    remarks: list[str] = []
    for item in read(file):
        if isinstance(item, BadRow):
            bad_rows.append(item)
        elif isinstance(item, Remark):
            remarks.append(item.text)
        elif pieces := _pieces(item, item.link or file.link):
            drafts.append(Draft(item.id, hashlib.sha256(repr(pieces).encode()).digest()[:16], pieces))
    if not drafts:
        raise QuothError(bad_rows[0].reason if bad_rows else "It is empty: I found no text in it.")
    return Reading(tuple(drafts), tuple(bad_rows), tuple(remarks))


def _pieces(document: Document, link: str | None) -> tuple[Piece, ...]:
    title = document.title[:_MAX_LABEL_CHARACTERS]
    return tuple(
        Piece(
            Wording(title, section.heading and section.heading[-_MAX_LABEL_CHARACTERS:], section.text),
            section.position,
            most_specific(section.link, link),
        )
        for section in split(document)
    )


def most_specific(link: str | None, base: str | None) -> str | None:
    """A section's link may be a bare fragment, which means something only in a document that has an address."""
    if link and link.startswith("#"):
        return base and urldefrag(base).url + link
    return link or base
