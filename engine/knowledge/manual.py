"""Quoth's own manual, which it answers from when it is asked about itself."""

from dataclasses import replace
from pathlib import Path

from engine.knowledge.documents import Document
from engine.knowledge.readers.file import File
from engine.knowledge.readers.formats import read

_ENGINE = Path(__file__).parents[1]


def read_manual() -> list[Document]:
    """A wheel holds the pages inside the package; a checkout holds them under docs/."""
    pages = sorted((_ENGINE / "manual").glob("*.md")) or sorted((_ENGINE.parent / "docs" / "manual").glob("*.md"))
    found = [item for page in pages for item in read(File.named(f"quoth-manual/{page.name}", page.read_bytes()))]
    return [replace(item, title=f"Quoth manual: {item.title}") for item in found if isinstance(item, Document)]
