"""Rows of a table, as people save them."""

from collections.abc import Sequence
from itertools import zip_longest


def describe_row(headers: Sequence[str], cells: Sequence[str]) -> str:
    """One line in which each value follows its column's name."""
    pairs = [(header, cell) for header, cell in zip_longest(headers, cells, fillvalue="") if cell]
    return "; ".join(f"{header}: {cell}" if header else cell for header, cell in pairs)
