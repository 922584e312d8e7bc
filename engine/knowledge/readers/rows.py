"""Tables as people save them: any separator, a title above the header, blank rows, headers in any case."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, time
from io import StringIO
from itertools import islice, zip_longest

from engine.errors import QuothError
from engine.knowledge.limits import MAX_FILE_BYTES
from engine.knowledge.readers.archives import checked_zip
from engine.knowledge.readers.file import File

_SEPARATORS = "\t,;|"
_SAMPLE_ROWS = 200
_DECLARED_SEPARATOR = re.compile(r'"?sep=(.)"?\n', re.IGNORECASE)
_AMOUNT = re.compile(r"(?!(?:19|20)\d\d$)[^\w\s]{0,2} ?\d[\d\W]*")
_CURRENCY = re.compile(r"[$€£¥₹]")


@dataclass(frozen=True)
class Row:
    number: int
    """As a spreadsheet shows it."""
    cells: tuple[str, ...]


@dataclass(frozen=True)
class Table:
    sheet: str | None
    """Only where a file holds several tables."""
    headers: tuple[str, ...]
    """Tidied by `tidy_header`. Empty when the table has none."""
    rows: tuple[Row, ...]
    preamble: tuple[Row, ...] = ()
    """The title and notes above the header."""

    def column(self, names: Iterable[str]) -> int | None:
        """The column of the first of these lower-case names that is a header."""
        folded = [header.casefold() for header in self.headers]
        return next((folded.index(name) for name in names if name in folded), None)


def read_tables(file: File, expected: Collection[str] = ()) -> list[Table]:
    """Read CSV, TSV or XLSX. A row that holds one of the lower-case names in `expected` is taken as the header."""
    sheets = _worksheets(file) if file.suffix == ".xlsx" else [("", _delimited(file.text()))]
    filled = [(name, rows) for name, grid in sheets if (rows := _filled_rows(grid))]
    return [_table(name if len(filled) > 1 else None, rows, expected) for name, rows in filled]


def tidy_header(header: str) -> str:
    """Short abbreviations keep their capitals."""
    header = " ".join(header.replace("_", " ").split()).rstrip(":")
    return header.capitalize() if header.islower() or (header.isupper() and len(header) > 3) else header


def describe_row(headers: Sequence[str], cells: Sequence[str]) -> str:
    """Each value follows its column's name."""
    pairs = [(header, cell) for header, cell in zip_longest(headers, cells, fillvalue="") if cell]
    return "; ".join(f"{header}: {cell}" if header else cell for header, cell in dict.fromkeys(pairs))


def is_header(first: Sequence[str], rest: Sequence[Sequence[str]]) -> bool:
    """A header holds no amount but a year, and no question that tops a column of questions."""
    for column, cell in enumerate(first):
        questions = sum(cells[column].endswith("?") for cells in rest if column < len(cells))
        if _AMOUNT.fullmatch(cell) or (cell.endswith("?") and 2 * questions >= len(rest)):
            return False
    return True


def _filled_rows(grid: Iterable[Sequence[str]]) -> list[Row]:
    rows = []
    for number, values in enumerate(grid, 1):
        cells = [value.strip() for value in values]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            rows.append(Row(number, tuple(cells)))
    return rows


def _table(sheet: str | None, rows: Sequence[Row], expected: Collection[str]) -> Table:
    sample = rows[:_SAMPLE_ROWS]
    named = [at for at, row in enumerate(sample) if any(tidy_header(cell).casefold() in expected for cell in row.cells)]
    # A title fills fewer cells than the rows below it. A header may leave its corner blank.
    widths = [sum(map(bool, row.cells)) for row in sample]
    usual = min(Counter(width for width in widths if width > 1).most_common(), key=_most_then_widest, default=(1, 0))[0]
    top = next(at for at, row in enumerate(sample) if widths[at] >= usual - (not row.cells[0] and usual > 2))
    if named and named[0] <= top + 1:
        top = named[0]
    elif not is_header(rows[top].cells, [row.cells for row in sample[top + 1 :]]):
        return Table(sheet, (), tuple(rows[top:]), tuple(rows[:top]))
    body = tuple(row for row in rows[top + 1 :] if row.cells != rows[top].cells)
    return Table(sheet, tuple(map(tidy_header, rows[top].cells)), body, tuple(rows[:top]))


def _most_then_widest(tally: tuple[int, int]) -> tuple[int, int]:
    width, rows = tally
    return -rows, -width


def _delimited(text: str) -> list[list[str]]:
    csv.field_size_limit(MAX_FILE_BYTES)
    declared = _DECLARED_SEPARATOR.match(text)
    text, separator = (text[declared.end() :], declared[1]) if declared else (text, _separator(text))
    grid: list[list[str]] = []
    try:
        grid.extend(csv.reader(StringIO(text), delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error as error:
        if separator == "\t":  # Many programs write tab-separated text without quoting.
            return [line.split("\t") for line in text.split("\n")]
        raise QuothError(
            f"Row {len(grid) + 1} has a quotation mark that is not closed at the end of its value. "
            'Write a quotation mark inside a value as "".'
        ) from error
    return grid


def _separator(text: str) -> str:
    """The one that gives the most rows the same number of columns."""
    fits = {}
    for separator in _SEPARATORS:
        rows = islice(csv.reader(StringIO(text), delimiter=separator, skipinitialspace=True), _SAMPLE_ROWS)
        widths = Counter(len(row) for row in rows if len(row) > 1)
        fits[separator] = min(map(_most_then_widest, widths.items()), default=(0, 0))
    best = [separator for separator, fit in fits.items() if fit == min(fits.values())]
    if len(best) == len(_SEPARATORS):
        return ","
    if len(best) > 1 and best[0] != "\t":
        raise QuothError(
            f"It is ambiguous: its columns could be separated by {best[0]!r} or by {best[1]!r}. "
            f"Save it as XLSX, or add a first line such as sep={best[1]}"
        )
    return best[0]


def _worksheets(file: File) -> Iterator[tuple[str, Iterable[Sequence[str]]]]:
    from openpyxl import load_workbook

    for sheet in load_workbook(checked_zip(file.data), read_only=True, data_only=True, keep_links=False).worksheets:
        if sheet.sheet_state == "visible":
            sheet.reset_dimensions()  # Some programs state a wrong size.
            yield sheet.title, ([_shown(cell.value, cell.number_format or "") for cell in row] for row in sheet.rows)


def _shown(value: object, style: str) -> str:
    """Close to what the spreadsheet displays, with dates in the one order that cannot be misread."""
    match value:
        case None:
            return ""
        case datetime():
            return value.isoformat(" ", "minutes").removesuffix(" 00:00")
        case time():
            return value.isoformat("seconds" if value.second else "minutes")
        case int() | float() if not isinstance(value, bool):
            if "%" in style:
                return f"{value * 100:.15g}%"
            if currency := _CURRENCY.search(style.replace("[$", "[")):
                return f"{currency[0]}{value:.15g}" if value != round(value, 2) else f"{currency[0]}{value:.2f}"
            return f"{value:.15g}".zfill(len(style) if set(style) == {"0"} else 0)
    return str(value)
