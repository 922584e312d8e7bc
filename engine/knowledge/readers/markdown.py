"""Markdown."""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt
from mdit_py_plugins.anchors import anchors_plugin
from mdit_py_plugins.front_matter import front_matter_plugin

from engine.knowledge.documents import Document
from engine.knowledge.readers import html
from engine.knowledge.readers.file import File
from engine.knowledge.readers.outline import outline

_MARKDOWN = MarkdownIt("commonmark").enable("table").use(front_matter_plugin).use(anchors_plugin, max_level=6)
_FRONT_TITLE = re.compile(r"^title:[ \t]*(.+)$", re.MULTILINE | re.IGNORECASE)


def read_markdown(file: File) -> Iterator[Document]:
    tokens = _MARKDOWN.parse(file.text())
    title = _FRONT_TITLE.search(tokens[0].content) if tokens and tokens[0].type == "front_matter" else None
    page = html.parse(_MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {}))
    yield outline(file, html.blocks(page), title[1].strip("\"' ") if title else None)
