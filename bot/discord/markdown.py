"""Spans as Discord's Markdown, in which nothing but the spans' own styles is markup."""

import itertools
import re
import unicodedata
from collections.abc import Iterable, Iterator
from urllib.parse import quote

from bot.chat.outlet import Span

_INVISIBLE = "\N{ZERO WIDTH SPACE}"
_EMPHASIS = {"bold": "**", "italic": "*"}
_URL = re.compile(r"""(https?://\w[^\s<>"`\\]*)""")
_TRIMMED_LINE = re.compile(r"(\S(?:.*\S)?)")
_MARKUP = re.compile(
    r"""
    [\\*_~`|<\[]
    | @(?=everyone|here)
    | :(?=//|[\w+-]+:)                  # a link that is not one of ours, an emoji's name
    """,
    re.VERBOSE,
)
_LINE_MARKUP = re.compile(r"^([^\S\n]*)([#>-])|^([^\S\n]*\d+)(\.)(?!\S)", re.MULTILINE)


def render(spans: Iterable[Span]) -> str:
    content = ""
    for piece in map(_render, _joined(part for span in spans for part in _simplified(span))):
        # Two markers that touch read as one longer marker.
        touching = piece[0] in "*`" and content.endswith(piece[0])
        content += _INVISIBLE + piece if touching else piece
    return content


def _simplified(span: Span) -> Iterator[Span]:
    """The same text in spans that Discord can show: emphasis holds no URL, line break or outer space."""
    if span.link and span.link.startswith(("http://", "https://")):
        yield from _linked(span, span.link)
    elif span.style in ("code", "block") and span.text.strip():
        yield Span(span.text, span.style, language=span.language)
    elif span.style in _EMPHASIS:
        for part in _find_urls(span.text):
            gaps_and_lines = [part.text] if part.link else _TRIMMED_LINE.split(part.text)
            yield from (Span(text, span.style if index % 2 else "plain") for index, text in enumerate(gaps_and_lines))
    else:
        yield Span(span.text)


def _linked(span: Span, link: str) -> Iterator[Span]:
    url = quote(link, safe="%/:?#@!$&'+,;=", errors="replace")
    if span.text == link:
        yield Span(url, link=url)
    elif _can_mask(span.text):
        yield Span(span.text, link=url)
    else:
        yield from (Span(f"{span.text} ("), Span(url, link=url), Span(")"))


def _can_mask(label: str) -> bool:
    """A masked link's label shows backslashes as they are, and with an emoji it is no link at all."""
    has_emoji = any(unicodedata.category(character) == "So" for character in label)
    return bool(label.strip()) and _escape(label) == label and not has_emoji and not set(label) & set("]\n")


def _joined(spans: Iterable[Span]) -> Iterator[Span]:
    """Neighbouring plain spans become one, as markup or a URL may lie across their seam."""
    for plain, group in itertools.groupby(spans, lambda span: span == Span(span.text)):
        run = list(group)
        parts = _find_urls("".join(span.text for span in run)) if plain else run
        yield from (part for part in parts if part.text)


def _find_urls(text: str) -> Iterator[Span]:
    for index, part in enumerate(_URL.split(text)):
        url = _without_closing_punctuation(part) if index % 2 else ""
        if url:
            yield Span(url, link=url)
        yield Span(part[len(url) :])


def _without_closing_punctuation(url: str) -> str:
    """A bracket stays when the URL itself opened it."""
    bare = url.rstrip(".,:;!?'*])”’")
    closed = bare + ")" * (bare.count("(") - bare.count(")"))
    return closed if url.startswith(closed) else bare


def _render(span: Span) -> str:
    if span.link:
        # Angle brackets stop the preview, also in edits, which take no flag for that.
        return f"<{span.link}>" if span.text == span.link else f"[{span.text}](<{span.link}>)"
    if span.style == "block":
        language = span.language if re.fullmatch(r"[\w+.#-]{1,32}", span.language, re.ASCII) else ""
        return f"```{language}\n{re.sub('`(?=``)', '`' + _INVISIBLE, span.text)}\n```"
    if span.style == "code":
        return _inline_code(span.text)
    marker = _EMPHASIS.get(span.style, "")
    return marker + _escape(span.text) + marker


def _inline_code(code: str) -> str:
    """Code takes no escapes, and three backticks would open a block."""
    if "`" not in code:
        return f"`{code}`"
    code = re.sub("`(?=`)", "`" + _INVISIBLE, code)
    before, after = (" " if edge == "`" else "" for edge in (code.strip(" ")[0], code.strip(" ")[-1]))
    return f"``{before}{code}{after}``"


def _escape(text: str) -> str:
    return _LINE_MARKUP.sub(r"\1\3\\\2\4", _MARKUP.sub(r"\\\g<0>", text))
