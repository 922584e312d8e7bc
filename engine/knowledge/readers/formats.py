"""Which reader takes which file."""

from collections.abc import Iterator
from pathlib import PurePosixPath
from pkgutil import resolve_name

from engine.errors import QuothError
from engine.knowledge.documents import Document
from engine.knowledge.readers.file import BadRow, File

# Readers are named rather than imported, so that each library is loaded only for a file that needs it.
_READERS = {
    ".md": "markup:read_markdown",
    ".markdown": "markup:read_markdown",
    ".mdx": "markup:read_markdown",
    ".txt": "text:read_text",
    ".text": "text:read_text",
    ".jsonl": "records:read_json_lines",
    ".ndjson": "records:read_json_lines",
}


def format_of(name: str) -> str | None:
    suffix = PurePosixPath(name).suffix.lower()
    return suffix if suffix in _READERS else None


def read(file: File) -> Iterator[Document | BadRow]:
    if file.suffix not in _READERS:
        raise QuothError(f"I don't read this kind of file. Save it as one of: {', '.join(_READERS)}.")
    if not file.data:
        raise QuothError("It is empty.")
    yield from resolve_name(f"{__package__}.{_READERS[file.suffix]}")(file)
