import pytest

from engine import phrases
from engine.ranking.languages import COURTESIES, ENGLISH, OTHER, courtesy, known_languages, language_of


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("¿Dónde aparco?", "Spanish"),
        ("Wer sang The Sound Of Silence?", "German"),
        ("Quand est-ce que le magasin ouvre ?", "French"),
        ("Где находится API key?", "Russian"),
        ("Де є бібліотека?", "Ukrainian"),
        ("Wi-Fi密码是多少？", "Chinese"),
        ("図書館はいつ開きますか", "Japanese"),
        ("Πού είναι η βιβλιοθήκη;", OTHER.name),
    ],
)
def test_a_language_is_told_by_script_and_small_words(text, name):
    assert language_of(text).name == name


@pytest.mark.parametrize(
    "text",
    [
        "",
        "❤️",
        "42",
        "refund policy",
        "flights to Los Angeles or Las Vegas",
        "What does 图书馆 mean?",
        "mana cost per cast",
    ],
)
def test_english_stays_english(text):
    assert language_of(text) is ENGLISH


@pytest.mark.parametrize(
    ("text", "kind"),
    [("¡Hola!", "greeting"), ("спасибо за помощь", "thanks"), ("谢谢你的帮助", "thanks"), ("danke, wann genau?", None)],
)
def test_a_courtesy_is_one_only_without_a_question(text, kind):
    assert courtesy(text, language_of(text)) == kind


def test_every_known_language_has_its_stock_replies():
    for language in known_languages():
        assert all(phrases.is_stock(phrases.translated(kind, language.name)) for kind in (*COURTESIES, "unknown"))
