"""Gathers headings and paragraphs into sections."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

from engine.knowledge.documents import Document, Section
from engine.knowledge.readers.file import File


@dataclass(frozen=True)
class Heading:
    level: int
    text: str
    link: str | None = None


Block = Heading | str


def outline(file: File, blocks: Iterable[Block], title: str | None = None) -> Document:
    """An opening top-level heading is the title, in preference to `title`, if it outranks all others or repeats it."""
    blocks, title = list(blocks), title or file.title
    tops = [block for block in blocks if isinstance(block, Heading) and block.level <= 1]
    opens = tops and blocks[0] is tops[0]
    if opens and (tops[0].text.casefold() == title.casefold() or all(tops[0].level < top.level for top in tops[1:])):
        title, blocks = tops[0].text, blocks[1:]
    return Document(file.name, title, sections(blocks))


def sections(blocks: Iterable[Block]) -> tuple[Section, ...]:
    found: list[Section] = []
    path: list[Heading] = []
    for _, run in groupby(blocks, type):
        paragraphs = []
        for block in run:
            if isinstance(block, Heading):
                path = [*(above for above in path if above.level < block.level), block]
            else:
                paragraphs.append(block)
        if paragraphs:
            link = next((heading.link for heading in reversed(path) if heading.link), None)
            found.append(Section("\n\n".join(paragraphs), " › ".join(each.text for each in path) or None, link=link))
    return tuple(found)
