"""The only markup in a reply: `code` and fenced blocks."""

from collections.abc import Sequence

import regex

from bot.chat.outlet import Span

# A fence that is still open, as in a reply that is streaming, runs to the end.
_MARKUP = regex.compile(
    r"""^[ ]*(?P<fence>`{3,}+|~{3,}+)(?:[ ]*+(?P<language>[A-Za-z0-9_+\#.-]{0,32}+)[ \r]*+(?:\n|\Z)|(?![^\n]*`))
          (?P<block>.*?)(?:\r?\n?^[ ]*(?P=fence)[`~]*[ \r]*$|\Z)
      | (?<!`)(?P<ticks>`++)(?P<code>[^\n]+?)(?<!`)(?P=ticks)(?!`)""",
    regex.MULTILINE | regex.DOTALL | regex.VERBOSE,
)
_HALF_FENCE = regex.compile(r"^[ ]*[`~]{1,2}\Z", regex.MULTILINE)


def parse(text: str) -> tuple[Span, ...]:
    spans: list[Span] = []
    start = 0
    for match in _MARKUP.finditer(text):
        spans.append(Span(text[start : match.start()]))
        if match["ticks"]:
            spans.append(Span(match["code"], "code") if match["code"].strip() else Span(match[0]))
        elif match["block"].strip():
            spans.append(Span(match["block"], "block", language=match["language"] or ""))
        start = match.end()
    spans.append(Span(text[start:]))
    return tuple(span for span in spans if span.text)


def highlight(spans: Sequence[Span], words: str | None) -> tuple[Span, ...]:
    """Sets `words` in bold where they first stand whole in plain text. Code already stands out."""
    for place, span in enumerate(spans):
        if (
            words
            and span.style == "plain"
            and (found := regex.search(rf"(?<!\w){regex.escape(words)}(?!\w)", span.text))
        ):
            parts = Span(span.text[: found.start()]), Span(words, "bold"), Span(span.text[found.end() :])
            return (*spans[:place], *(part for part in parts if part.text), *spans[place + 1 :])
    return tuple(spans)


def parse_unfinished(text: str) -> tuple[Span, ...]:
    """Holds back an ending that may yet grow into a fence."""
    return parse(_HALF_FENCE.sub("", text).strip())
