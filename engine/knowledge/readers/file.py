"""What a reader is given, and how it reports a part that it had to leave out."""

from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Self

from engine.errors import QuothError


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
        return cls(name, PurePosixPath(name).suffix.lower(), data, link)

    @property
    def title(self) -> str:
        """For a document that states none."""
        return PurePosixPath(self.name).stem.replace("_", " ")

    def text(self) -> str:
        """With "\\n" for every line end."""
        from charset_normalizer import from_bytes

        decoded = from_bytes(self.data, cp_isolation=_ENCODINGS, threshold=1.0, preemptive_behaviour=False).best()
        if decoded is None or "\0" in (text := str(decoded)):
            raise QuothError("It does not hold text that I can decode. Save it as UTF-8.")
        return text.replace("\r\n", "\n").replace("\r", "\n")


@dataclass(frozen=True)
class BadRow:
    reason: str
    """Names the line or row."""
    text: str


_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "cp1252", "cp1251", "gb18030", "cp932"]
