"""The quotes that ship with Quoth."""

import hashlib
import tomllib
from functools import cache
from pathlib import Path

from engine.quotes.quote import Quote

BANK = Path(__file__).parent / "bank"


@cache
def builtin_quotes() -> tuple[Quote, ...]:
    """An id comes from the text, so that it outlives any reordering of the files."""
    entries = [
        entry for file in sorted(BANK.glob("*.toml")) for entry in tomllib.loads(file.read_text("utf-8"))["quote"]
    ]
    return tuple(
        Quote(
            f"b{hashlib.sha256(entry['text'].encode()).hexdigest()[:10]}",
            **{**entry, "situations": tuple(entry["situations"])},
        )
        for entry in entries
    )
