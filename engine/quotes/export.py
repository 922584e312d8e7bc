"""Quotes written as files that `engine.quotes.formats` reads back."""

import csv
import json
import re
from collections.abc import Callable, Sequence
from io import StringIO

from engine.quotes.quote import Quote

# What a spreadsheet would take for a formula, a number, a date or a truth value, after any guards of its own.
_NOT_TEXT = re.compile(r"'*(?:[=+\-@＝＋－＠\t\r]|\W*+\d[\W\dEe]*+\Z|(?:true|false)\Z)", re.IGNORECASE)


def as_json_lines(quotes: Sequence[Quote]) -> bytes:
    return "".join(f"{json.dumps(_fields(quote), ensure_ascii=False)}\n" for quote in quotes).encode()


def as_json(quotes: Sequence[Quote]) -> bytes:
    return f"{json.dumps(list(map(_fields, quotes)), ensure_ascii=False, indent=2)}\n".encode()


def as_csv(quotes: Sequence[Quote]) -> bytes:
    situations = max((len(quote.situations) for quote in quotes), default=0)
    header = ["id", "text", "author", "source", "meaning", *(f"situation {n + 1}" for n in range(situations))]
    output = StringIO()
    # Quoting every cell keeps a semicolon from starting a new cell where that is the spreadsheet's separator.
    writer = csv.writer(output, quoting=csv.QUOTE_ALL)
    writer.writerow(header)
    for quote in quotes:
        cells = [quote.id, quote.text, quote.author, quote.source, quote.meaning, *quote.situations]
        writer.writerow([_guard(cell or "") for cell in cells] + [""] * (len(header) - len(cells)))
    return output.getvalue().encode("utf-8-sig")  # Excel needs the mark to read UTF-8.


WRITERS: dict[str, Callable[[Sequence[Quote]], bytes]] = {"csv": as_csv, "json": as_json, "jsonl": as_json_lines}


def unguard(cell: str) -> str:
    return cell.removeprefix("'") if _NOT_TEXT.match(cell) else cell


def _guard(cell: str) -> str:
    return f"'{cell}" if _NOT_TEXT.match(cell) else cell


def _fields(quote: Quote) -> dict[str, object]:
    return {name: value for name, value in vars(quote).items() if value}
