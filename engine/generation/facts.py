"""The parts of a sentence that small models get wrong, and that can be compared exactly."""

import regex

from engine.knowledge.terms import terms, words

_UNITS = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_ORDINALS = "zeroth first second third fourth fifth sixth seventh eighth ninth tenth"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_NUMBER_WORDS = {
    **{word: str(value) for value, word in enumerate(f"{_UNITS} seventeen eighteen nineteen".split())},
    **{word: str(value) for value, word in enumerate(_ORDINALS.split())},
    **{word: str(10 * value) for value, word in enumerate(_TENS.split(), 2)},
    **{word: word for word in ("hundred", "thousand", "million", "billion", "trillion", "dozen", "half", "twice")},
}
_CALENDAR = regex.compile(
    r"\b(?:(?i:january|february|april|june|july|august|september|october|november|december"
    r"|(?:mon|tues|wednes|thurs|fri|satur|sun)day)|March|May(?! (?:I|we|you|be)\b))(?=s?\b)"
)
_DIGITS = regex.compile(r"(?P<sign>\p{Sc} ?|(?<![\w%)]|\d )[-−])?(?P<it>\d+(?:(?:,|[ ](?=\d{3}\b))\d{3})*(?:[.:]\d+)*)")
_MERE_ONE = regex.compile(r"\b(?:one of|(?:the|this|that|no|which|each|any) one)\b", regex.IGNORECASE)
_NAME = regex.compile(r"(?<![\p{L}\p{N}])\p{Lu}[\p{L}\p{M}]+")
_OPENER = regex.compile(
    r"^(?:\w{3,}(?:ly|ing|ed|ever|more|wise|fore)|Around|Another|Although|Though|While|Since|Despite|Unlike|Among|Within"
    r"|Without|Many|Several|Every|One|Either|Like|Instead|Thus|Today|People|Examples?|Use|Yes|Yeah|Sure|Well|Oh)\b"
)
_LITERAL = regex.compile(
    r"`(?P<it>[^`]+)`|(?P<it>(?i:https?)://\S*[^\s.,;:!?)]|[\w.+-]+@[\w.-]*\w|(?<!\S)(?:--|[/#])\w[\w/-]*"
    r"|(?<![\w/.-])[\w-]*[a-zA-Z\d]_\w+(?:=[\w./-]*\w)?|(?<![\w/.~-])[~.]{0,2}(?:/[\w.-]*\w){2,}"
    r"|(?<![\w/.-])(?:[\w.-]+/)*[\w-]{2,}(?:\.[a-z][\w-]+)+)"
)
_CODE = regex.compile(r"`[^`]+`")
_CONTRACTED = regex.compile(r"\s?n\s?['’]\s?t\b|(?<=\bcan)not\b", regex.IGNORECASE)
_NEGATORS = {"not", "no", "never", "none", "neither", "nor", "nobody", "nothing", "without"}
_REACH = 3


def figures(text: str) -> set[str]:
    """Numbers, however spelled, and the names of days and months."""
    digits = set()
    for found in _DIGITS.finditer(text):
        number, sign = regex.sub("[, ]", "", found["it"]), (found["sign"] or "").strip().replace("−", "-")
        digits |= {sign + number} if sign == "-" else {number, sign + number}
    spelled = {_NUMBER_WORDS[word] for word in words(_MERE_ONE.sub(" ", text)) if word in _NUMBER_WORDS}
    return digits | spelled | {found.lower() for found in _CALENDAR.findall(text)}


def names(text: str) -> set[int]:
    """The terms of capitalised words, less an ordinary word that opens the sentence."""
    return {term for name in _NAME.findall(_OPENER.sub("", text)) for term in terms(name)}


def literals(text: str) -> set[str]:
    """Code with and without its backticks, links, addresses, paths, options, channels and numbers."""
    found = {span for match in _LITERAL.finditer(text) for span in (match[0], match["it"])}
    return found | {match["it"] for match in _DIGITS.finditer(_LITERAL.sub(" ", text))}


def copies_literals(claim: str, evidence: str) -> bool:
    """Code, links, addresses, commands and channels must be copied letter for letter, and to their end."""
    return all(_stands_whole(match["it"], evidence) for match in _LITERAL.finditer(claim))


def _stands_whole(literal: str, evidence: str) -> bool:
    """One word of a command may be named alone, but several are a command that has been cut short."""
    if " " in literal and f"`{literal}`" not in evidence:
        evidence = _CODE.sub("`", evidence)
    return regex.search(rf"(?<![\w/.-]){regex.escape(literal)}(?![\w/-]|\.\w)", evidence) is not None


def flips_negation(claim: str, evidence: str) -> bool:
    """Whether one of them denies a word that the other only affirms."""
    (denied, affirmed), (source_denied, source_affirmed) = _polarity(claim), _polarity(evidence)
    if denied and not source_denied:
        return True
    return bool(denied & (source_affirmed - source_denied) or affirmed & (source_denied - source_affirmed) - denied)


def _polarity(text: str) -> tuple[set[int], set[int]]:
    """The terms that stand first after a negation, and all others."""
    denied: set[int] = set()
    affirmed: set[int] = set()
    said = words(_CONTRACTED.sub(" not", text))
    reach = 0
    for word, following in zip(said, [*said[1:], ""], strict=False):
        if word in _NEGATORS:
            reach = 0 if following in ("only", "just") else _REACH + 1
        elif found := terms(word):
            (denied if reach > 0 else affirmed).update(found)
            reach = 0
        reach -= 1
    return denied, affirmed
