"""JSON Lines."""

import json
from collections.abc import Iterator

from engine.knowledge.documents import Document, Section
from engine.knowledge.readers.file import BadRow, File


def read_json_lines(file: File) -> Iterator[Document | BadRow]:
    seen = set()
    for number, line in enumerate(file.text().split("\n"), 1):
        if not line.strip():
            continue
        try:
            row = json.loads(line)
            key, text = str(row["id"]), row["text"].strip()
        except (ValueError, LookupError, TypeError, AttributeError):
            yield BadRow(f"Line {number} is not a JSON object with an id and a text.", line)
            continue
        if key in seen:
            yield BadRow(f"Line {number} repeats the id {key!r}.", "")
            continue
        seen.add(key)
        yield Document(key, str(row.get("title") or ""), (Section(text),), row.get("link") or row.get("url"))
