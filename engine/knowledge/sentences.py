"""Sentence boundaries, for any script. A code block, a run of steps or a list's item counts as one sentence."""

import regex

_BLOCK = regex.compile(
    r"""^[ ]*(?P<fence>`{3,}|~{3,}).*?(?:\n[ ]*(?P=fence)[`~]*[ ]*$|\Z)
      | ^[ ]*\d{1,2}[.)][ ][^\n]*(?:\n+[ ][^\n]*+)*(?:\n+[ ]*\d{1,2}[.)][ ][^\n]*(?:\n+[ ][^\n]*+)*)+""",
    regex.MULTILINE | regex.DOTALL | regex.VERBOSE,
)
_ABBREVIATIONS = (
    "Mr|Mrs|Ms|Dr|Prof|St|Mt|Ft|Jr|Sr|Gen|Col|Lt|Sgt|Capt|Rev|Gov|Sen|Rep|Fig|Vol|Inc|Ltd|Co|Corp|Bros"
    "|Jan|Feb|Aug|Sept|Oct|Nov|Dec|vs|approx|ca|cf|lit|pp|fl|[bcdprv]"
)
_BOUNDARY = regex.compile(
    rf"""`[^`\n]+`(*SKIP)(*FAIL)
      | ^[ ]*[-*•][ ][^\n]*[^\s](*SKIP)(*FAIL)
      | (?<=[.!?…।؟]["'”’)\]]?)
        (?<!(?:\b(?:\p{{Lu}}|\p{{L}}\.\p{{L}}|{_ABBREVIATIONS})|^[ ]?\d{{1,2}})\.)
        (?!(?<=\bNo\.)[ ]\d)
        [ \t\n]++(?!\p{{Ll}})
      | (?<=[。！？][”’」』）]?)(?![”’」』）])\s*
      | (?<![ \t])[ \t]*\n(?:[ \t]*\n|(?![ \t]*\p{{Ll}}))\s*""",
    regex.MULTILINE | regex.VERBOSE,
)


def split_sentences(text: str) -> list[str]:
    """Each sentence is an exact substring of `text`."""
    pieces: list[str] = []
    start = 0
    for block in _BLOCK.finditer(text):
        pieces += [*_BOUNDARY.split(text[start : block.start()]), block.group()]
        start = block.end()
    pieces += _BOUNDARY.split(text[start:])
    return [sentence for piece in pieces if (sentence := piece.strip())]


def is_block(sentence: str) -> bool:
    """Whether it is code or steps, which a reply must copy whole."""
    return _BLOCK.match(sentence) is not None
