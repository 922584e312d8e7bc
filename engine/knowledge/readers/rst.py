"""reStructuredText, Sphinx's directives and roles included."""

import re
from collections.abc import Iterator
from typing import Any

from docutils import nodes
from docutils.core import publish_parts
from docutils.parsers.rst import Directive, directives, languages, roles

from engine.knowledge.documents import Document
from engine.knowledge.readers import html
from engine.knowledge.readers.file import File
from engine.knowledge.readers.outline import outline

_SETTINGS = {
    "_disable_config": True,
    "file_insertion_enabled": False,
    "raw_enabled": False,
    "embed_stylesheet": False,
    "doctitle_xform": False,
    "initial_header_level": 1,
    "report_level": 5,
    "halt_level": 5,
    "line_length_limit": 1_000_000,
}
_DIRECTIVE = re.compile(r"^\s*\.\. +([\w:-]+)::", re.MULTILINE)
_ROLE = re.compile(r"(?<![\w:]):([\w:-]{1,40}):`")
_OPTION = re.compile(r":[\w-]+:( |$)")
_CODE = {"code", "code-block", "sourcecode"}
# The HTML writer opens the file of an image that is scaled or embedded.
_SILENT = {"image", "figure", "toctree", "contents", "index", "highlight", "literalinclude", "currentmodule"}


class _Plain(Directive):
    """Keeps a directive's content, whatever its options."""

    has_content = True

    def run(self) -> list[nodes.Node]:
        name = self.name.lower()
        argument = self.block_text.partition("\n")[0].partition("::")[2].strip()
        start = 1 if argument else 0
        while start < len(self.content) and _OPTION.match(self.content[start].strip()):
            start += 1
        if name in _SILENT:
            return [nodes.inline()]  # With no node, a substitution such as a badge would show as its name.
        if name in _CODE:
            return [nodes.literal_block(text="\n".join(self.content[start:]))]
        container = nodes.container()
        self.state.nested_parse(self.content[: bool(argument)] + self.content[start:], self.content_offset, container)
        return [container]


def _plain_role(_name: str, _raw: str, text: str, /, *_: Any, **__: Any) -> tuple[list[Any], list[Any]]:
    return [nodes.Text(text.partition(" <")[0].lstrip("~"))], []


def read_rst(file: File) -> Iterator[Document]:
    text = file.text()
    english: Any = languages.get_language("en")
    for name in {name.lower() for name in _DIRECTIVE.findall(text)} - set(english.directives) | _CODE | _SILENT:
        directives.register_directive(name, _Plain)
    for name in {name.lower() for name in _ROLE.findall(text)} - set(english.roles):
        roles.register_local_role(name, _plain_role)
    body = publish_parts(text, writer="html5", settings_overrides=_SETTINGS)["body"]
    yield outline(file, html.blocks(html.parse(body)))
