"""HTML as headings and plain paragraphs. Most other formats are converted to it first."""

import re
from collections.abc import Iterable, Iterator
from textwrap import indent

from lxml import etree
from lxml.html import HtmlElement, HTMLParser, document_fromstring

from engine.knowledge.readers.outline import Block, Heading
from engine.knowledge.readers.rows import describe_row, is_header

TITLE_CLASS = "document-title"
"""Marks a heading that outranks every other."""

_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_UNSEEN = {"head", "script", "style", "template", "svg", "iframe", "object", "select", "textarea", "rt"}
_BLOCKS = {
    *("address", "article", "aside", "blockquote", "body", "caption", "center", "dd", "details", "div", "dl", "dt"),
    *("fieldset", "figcaption", "figure", "footer", "form", "header", "hr", "li", "main", "nav", "p", "section"),
    *("summary", "td", "th", "tr", "ol", "ul", "pre", "table", *_HEADINGS),
}
_SELF_CLOSED = re.compile(r"<(?:script|style|title|iframe|textarea)\b[^<>]*/>", re.IGNORECASE)
_SPACES = re.compile(r"\s+")


def parse(html: str) -> HtmlElement:
    parser = HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    # XHTML closes empty elements in a way that HTML reads as leaving them open.
    html = _SELF_CLOSED.sub("", html)
    root = document_fromstring(html.encode() + b"<p>", parser)  # lxml refuses a document with no element.
    etree.strip_elements(root, *(_UNSEEN - {"head"}), with_tail=False)
    return root


def blocks(element: HtmlElement) -> Iterator[Block]:
    run = [_collapse(element.text)]
    for child in element:
        if child.tag in _UNSEEN:
            pass
        elif child.tag in _BLOCKS or next(child.iterdescendants(*_BLOCKS), None) is not None:
            yield from _paragraph(run)
            yield from _block(child)
            run = []
        else:
            run.append(_inline(child))
        run.append(_collapse(child.tail))
    yield from _paragraph(run)


def line(element: HtmlElement) -> str:
    return " ".join(" ".join(_texts(element)).split())


def _block(element: HtmlElement) -> Iterator[Block]:
    if element.tag in _HEADINGS:
        if text := line(element).replace("`", ""):
            yield Heading(0 if element.get("class") == TITLE_CLASS else _HEADINGS[element.tag], text, _anchor(element))
    elif element.tag == "pre":
        yield from _code(element)
    elif element.tag in ("ol", "ul"):
        yield from _list(element)
    elif element.tag == "table":
        yield from _table(element)
    else:
        yield from blocks(element)


def _anchor(heading: HtmlElement) -> str | None:
    ids = heading.xpath("@id | .//@id | .//a/@name") or heading.xpath("self::*[not(preceding-sibling::p)]/../@id")
    return f"#{ids[0]}" if ids else None


def _collapse(text: str | None) -> str:
    return _SPACES.sub(" ", text or "")


def _inline(element: HtmlElement) -> str:
    if element.tag == "br":
        return "\n"
    if element.tag in ("code", "kbd", "tt"):
        code = _collapse(element.text_content())
        return f"`{code}`" if code.strip() and "`" not in code else code
    text = _collapse(element.text) + "".join(_inline(child) + _collapse(child.tail) for child in element)
    return f"^{text}" if element.tag == "sup" and text.lstrip("-−").isdecimal() else text


def _paragraph(run: Iterable[str]) -> Iterator[str]:
    if text := "\n".join(" ".join(each.split()) for each in "".join(run).split("\n")).strip():
        yield text


def _texts(element: HtmlElement) -> list[str]:
    return [block.text if isinstance(block, Heading) else block for block in blocks(element)]


def _code(element: HtmlElement) -> Iterator[str]:
    for line_break in element.iter("br"):
        line_break.text = "\n"
    if code := element.text_content().strip("\n").rstrip():
        language = re.search(r"\blanguage-([\w+#-]+)", " ".join(element.xpath("@class | code/@class")))
        fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", code))])
        yield f"{fence}{language[1] if language else ''}\n{code}\n{fence}"


def _list(element: HtmlElement) -> Iterator[Block]:
    if element.xpath("*[not(self::li)] | .//h1 | .//h2 | .//h3"):
        yield from blocks(element)
        return
    start = element.get("start", "")
    items = []
    for number, item in enumerate(element, int(start) if start.isdecimal() else 1):
        marker = f"{number}. " if element.tag == "ol" else "- "
        if texts := _texts(item):
            items.append(marker + indent("\n".join(texts), " " * len(marker)).lstrip())
    if items:
        yield "\n".join(items)


def _table(table: HtmlElement) -> Iterator[Block]:
    """Each row becomes a paragraph that names its columns. A table that only lays out a page is looked through."""
    rows = table.xpath("(tr | */tr)[td | th]")
    if not rows or table.xpath(".//table | .//h1 | .//h2 | .//h3 | .//pre"):
        yield from blocks(table)
        return
    yield from filter(None, map(line, table.findall("caption")))
    grid = _grid(rows)
    has_header = len(rows) > 1 and _has_header(rows[0], grid)
    for cells in grid[has_header:]:
        if text := describe_row(grid[0] if has_header else [], cells):
            yield text


def _has_header(first: HtmlElement, grid: list[list[str]]) -> bool:
    """Two unmarked columns may as well be names and their values, unless only the lower rows hold figures."""
    if not first.xpath("td[normalize-space()][not(.//strong | .//b)]"):
        return True
    figures = [bool(re.search(r"\d", "".join(cells))) for cells in grid]
    return is_header(grid[0], grid[1:]) and (len(grid[0]) > 2 or (all(figures[1:]) and not figures[0]))


def _grid(rows: list[HtmlElement]) -> list[list[str]]:
    """A merged cell is repeated in every row and column that it spans."""
    grid: list[dict[int, str]] = [{} for _ in rows]
    for top, row in enumerate(rows):
        left = 0
        for cell in row.xpath("td | th"):
            while left in grid[top]:
                left += 1
            text = line(cell)
            for cells in grid[top : top + _span(cell, "rowspan")]:
                cells.update(dict.fromkeys(range(left, left + _span(cell, "colspan")), text))
    return [[cells.get(column, "") for column in range(max(cells, default=-1) + 1)] for cells in grid]


def _span(cell: HtmlElement, name: str) -> int:
    span = cell.get(name, "")
    return max(1, int(span)) if span.isdecimal() and len(span) <= 2 else 1
