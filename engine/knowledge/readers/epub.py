"""EPUB books, in reading order."""

import posixpath
from collections.abc import Iterator
from urllib.parse import unquote
from zipfile import ZipFile

from lxml import etree

from engine.errors import QuothError
from engine.knowledge.documents import Document
from engine.knowledge.readers import html
from engine.knowledge.readers.archives import open_zip
from engine.knowledge.readers.file import File
from engine.knowledge.readers.outline import outline

_ENCRYPTION = "META-INF/encryption.xml"


def read_epub(file: File) -> Iterator[Document]:
    with open_zip(file.data) as book:
        package_path = _values(_xml(book, "META-INF/container.xml"), "rootfile", "full-path")[0]
        package = _xml(book, package_path)
        paths = {
            item.get("id"): posixpath.normpath(posixpath.join(package_path, "..", unquote(item.get("href", ""))))
            for item in package.iter("{*}item")
            if "html" in item.get("media-type", "") and "nav" not in item.get("properties", "").split()
        }
        chapters = [paths[key] for key in dict.fromkeys(_values(package, "itemref", "idref")) if key in paths]
        locked = _values(_xml(book, _ENCRYPTION), "CipherReference", "URI") if _ENCRYPTION in book.namelist() else []
        if set(chapters) & set(map(unquote, locked)):
            raise QuothError("It is encrypted with DRM. Use a copy without it.")
        pages = (html.parse(File.named(path, book.read(path)).text()) for path in chapters)
        blocks = [block for page in pages for block in html.blocks(page)]
    yield outline(file, blocks, package.findtext(".//{*}title"))


def _xml(book: ZipFile, path: str) -> etree._Element:
    return etree.fromstring(book.read(path), etree.XMLParser(resolve_entities=False))


def _values(root: etree._Element, tag: str, attribute: str) -> list[str]:
    return [element.get(attribute, "") for element in root.iter(f"{{*}}{tag}")]
