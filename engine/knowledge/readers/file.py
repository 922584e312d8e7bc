"""What a reader is given, and what it may say besides its documents."""

from dataclasses import dataclass
from pathlib import PurePosixPath
from posixpath import splitext
from typing import Self

from engine.errors import QuothError

_ENCODINGS = [
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp874"),
    *("gb18030", "big5", "cp932", "cp949"),
]


class NotADocumentError(QuothError):
    """Skipped in a folder or a site, and a failure when asked for by name."""


@dataclass(frozen=True)
class File:
    name: str
    """Becomes the id of the file's document."""
    suffix: str
    """Names the format, in lower case, as in ".md"."""
    data: bytes
    link: str | None = None

    @classmethod
    def named(cls, name: str, data: bytes, link: str | None = None) -> Self:
        return cls(name, suffix_of(name), data, link)

    @property
    def title(self) -> str:
        """For a document that states none."""
        return PurePosixPath(self.name).stem.replace("_", " ")

    def text(self) -> str:
        """With one newline for every line end."""
        from chardet import detect

        encoding = detect(self.data, max_bytes=len(self.data) + 1, include_encodings=_ENCODINGS)["encoding"]
        text = self.data.decode(encoding or "utf-8", errors="replace")
        if "\0" in text:
            raise QuothError("It holds binary data, not text. Save it as UTF-8 text.")
        return text.replace("\r\n", "\n").replace("\r", "\n").replace("\ufeff", "").rstrip("\x1a")


@dataclass(frozen=True)
class BadRow:
    reason: str
    """Names the line or row."""
    text: str = ""


@dataclass(frozen=True)
class Remark:
    """Something that whoever added the file should know, though nothing failed."""

    text: str


def suffix_of(name: str) -> str:
    return splitext(name)[1].lower()


def web_link(text: str) -> str | None:
    """Only a web address is fit to be a citation's link."""
    return text if text.lower().startswith(("http://", "https://")) and len(text.split()) == 1 else None
