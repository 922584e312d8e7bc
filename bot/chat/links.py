"""Web addresses in what people write."""

import regex

# Brackets count only in pairs, and closing punctuation belongs to the sentence.
_LINK = regex.compile(r"""<?(https?://(?:[^\s<>()"`]|\([^\s<>()]*\))+(?<![.,;:!?'*|]))>?""", regex.IGNORECASE)
_CODE = regex.compile(r"```.*?```|`[^`\n]*`", regex.DOTALL)


def links_in(text: str) -> list[str]:
    """An address that is set as code is only being talked about."""
    return list(dict.fromkeys(_LINK.findall(_CODE.sub(" ", text))))


def without_links(text: str) -> str:
    shared = links_in(text)
    return str(_LINK.sub(lambda link: "" if link[1] in shared else link[0], text)).strip()
