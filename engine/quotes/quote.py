"""A quote, and what the engine says of one."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Quote:
    id: str
    """At most 16 ASCII characters for a stored quote, so that it fits in a button."""
    text: str
    author: str | None = None
    source: str | None = None
    meaning: str | None = None
    situations: tuple[str, ...] = ()


@dataclass(frozen=True)
class Suggestion:
    quote: Quote
    score: float


@dataclass(frozen=True)
class Suggestions:
    """The best quotes, whether or not they should be offered."""

    ranked: tuple[Suggestion, ...]
    fits: bool
    distress: bool = False
    """Someone is grieving or in distress, which is one reason that nothing fits."""
