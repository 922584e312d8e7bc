"""PDF, page by page."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import pairwise

import pypdfium2
from pypdfium2.raw import FPDF_ERR_PASSWORD, FPDF_ERR_SECURITY, FPDF_PAGEOBJ_IMAGE

from engine.errors import QuothError
from engine.knowledge.documents import Document, Section
from engine.knowledge.limits import check_pages
from engine.knowledge.readers.file import File, Remark

_ITEM = re.compile(r"(\d{1,2}[.)]|[•▪◦*-]) ")
_PLACEHOLDER_TITLE = re.compile(r"^\W*(untitled|anonymous|microsoft |powerpoint |$)|\.\w{3,4}$", re.IGNORECASE)
_SOFT_HYPHEN = re.compile("[\x02\ufffe\xad]")
_NARROWEST_COLUMN = 40


def read_pdf(file: File) -> Iterator[Document | Remark]:
    pages: list[list[str]] = []
    scans = []
    with closing(_open(file.data)) as pdf:
        check_pages(len(pdf))
        title = pdf.get_metadata_value("Title").strip()
        for number, page in enumerate(pdf, 1):
            with closing(page):
                text = _SOFT_HYPHEN.sub("", page.get_textpage().get_text_range())
                pages.append([line.strip() for line in text.splitlines() if line.strip()])
                if not pages[-1] and any(page.get_objects([FPDF_PAGEOBJ_IMAGE])):
                    scans.append(number)
    if scans and not any(pages):
        raise QuothError("It is scanned: its pages are pictures, not text. Run OCR on it, then add it again.")
    if scans:
        yield Remark(f"I can't read its scanned pages ({len(scans):,}, from page {scans[0]}) without OCR")
    sections = tuple(
        Section(_unwrap(lines), position=f"page {number}", link=f"#page={number}")
        for number, lines in enumerate(_without_margins(pages), 1)
    )
    yield Document(file.name, file.title if _PLACEHOLDER_TITLE.search(title) else title, sections)


def _open(data: bytes) -> pypdfium2.PdfDocument:
    try:
        return pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (FPDF_ERR_PASSWORD, FPDF_ERR_SECURITY):
            raise QuothError("It is encrypted. Save a copy without a password.") from error
        raise


def _without_margins(pages: Sequence[list[str]]) -> Iterator[list[str]]:
    """Drops page numbers, and keeps a running header or footer only where it first appears."""
    edges = Counter(line for lines in pages for line in {*lines[:1], *lines[-1:]})
    running = {line for line, times in edges.items() if times > max(3, len(pages) / 2)}
    seen: set[str] = set()
    for number, lines in enumerate(pages, 1):
        folio = re.compile(rf"(page )?{number}( (of|/) \d+)?", re.IGNORECASE)
        margins = {at for at in (0, len(lines) - 1) if lines and (lines[at] in seen or folio.fullmatch(lines[at]))}
        yield [line for at, line in enumerate(lines) if at not in margins]
        seen |= running.intersection(lines)


def _unwrap(lines: Sequence[str]) -> str:
    """A PDF stores lines, not paragraphs. A line runs on if the next word would about have filled the column."""
    lengths = sorted(map(len, lines))
    full = 0.75 * max(lengths[int(0.8 * len(lengths))] if lines else 0, _NARROWEST_COLUMN)
    text = list(lines[:1])
    for line, following in pairwise(lines):
        wraps = len(line) + len(following.split()[0]) >= full or (following[0].islower() and line[-1] != ":")
        text.append("\n" if _ITEM.match(following) else " " if wraps else "\n\n")
        text.append(following)
    return "".join(text)
