"""Cuts a document's sections into passages of the size that retrieval works best on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from math import ceil

import regex

from engine.knowledge.documents import Document, Section
from engine.knowledge.sentences import is_block, split_sentences

TARGET_WORDS = 170
WHOLE_WORDS = 200
WHOLE_BLOCK_WORDS = 600

_CHARACTERS_A_WORD = 12
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]")
_LINE = regex.compile(r"[^\n]+")
_WORD = regex.compile(r"\S{1,100}")
_PARAGRAPH_BREAK = regex.compile(r"\n\s*\n")
_FENCED = regex.compile(r"(?P<opening>(?P<fence>`{3,20}|~{3,20})[^\n]{0,40})\n(?P<code>.*)\n *(?P=fence)", regex.DOTALL)


@dataclass(frozen=True)
class _Span:
    start: int
    end: int
    words: float


def split(document: Document) -> list[Section]:
    return [replace(section, text=text) for section in document.sections for text in _split(section.text.strip())]


def _split(text: str) -> Iterator[str]:
    if _words(text) <= WHOLE_WORDS:
        yield from [text] if text else []
        return
    pieces = [piece for paragraph in _paragraphs(text) for piece in _pack(paragraph)]
    for span in _pack(pieces):
        passage = text[span.start : span.end]
        too_long = span.words > WHOLE_BLOCK_WORDS or (span.words > WHOLE_WORDS and not _holds_block(passage))
        yield from _cut(passage) if too_long else [passage]


def _words(text: str) -> float:
    """Scripts without spaces, and runs such as Base64, are measured by their characters."""
    unspaced = 0 if text.isascii() else len(_UNSPACED.findall(text))
    return max(len(text.split()) + unspaced / 2, len(text) / _CHARACTERS_A_WORD)


def _holds_block(text: str) -> bool:
    return any(map(is_block, split_sentences(text)))


def _paragraphs(text: str) -> list[list[_Span]]:
    """The sentences of each paragraph. A lead-in such as "Run this:" is one with the block that it introduces."""
    paragraphs: list[list[_Span]] = []
    end = 0
    for sentence in split_sentences(text):
        start = text.index(sentence, end)
        span = _Span(start, start + len(sentence), _words(sentence))
        if paragraphs and text[end - 1] == ":" and is_block(sentence) and span.words <= WHOLE_BLOCK_WORDS - WHOLE_WORDS:
            paragraphs[-1][-1] = _join([paragraphs[-1][-1], span])
        elif paragraphs and not _PARAGRAPH_BREAK.search(text, end, start):
            paragraphs[-1].append(span)
        else:
            paragraphs.append([span])
        end = span.end
    return paragraphs


def _join(spans: Sequence[_Span]) -> _Span:
    return _Span(spans[0].start, spans[-1].end, sum(span.words for span in spans))


def _pack(spans: Sequence[_Span]) -> Iterator[_Span]:
    """Join neighbours into runs of even size. A span that is too long by itself stays alone."""
    for too_long, group in groupby(spans, lambda span: span.words > WHOLE_WORDS):
        run = list(group)
        yield from run if too_long else _pack_evenly(run)


def _pack_evenly(spans: Sequence[_Span]) -> Iterator[_Span]:
    left = sum(span.words for span in spans)
    run = spans[0]
    for span in spans[1:]:
        share = left if left <= WHOLE_WORDS else left / ceil(left / TARGET_WORDS)
        if run.words + span.words / 2 > share or run.words + span.words > WHOLE_WORDS:
            yield run
            left -= run.words
            run = span
        else:
            run = _join([run, span])
    yield run


def _cut(text: str) -> Iterator[str]:
    """Cut at line ends, else at spaces, else anywhere. Each piece of a code block gets the block's fences."""
    fenced = _FENCED.fullmatch(text)
    opening, body, closing = (
        (f"{fenced['opening']}\n", fenced["code"], f"\n{fenced['fence']}") if fenced else ("", text, "")
    )
    spans: list[_Span] = []
    for line in _LINE.finditer(body):
        for part in [line] if _words(line.group()) <= TARGET_WORDS else _WORD.finditer(body, *line.span()):
            start = spans[-1].end if spans else 0
            spans.append(_Span(part.start(), part.end(), _words(body[start : part.end()])))
    for span in _pack(spans):
        if (piece := body[span.start : span.end]).strip():
            yield opening + piece + closing
