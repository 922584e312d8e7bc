"""Reads a message as Discord's clients do: at each position, the first rule that matches wins."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Run:
    text: str
    styles: frozenset = frozenset()
    link: str | None = None


_LINE_START = r"(?<![^\n]) *"
_RULES = {
    "block": r"```(?:[\w+.#-]+\n)?\n*(?P<body>[^\n].*?)\n*```",
    "escape": r"\\(?P<body>[^0-9A-Za-z\s])",
    "heading": _LINE_START + r"(?:#{1,3}|-#) +(?P<body>[^\n]+)",
    "quote": _LINE_START + r">(?:>>)? (?P<body>[^\n]*)",
    "list": _LINE_START + r"(?:[*-]|[0-9]+\.) +(?P<body>[^\n]+)",
    "autolink": r"<(?P<body>[^: >]+:/[^ >]+)>",
    "url": r"(?P<body>https?://[^\s<]+[^<.,:;\"')\]\s])",
    "masked": r"\[(?P<body>(?:\[[^\]]*\]|[^\[\]])*)\]\(<?(?P<url>https?://[^\s>)]+)>?\)",
    "bold": r"\*\*(?P<body>(?:\\.|[^\\])+?)\*\*(?!\*)",
    "underline": r"__(?P<body>(?:\\.|[^\\])+?)__(?!_)",
    "italic": r"(?P<mark>[*_])(?=\S)(?P<body>(?:\*\*|\\.|[^*\\])+?)(?<!\s)(?P=mark)(?!\*)",
    "strike": r"~~(?P<body>.+?)~~",
    "spoiler": r"\|\|(?P<body>.+?)\|\|",
    "code": r"(?P<mark>`+)(?P<body>.*?[^`])(?P=mark)(?!`)",
    "mention": r"(?P<body><(?:@[!&]?|#|t:|a?:\w+:|/[\w ]+:)\d+(?::\w)?>|@everyone|@here)",
    "emoji": r"(?P<body>:[a-z_]+:)",
}
_PATTERNS = {name: re.compile(rule, re.DOTALL) for name, rule in _RULES.items()}


def parse(source, styles=frozenset(), link=None):
    runs, position = [], 0
    while position < len(source):
        name, match = _first_rule(source, position, in_link=link is not None)
        if not match:
            runs.append(Run(source[position], styles, link))
            position += 1
            continue
        body, position = match["body"], match.end()
        if name == "escape":
            runs.append(Run(body, styles, link))
        elif name in ("autolink", "url"):
            runs.append(Run(body, styles, body))
        elif name == "masked":
            runs += parse(body, styles, match["url"])
        elif name == "code":
            runs.append(Run(re.sub(r"^ (?= *`)|(` *) \Z", r"\1", body), styles | {name}, link))
        elif name in ("block", "mention", "emoji"):
            runs.append(Run(body, styles | {name}, link))
        else:
            runs += parse(body, styles | {name}, link)
    return runs


def displayed(source):
    return "".join(run.text for run in parse(source)).replace("\u200b", "")


def _first_rule(source, position, *, in_link):
    for name, pattern in _PATTERNS.items():
        # The label of a masked link shows its backslashes.
        if not (in_link and name == "escape") and (match := pattern.match(source, position)):
            return name, match
    return None, None
