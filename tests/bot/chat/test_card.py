from io import BytesIO

import pytest
from PIL import Image

from bot.chat.card import draw_card
from engine.quotes.quote import Quote


@pytest.mark.parametrize("text", ["Go.", "Příliš žluťoučký, Việt, Привет", "many words " * 80, "w" * 200], ids=len)
def test_the_text_is_drawn_within_the_frame(text):
    image = Image.open(BytesIO(draw_card(Quote("", text, "Zoë", "Pensées"))))
    left, top, right, bottom = image.convert("L").point(lambda light: 255 * (light > 140)).getbbox()
    assert image.format == "PNG"
    assert min(left, top, image.width - right, image.height - bottom) > 50


def test_separate_accents_are_drawn_as_joined_ones():
    assert draw_card(Quote("", "cafe\u0301")) == draw_card(Quote("", "café")) != draw_card(Quote("", "cafe"))


@pytest.mark.parametrize("fields", [("塞翁失马",), ("Yes 🎉",), ("Yes", "老子"), ("x" * 901,), ("x\n" * 99,)])
def test_no_card_is_better_than_boxes_or_a_wall_of_text(fields):
    assert draw_card(Quote("", *fields)) is None
