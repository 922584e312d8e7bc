"""A quote drawn as a picture."""

import unicodedata
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from io import BytesIO

from fontTools.ttLib import TTFont
from PIL import Image, ImageDraw, ImageFont, ImageOps

from engine.quotes.quote import Quote

MAX_CARD_CHARACTERS = 900

_WIDTH, _LEAST_HEIGHT, _MOST_HEIGHT = 1200, 675, 1500
_MARGIN, _TOP, _BOTTOM = 120, 180, 100
_MEASURE = _WIDTH - 2 * _MARGIN
_SIZES = (72, 64, 56, 50, 44, 40, 36)
_COMFORTABLE_TEXT_HEIGHT = 330
_LEADING = 1.38
_CREDIT_GAP, _CREDIT_SIZE = 76, 30
_NIGHT, _DUSK, _PAPER, _GOLD, _MIST = "#11151f", "#283048", "#f5efe2", "#dcb565", "#aab3c8"
_ROMAN, _ITALIC = "NotoSerif", "NotoSerif-Italic"

_Line = tuple[str, ImageFont.FreeTypeFont, str]


def draw_card(quote: Quote) -> bytes | None:
    """A PNG, or None when the quote is too long or the font lacks one of its characters."""
    text, author, source = (unicodedata.normalize("NFC", s or "") for s in (quote.text, quote.author, quote.source))
    if len(text) > MAX_CARD_CHARACTERS or not (_covers(_ROMAN, text + author) and _covers(_ITALIC, source)):
        return None
    for size in _SIZES:
        body = _set(text, _font(_ROMAN, size), _PAPER)
        if _height(body) <= _COMFORTABLE_TEXT_HEIGHT:
            break
    credit = _set(author, _font(_ROMAN, _CREDIT_SIZE), _GOLD) + _set(source, _font(_ITALIC, _CREDIT_SIZE - 4), _MIST)
    needed = _TOP + _height(body) + (_CREDIT_GAP + _height(credit) if credit else 0) + _BOTTOM
    if needed > _MOST_HEIGHT:
        return None

    height = max(needed, _LEAST_HEIGHT)
    image = ImageOps.colorize(Image.linear_gradient("L").resize((_WIDTH, height)), _DUSK, _NIGHT)
    pen = ImageDraw.Draw(image)
    pen.rectangle((32, 32, _WIDTH - 33, height - 33), outline="#5d5847", width=2)
    top = _TOP + (height - needed) // 2
    pen.text((_WIDTH / 2, top + 42), "“", _GOLD, _font(_ROMAN, 170), anchor="ms")
    top = _write(pen, body, top)
    if credit:
        rule = top + _CREDIT_GAP / 2
        pen.line((_WIDTH / 2 - 40, rule, _WIDTH / 2 + 40, rule), _GOLD, 2)
        _write(pen, credit, top + _CREDIT_GAP)
    image.save(output := BytesIO(), "PNG")
    return output.getvalue()


def _write(pen: ImageDraw.ImageDraw, lines: Sequence[_Line], top: int) -> int:
    """Returns where the lines end."""
    for line in lines:
        text, font, colour = line
        pen.text((_WIDTH / 2, top + font.size), text, colour, font, anchor="ms")
        top += _height([line])
    return top


def _height(lines: Sequence[_Line]) -> int:
    return sum(round(font.size * _LEADING) for _, font, _ in lines)


def _set(text: str, font: ImageFont.FreeTypeFont, colour: str) -> list[_Line]:
    """Each paragraph is made as narrow as its number of lines allows, so that no word is left alone."""
    lines = []
    for paragraph in text.splitlines():
        best = _wrap(paragraph, font, _MEASURE)
        longest_word = max(map(font.getlength, paragraph.split()), default=0)
        for width in range(_MEASURE - 40, int(longest_word), -40) if len(best) > 1 else ():
            if len(narrower := _wrap(paragraph, font, width)) > len(best):
                break
            best = narrower
        lines += best
    return [(line, font, colour) for line in lines]


def _wrap(paragraph: str, font: ImageFont.FreeTypeFont, width: int) -> list[str]:
    lines = [""]
    for word in paragraph.split():
        pieces = [f" {word}"] if font.getlength(word) <= width else [f" {word[0]}", *word[1:]]
        for piece in pieces:
            if lines[-1] and font.getlength(lines[-1] + piece) > width:
                lines.append("")
            lines[-1] = (lines[-1] + piece).lstrip()
    return lines


def _covers(face: str, text: str) -> bool:
    return all(character.isspace() or ord(character) in _characters(face) for character in text)


@cache
def _characters(face: str) -> frozenset[int]:
    with TTFont(_path(face), lazy=True) as font:
        return frozenset(font.getBestCmap())


def _font(face: str, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(_path(face), size)


@cache
def _path(face: str) -> str:
    return str(files("fontpkg_noto_serif") / "files" / f"{face}[wdth,wght].ttf")
