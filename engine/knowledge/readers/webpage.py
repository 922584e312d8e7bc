"""A web page, without its menus and other furniture."""

from collections.abc import Iterator

from engine.knowledge.documents import Document
from engine.knowledge.readers import html
from engine.knowledge.readers.file import File
from engine.knowledge.readers.outline import outline

_CONTENT = ("//main", "//*[@role='main']", "//article", "//body")
_FURNITURE = """
    .//nav | .//dialog | .//noscript | .//button[not(ancestor::h2 | ancestor::h3 | ancestor::h4 | ancestor::dt)]
    | .//*[self::footer or self::aside or self::header[not(.//h1)]][not(ancestor::main | ancestor::article)]
    | .//*[@role='navigation' or @role='contentinfo' or @role='search']
    | .//a[contains(@class, 'headerlink') or contains(@class, 'hash-link') or contains(@class, 'header-anchor')]
    | .//*[contains(@class, 'mw-editsection') or @class='linenos'] | .//sup[contains(@class, 'reference')]
"""


def read_webpage(file: File) -> Iterator[Document]:
    page = html.parse(file.text())
    title = " ".join((page.findtext(".//title") or "").split())
    content = next((found[0] for path in _CONTENT if len(found := page.xpath(path)) == 1), page)
    for element in content.xpath(_FURNITURE):
        element.drop_tree()
    yield outline(file, html.blocks(content), title)
