"""Conversations in JSON Lines, as `--batch`, `quoth eval` and `quoth train` read them."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from engine.dialogue import Turn
from engine.errors import QuothError

_SECONDS = re.compile(r"\d{9,}(?:\.\d+)?")  # Eight digits are an ISO date.


@dataclass(frozen=True)
class Case:
    id: object
    turns: tuple[Turn, ...]
    relevant: tuple[str, ...] = ()
    """The documents that answer the last turn, or the quote that fits it; none if it is unanswerable."""
    answers: tuple[str, ...] = ()


def read_json_lines(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each row, with words that say where it stands. Keys are lower-cased."""
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except OSError as error:
        raise QuothError(f"I can't read {path}: {error.strerror}.") from error
    except UnicodeError as error:
        raise QuothError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        where = f"{path}, line {number}"
        try:
            row = json.loads(line, object_hook=_lower_keys, parse_constant=lambda _: None)  # NaN marks a missing value.
        except (ValueError, RecursionError) as error:
            raise QuothError(f"{where} is not JSON. Put one object on each line.") from error
        if not isinstance(row, dict):
            raise QuothError(f"{where} is not an object. Put one object on each line.")
        yield where, row


def _lower_keys(found: dict[str, Any]) -> dict[str, Any]:
    return {key.lower(): value for key, value in found.items()}


def read_cases(path: Path) -> list[Case]:
    return [_case(where, row) for where, row in read_json_lines(path)]


def _case(where: str, row: dict[str, Any]) -> Case:
    if "id" not in row or not isinstance(row.get("turns"), list) or not row["turns"]:
        raise QuothError(f'{where} needs an "id" and a list of "turns".')
    turns = tuple(_turn(f"{where}, turn {index}", index, turn) for index, turn in enumerate(row["turns"]))
    return Case(row["id"], turns, _texts(row.get("relevant", row.get("quote"))), _texts(row.get("answers")))


def _texts(value: object) -> tuple[str, ...]:
    if value is None:
        return ()
    return tuple(map(str, value)) if isinstance(value, list) else (str(value),)


def _turn(where: str, index: int, turn: object) -> Turn:
    if not isinstance(turn, dict) or not isinstance(turn.get("text"), str):
        raise QuothError(f'{where} needs a "text".')
    speaker = str(turn.get("speaker")).strip().lower()
    if speaker not in ("user", "bot"):
        raise QuothError(f'{where} needs a "speaker" of "user" or "bot".')
    author = turn.get("author")
    return Turn(
        "bot" if speaker == "bot" else "user",
        turn["text"].encode(errors="replace").decode(),  # JSON can hold half of a surrogate pair.
        author=None if author is None else str(author),
        time=_time(where, turn.get("time")),
        reply_to=_reply_to(where, index, turn.get("reply_to")),
    )


def _reply_to(where: str, index: int, value: object) -> int | None:
    """Data frames write 1 as 1.0, and some exports quote every number."""
    if value is None:
        return None
    digits = str(value).strip().removesuffix(".0")
    if not (digits.isdecimal() and len(digits) < 10 and int(digits) < index):
        raise QuothError(f'{where}: "reply_to" must be the index of an earlier turn, counted from 0.')
    return int(digits)


def _time(where: str, value: object) -> float | None:
    if value is None or isinstance(value, int | float):
        return value
    if _SECONDS.fullmatch(str(value)):
        return float(str(value))
    try:
        moment = datetime.fromisoformat(str(value))
    except ValueError as error:
        raise QuothError(f'{where}: "time" must be seconds or an ISO 8601 date, not {value!r}.') from error
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
