"""FAQ and fact tables, in spreadsheets and in JSON. Each row is a section, or a document if it has an id and a text."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from engine.errors import QuothError
from engine.knowledge.documents import Document, Section
from engine.knowledge.readers.file import BadRow, File, NotADocumentError, web_link
from engine.knowledge.readers.rows import Table, describe_row, read_tables, tidy_header

_QUESTIONS = ("question", "questions", "q", "title")
_ANSWERS = ("answer", "answers", "a", "text", "content", "body")
_LINKS = ("link", "url")
_NOTE_WORDS = 12
_DECODER = json.JSONDecoder(strict=False)


@dataclass(frozen=True)
class _Record:
    position: str
    fields: Mapping[str, str]
    """By tidied header."""

    def get(self, *names: str) -> str:
        return next(filter(None, map(self._folded.get, names)), "")

    @cached_property
    def _folded(self) -> dict[str, str]:
        return {header.casefold(): value for header, value in self.fields.items()}


def read_spreadsheet(file: File) -> Iterator[Document | BadRow]:
    sections = []
    for table in read_tables(file, ("question", "answer")):
        sheet = f"{table.sheet}, " if table.sheet else ""
        for row in table.preamble:
            if len((note := describe_row((), row.cells)).split()) >= _NOTE_WORDS:
                sections.append(Section(note, position=f"{sheet}row {row.number}"))
        for row in table.rows:
            if file.suffix != ".xlsx" and _overflows(table, row.cells):
                yield BadRow(
                    f"Row {row.number} has more values than the header. Put quotation marks around each value."
                )
            else:
                sections.append(_section(f"{sheet}row {row.number}", table.headers, row.cells))
    yield Document(file.name, file.title, tuple(sections))


def read_json(file: File) -> Iterator[Document | BadRow]:
    """Takes JSON and JSON Lines under either name."""
    text = file.text()
    try:
        value = _DECODER.decode(text)
    except json.JSONDecodeError as error:
        if error.msg != "Extra data" and (file.suffix == ".json" or text.lstrip().startswith("[")):
            raise QuothError(f"Line {error.lineno} is not valid JSON: {error.msg}.") from error
        return _documents(file, _lines(text))
    if file.suffix != ".json" and "\n" not in text.strip() and isinstance(value, dict):
        return _documents(file, _lines(text))
    tables = list(_arrays("", value))
    if not tables:
        raise NotADocumentError("It is not a table. Save it as a list of objects, one for each row.")
    rows = [
        _record(f"{name}, row {number}" if len(tables) > 1 else f"row {number}", row)
        for name, table in tables
        for number, row in enumerate(table, 1)
    ]
    return _documents(file, rows)


def _lines(text: str) -> list[_Record | BadRow]:
    rows: list[_Record | BadRow] = []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip():
                rows.append(_record(f"row {number}", _DECODER.decode(line)))
        except ValueError:
            rows.append(BadRow(f"Line {number} is not valid JSON.", line))
    return rows


def _overflows(table: Table, cells: Sequence[str]) -> bool:
    """An unquoted separator has shifted the row's values, so that they would get the wrong headers."""
    return len(cells) > len(table.headers) > 1


def _arrays(name: str, value: object) -> Iterator[tuple[str, list[object]]]:
    """Every list of objects, however it is wrapped. An object whose keys are questions counts as one."""
    if isinstance(value, list) and any(isinstance(row, dict) for row in value):
        yield name, value
    elif isinstance(value, dict):
        if value and all(key.endswith(("?", "？")) for key in value):
            yield name, [{"question": key, "answer": answer} for key, answer in value.items()]
        elif {"text", "answer"} & {key.casefold() for key in value}:
            yield name, [value]
        else:
            for key, inner in value.items():
                yield from _arrays(key, inner)


def _record(position: str, row: object) -> _Record | BadRow:
    if not isinstance(row, dict):
        return BadRow(f"{_opening(position)} is not a JSON object.")
    return _Record(position, {_header(key): _plain(value) for key, value in row.items()})


@lru_cache(maxsize=256)
def _header(key: str) -> str:
    return tidy_header(_plain(key))


def _plain(value: object) -> str:
    match value:
        case None:
            return ""
        case str():
            return value.encode(errors="replace").decode().replace("\r\n", "\n").strip()
        case list():
            return ", ".join(filter(None, map(_plain, value)))
        case dict():
            return describe_row([_header(key) for key in value], [_plain(each) for each in value.values()])
    return json.dumps(value)


def _documents(file: File, rows: Sequence[_Record | BadRow]) -> Iterator[Document | BadRow]:
    has_documents = any(isinstance(row, _Record) and row.get("id") and row.get("text") for row in rows)
    sections = []
    positions: dict[str, str] = {}
    for row in rows:
        if isinstance(row, BadRow):
            yield row
        elif not (has_documents and (key := row.get("id"))):
            sections.append(_section(row.position, list(row.fields), list(row.fields.values())))
        elif not (text := row.get("text")):
            yield BadRow(f"{_opening(row.position)} has no text.", key)
        elif positions.setdefault(key, row.position) != row.position or key == file.name:
            yield BadRow(f"{_opening(row.position)} has the id {key[:80]!r}, which is taken. Give it its own.")
        else:
            yield Document(key, row.get("title"), (Section(text),), web_link(row.get(*_LINKS)))
    yield Document(file.name, file.title, tuple(sections))


def _section(position: str, headers: Sequence[str], cells: Sequence[str]) -> Section:
    """A question becomes the heading of its answer, as it would be in a written FAQ."""
    record = _Record(position, dict(zip(headers, cells, strict=False)))
    link = web_link(record.get(*_LINKS))
    question, answer = record.get(*_QUESTIONS), record.get(*_ANSWERS)
    if not answer and {"Question", "Answer"} <= set(headers):
        return Section("")  # An unanswered question would be the best match for itself.
    if not answer or (not question and not record.get("text")):
        return Section(describe_row(headers, cells), position=position, link=link)
    others = describe_row(headers, ["" if cell in (question, answer, link) else cell for cell in cells])
    return Section(f"{answer}\n\n{others}".strip(), " ".join(question.split()) or None, position, link)


def _opening(position: str) -> str:
    return position[0].upper() + position[1:]
