"""Quotes read from JSON Lines, JSON, spreadsheets and fortune files."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from engine.errors import QuothError
from engine.knowledge.limits import check_file_size
from engine.knowledge.readers.file import File
from engine.knowledge.readers.rows import Row, read_tables, tidy_header
from engine.quotes.export import unguard
from engine.quotes.quote import Quote
from engine.quotes.wording import fault

# Of several names in one row, the earliest here wins.
_NAMES = {
    "id": ("id",),
    "text": (
        *("text", "quote", "quote text", "quotetext", "quotation", "proverb", "saying", "idiom"),
        *("content", "body", "phrase", "quotes", "proverbs", "sayings"),
    ),
    "author": ("author", "quote author", "quoteauthor", "author name", "speaker", "said by", "by", "who", "name"),
    "source": ("source", "work", "book"),
    "meaning": ("meaning", "definition", "explanation"),
    "situations": ("situations", "situation"),
}
_NUMBERED_SITUATION = re.compile(r"situation \d+")
_LISTS = (*_NAMES["text"], "items", "data", "results", "entries")
_MARKS_ONLY = re.compile(r"[`~=*#.\s-]+(?:(?<=```)\w+)?")
_FORTUNE_END = re.compile(r"^%%?[ \t]*$", re.MULTILINE)
_ATTRIBUTION = re.compile(r"\n[ \t]*(?:--|[—―])[ \t]*([^\s-].*(?:\n[ \t]+[^\s-].*){0,3})\Z")
_WORK = re.compile(r'(.+?),\s+["“]([^"”]+)["”]')

# Where a record is, and its fields, or the reason that it has none.
_Record = tuple[str, Mapping[str, object] | str]


@dataclass(frozen=True)
class Skipped:
    place: str
    """As in "line 3"."""
    reason: str


@dataclass(frozen=True)
class QuoteFile:
    quotes: tuple[Quote, ...]
    """One without an id of its own is named after its place, as in "line-3"."""
    skipped: tuple[Skipped, ...]


def read_quotes(path: Path) -> QuoteFile:
    try:
        check_file_size(path.stat().st_size)
        records = list(_records(File.named(path.name, path.read_bytes())))
        if not records:
            raise QuothError("It holds no quotes.")
    except OSError as error:
        raise QuothError(f"I can't read {path}: {error.strerror}.") from error
    except RecursionError as error:
        raise QuothError(f"I can't read {path}. It is too deeply nested.") from error
    except QuothError as error:
        raise QuothError(f"I can't read {path}. {error}") from error
    quotes, skipped = [], []
    for place, fields in records:
        try:
            quotes.append(_quote(place, fields))
        except QuothError as error:
            skipped.append(Skipped(place, str(error)))
    return QuoteFile(tuple(quotes), tuple(skipped))


def _records(file: File) -> Iterator[_Record]:
    if file.suffix in (".csv", ".tsv", ".xlsx"):
        return _rows(file)
    if file.suffix in (".json", ".jsonl", ".ndjson"):
        return _json(file.text(), by_line=file.suffix != ".json")
    text = file.text()
    if _FORTUNE_END.search(text):
        return _fortunes(text)
    raise QuothError("Name it .csv, .tsv, .xlsx, .json or .jsonl, or put a line that holds only % after each quote.")


def _quote(place: str, fields: Mapping[str, object] | str) -> Quote:
    if isinstance(fields, str):
        raise QuothError(fields)
    named = {_name(key): value for key, value in fields.items() if value not in (None, "", [])}
    values = {field: next((named[name] for name in names if name in named), None) for field, names in _NAMES.items()}
    listed = values.pop("situations")
    situations = [*listed] if isinstance(listed, list) else [listed]
    situations += [value for name, value in named.items() if _NUMBERED_SITUATION.fullmatch(name)]
    words = {field: _words(field, value) for field, value in values.items()}
    quote = Quote(
        words["id"] or place.replace(" ", "-"),
        words["text"] or "",
        words["author"],
        words["source"],
        words["meaning"],
        tuple(filter(None, (_words("situation", situation) for situation in situations))),
    )
    if reason := fault(quote):
        raise QuothError(reason)
    if _MARKS_ONLY.fullmatch(quote.text):
        raise QuothError("Its text has no words.")
    return quote


def _name(key: str) -> str:
    return tidy_header(key).casefold()


def _words(field: str, value: object) -> str | None:
    if isinstance(value, dict | list | bool):
        raise QuothError(f"Its {field} is not text.")
    return None if value is None else str(value).strip() or None


def _json(text: str, *, by_line: bool) -> Iterator[_Record]:
    """People give each of the two formats the other's suffix."""
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    try:
        whole = json.loads(text)
    except ValueError as error:
        if not by_line and lines and getattr(error, "msg", "") != "Extra data":
            raise QuothError(f"It is not valid JSON: {error}.") from error
    else:
        for number, fields in enumerate(_entries(whole), 1):
            yield f"entry {number}", fields
        return
    for number, line in lines:
        try:
            value = json.loads(line)
        except ValueError:
            yield f"line {number}", "It is not valid JSON."
        else:
            yield f"line {number}", _fields(value)


def _entries(value: object) -> Iterator[Mapping[str, object] | str]:
    """Collections wrap their lists in objects, often one for each theme or with one key for each quote."""
    if isinstance(value, list):
        for item in value:
            yield from (list(_entries(item)) if isinstance(item, dict | list) else None) or [_fields(item)]
    elif isinstance(value, dict):
        if any(_name(key) in _NAMES["text"] and isinstance(item, str) for key, item in value.items()):
            yield value
            return
        credit = {key: item for key, item in value.items() if _name(key) in ("author", "source")}
        groups = {key: item for key, item in value.items() if _name(key) in _LISTS}
        # An object that describes one quote and lacks its text has lists too: its tags are not quotes.
        is_record = any(_name(key) in ("id", "name", "author", "meaning", "situations", "tags") for key in value)
        for item in (groups if groups or is_record else value).values():
            yield from (entry if isinstance(entry, str) else {**credit, **entry} for entry in _entries(item))


def _fields(value: object) -> Mapping[str, object] | str:
    if isinstance(value, str):
        return {"text": value}
    return value if isinstance(value, dict) else "It is neither an object nor text."


def _rows(file: File) -> Iterator[_Record]:
    try:
        tables = read_tables(file, _NAMES["text"])
    except QuothError:
        raise
    except Exception as error:  # On a damaged workbook, the parser raises every kind of exception.
        raise QuothError(f"It is damaged, or it is not really a {file.suffix} file. Save a fresh copy.") from error
    usable = [table for table in tables if table.column(_NAMES["text"]) is not None]
    if tables and not usable:
        raise QuothError("No column is headed text or quote. Add a first row that names the columns: text,author")
    for table in tables:
        if table not in usable:
            yield f"sheet {table.sheet}", "No column is headed text or quote."
            continue
        for row in table.rows:
            yield f"{table.sheet or ''} row {row.number}".lstrip(), _cells(table.headers, row)


def _cells(headers: Sequence[str], row: Row) -> Mapping[str, object] | str:
    if len(row.cells) > len(headers):
        return "It has more cells than the header. Put quotation marks around a value that holds the separator."
    return dict(zip(headers, map(unguard, row.cells), strict=False))


def _fortunes(text: str) -> Iterator[_Record]:
    for number, entry in enumerate(filter(None, map(str.strip, _FORTUNE_END.split(text))), 1):
        fields = {"text": entry}
        is_dialogue = entry.startswith(("--", "—", "―"))
        if not is_dialogue and (attribution := _ATTRIBUTION.search(entry)):
            credit = " ".join(attribution[1].split())
            author, source = work.groups() if (work := _WORK.fullmatch(credit)) else (credit, "")
            fields = {"text": entry[: attribution.start()], "author": author, "source": source}
        yield f"entry {number}", fields
