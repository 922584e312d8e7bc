from safetensors import safe_open

from engine.knowledge.terms import words
from engine.quotes.builtin import builtin_quotes
from engine.shipped import WEIGHTS


def test_the_bank_is_large_mostly_proverbs_and_without_repeats():
    quotes = builtin_quotes()
    assert len({tuple(words(quote.text)) for quote in quotes}) == len(quotes) >= 1000
    assert sum(quote.author is None for quote in quotes) >= len(quotes) / 2


def test_every_entry_is_complete():
    for quote in builtin_quotes():
        assert quote.meaning, quote.text
        assert len(set(quote.situations)) >= 6, quote.text
        assert (quote.author is None) == (quote.source is None), quote.text


def test_the_shipped_weights_are_within_their_budget_and_cover_the_bank():
    assert sum(file.stat().st_size for file in WEIGHTS.iterdir()) < 40e6
    assert len(safe_open(WEIGHTS / "bank.safetensors", "np").keys()) == len(builtin_quotes())
