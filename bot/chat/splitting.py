"""Long posts, cut into messages that a platform accepts."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import replace

import regex

from bot.chat.outlet import Span

Fits = Callable[[Sequence[Span]], bool]

_BREAKS = [regex.compile(pattern) for pattern in (r"\n\s*\n", r"\n", r"[.!?…]\s+|[。！？]", r"\s+", r"\X")]


def text_of(spans: Sequence[Span]) -> str:
    return "".join(span.text for span in spans)


def split(spans: Sequence[Span], fits: Fits) -> list[tuple[Span, ...]]:
    """Every character keeps its order and style. Only a part that would be blank is left out."""
    parts = []
    rest = tuple(spans)
    while rest:
        cut = len(text_of(rest)) if fits(rest) else _best_cut(rest, fits)
        part, rest = _divide(rest, cut)
        if text_of(part).strip():
            parts.append(part)
    return parts


def _best_cut(spans: Sequence[Span], fits: Fits) -> int:
    text = text_of(spans)
    longest = bisect_left(range(1, len(text)), True, key=lambda cut: not fits(_divide(spans, cut)[0]))
    candidates = []
    start = 0
    for span in spans:
        if 0 < start < longest < start + len(span.text) and span != Span(span.text) and fits([span]):
            candidates.append(start)
        start += len(span.text)
    for pattern in _BREAKS:
        ends = [match.end() for match in pattern.finditer(text, 0, longest + 1)]
        candidates += [end for end in ends if longest // 2 < end <= longest][-1:]
    # Escaping can make a shorter text the longer message, so each candidate is tried.
    return next((cut for cut in candidates if fits(_divide(spans, cut)[0])), max(longest, 1))


def _divide(spans: Sequence[Span], cut: int) -> tuple[tuple[Span, ...], tuple[Span, ...]]:
    for index, span in enumerate(spans):
        if cut < len(span.text):
            head = (replace(span, text=span.text[:cut]),) if cut else ()
            return (*spans[:index], *head), (replace(span, text=span.text[cut:]), *spans[index + 1 :])
        cut -= len(span.text)
    return tuple(spans), ()
