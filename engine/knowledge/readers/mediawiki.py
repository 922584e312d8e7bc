"""MediaWiki XML dumps. Each article's latest revision is a document."""

import re
from collections.abc import Iterator
from html import escape
from io import BytesIO
from itertools import count
from typing import Any
from urllib.parse import quote

import mwparserfromhell
from lxml import etree
from mwparserfromhell import nodes

from engine.knowledge.documents import Document
from engine.knowledge.readers import html
from engine.knowledge.readers.archives import decompress
from engine.knowledge.readers.file import File, NotADocumentError, web_link
from engine.knowledge.readers.outline import sections
from engine.knowledge.readers.rows import tidy_header

# The main, project and help namespaces, and those that a wiki adds for itself. Odd numbers are talk pages.
_ARTICLE_NAMESPACE = re.compile(r"0|4|12|(1|[3-9]\d)\d[02468]")
_APPARATUS = {"References", "External links", "See also", "Further reading", "Bibliography"}
_NOT_PROSE = re.compile(r"\s*(file|image|category|(?-i:[a-z]{2,3}(-[a-z]+)*)):", re.IGNORECASE)
_HIDDEN_TAGS = {"ref", "references", "gallery", "timeline", "imagemap", "includeonly", "templatedata", "score"}
_CODE_TAGS = {"pre", "source", "syntaxhighlight"}
_KEPT_TAGS = {"table", "caption", "tr", "td", "th", "code", "sup", "br", "p", "div", "blockquote", "ul", "ol", "li"}
_EMPHASIS = re.compile(r"'{2,5}|__[A-Z]+__")
_PICTURE = re.compile(r"\.(svg|png|jpe?g|gif)$", re.IGNORECASE)
_NUMBERED = re.compile(r"(?:^#.*\n?)+", re.MULTILINE)


def read_dump(file: File) -> Iterator[Document]:
    data = decompress(file.data)
    if b"<mediawiki" not in data[:2000]:
        raise NotADocumentError("It is not a MediaWiki dump, which is the only XML or compressed file that I read.")
    site, latest = None, ""
    tags = ("{*}base", "{*}revision", "{*}page")
    for _, element in etree.iterparse(BytesIO(data), tag=tags, resolve_entities=False, huge_tree=True):
        match etree.QName(element).localname:
            case "base":
                site = web_link(re.sub(r"[^/=]*$", "", element.text or ""))
            case "revision":
                latest = element.findtext("{*}text") or ""
            case _:
                title, namespace = element.findtext("{*}title") or "", element.findtext("{*}ns") or "0"
                if _ARTICLE_NAMESPACE.fullmatch(namespace) and element.find("{*}redirect") is None:
                    yield _article(title, latest, site)
                latest = ""
        element.clear()


def _article(title: str, wikitext: str, site: str | None) -> Document:
    page = html.parse(_render(mwparserfromhell.parse(_NUMBERED.sub(_number, wikitext), skip_style_tags=True)))
    prose = tuple(section for section in sections(html.blocks(page)) if section.heading not in _APPARATUS)
    return Document(title, title, prose, site and site + _slug(title))


def _number(steps: re.Match[str]) -> str:
    numbers = count(1)
    return re.sub(r"^#(?![#*:]) *", lambda _: f"<br>{next(numbers)}. ", steps[0], flags=re.MULTILINE) + "\n"


def _slug(title: str) -> str:
    return quote(title.strip().replace(" ", "_"), safe="/:,")


def _render(wikicode: Any) -> str:
    """As HTML, which the HTML reader then makes plain."""
    return "".join(map(_render_node, wikicode.nodes)) if wikicode else ""


def _render_node(node: Any) -> str:
    match node:
        case nodes.Text():
            return escape(_EMPHASIS.sub("", node.value)).replace("\n\n", "<hr>")
        case nodes.HTMLEntity():
            return str(node)
        case nodes.Heading():
            anchor = _slug(_EMPHASIS.sub("", node.title.strip_code()))
            return f'<h{node.level} id="{anchor}">{_render(node.title)}</h{node.level}>'
        case nodes.Wikilink():
            return "" if _NOT_PROSE.match(str(node.title)) else _render(node.text or node.title)
        case nodes.ExternalLink():
            return _render(node.title if node.brackets else node.url)
        case nodes.Tag():
            return _render_tag(node)
        case nodes.Template():
            return _render_template(node)
    return ""


def _render_tag(tag: Any) -> str:
    name = str(tag.tag).strip().lower()
    if name in _HIDDEN_TAGS:
        return ""
    if name in _CODE_TAGS:
        return f"<pre>{escape(str(tag.contents))}</pre>"
    if tag.wiki_markup in ("*", "#", ":", ";"):
        return "<br>"
    if name not in _KEPT_TAGS:
        return _render(tag.contents)
    spans = "".join(f' {key}="{escape(str(tag.get(key).value))}"' for key in ("rowspan", "colspan") if tag.has(key))
    inside = _render(tag.contents)
    if name == "table":  # Wikitext needs no marker before its first row.
        inside = f"<tr>{inside}"
    return "<br>" if name == "br" else f"<{name}{spans}>{inside}</{name}>"


def _render_template(template: Any) -> str:
    """Templates cannot be expanded without the wiki. Those that carry facts in their arguments give them up."""
    name = str(template.name).strip().lower()
    unnamed = [_render(each.value).strip() for each in template.params if not each.showkey]
    if "infobox" in name:
        facts = [(tidy_header(str(each.name)), _render(each.value).strip()) for each in template.params if each.showkey]
        kept = [f"{escape(key)}: {value}" for key, value in facts if value and not _PICTURE.search(value)]
        return f"<p>{'<br>'.join(kept)}</p>"
    if name in ("convert", "cvt"):
        return " ".join(unnamed[: 4 if unnamed[1:2] in (["to"], ["-"], ["–"], ["and"], ["by"]) else 2])
    if name.startswith(("birth date", "death date", "start date", "end date")):
        return "-".join(part.zfill(2) for part in unnamed[:3])
    if name in ("nowrap", "small", "lang", "note", "warning", "tip") or name.startswith("lang-"):
        return "".join(unnamed[-1:])
    return ""
