"""Plain text."""

from collections.abc import Iterator

from engine.knowledge.documents import Document, Section
from engine.knowledge.readers.file import File


def read_text(file: File) -> Iterator[Document]:
    yield Document(file.name, file.title, (Section(file.text()),))
