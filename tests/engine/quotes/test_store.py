import asyncio

import pytest

from bot.chat.cipher import Cipher
from engine.errors import QuothError
from engine.quotes.quote import Quote
from engine.quotes.store import Contribution, QuoteStore
from tests.scripted import ScriptedQuoteEncoder

CIPHER = Cipher("secret", b"salt")
FROM_CHAT = Contribution("ada", "bob")


def quotes(*texts):
    return [Quote("", text) for text in texts]


def texts(found):
    return [quote.text for quote in found]


def unlocked(database, encoder=None):
    store = QuoteStore(database, encoder or ScriptedQuoteEncoder())
    store.unlock(CIPHER)
    return store


@pytest.fixture
def store(database):
    return unlocked(database)


@pytest.mark.parametrize("contribution", [None, FROM_CHAT])
async def test_duplicates_ignore_case_spacing_and_punctuation_within_a_space(store, contribution):
    await store.add("a", quotes("Don't count your chickens."), contribution=contribution)
    added = await store.add("a", quotes("DON’T  count your chickens", "Café!", "cafe\u0301", "?!", "…", "👍", "👎"))
    assert texts(added.quotes) == ["Café!", "?!", "…", "👍", "👎"]
    assert texts(added.duplicates) == ["DON’T  count your chickens", "cafe\u0301"]
    assert (await store.add("b", quotes("Café!"))).quotes


async def test_two_people_adding_the_same_words_store_them_once(store):
    results = await asyncio.gather(*(store.add("a", quotes("Same."), contribution=FROM_CHAT) for _ in range(2)))
    assert sorted(len(result.quotes) for result in results) == [0, 1]


async def test_a_large_import_is_encoded_in_batches_and_keeps_its_order(database):
    store = unlocked(database, encoder := ScriptedQuoteEncoder())
    added = await store.add("a", [Quote("x", f"Saying {n}", "Ada", "Notes", "Why", ("One", "Two")) for n in range(300)])
    assert [len(batch) for batch in encoder.batches] == [128, 128, 44]
    assert list(added.quotes) == await store.all("a")
    assert added.quotes[-1] == Quote("q300", "Saying 299", "Ada", "Notes", "Why", ("One", "Two"))


async def test_past_a_limit_nothing_is_added(store, monkeypatch):
    monkeypatch.setattr("engine.quotes.store.MAX_SPACE_QUOTES", 2)
    for batch, reason in [(("A", "x" * 4001), "4,000"), (("A", "\ud83d"), "broken"), ("ABC", "at most 2")]:
        with pytest.raises(QuothError, match=reason):
            await store.add("a", quotes(*batch))
    assert await store.all("a") == []


async def test_ids_keep_to_their_space_and_are_never_used_again(store):
    await store.add("a", quotes("One", "Two"))
    await store.add("b", quotes("Three"))
    assert texts(await store.get(["q2", "q3", "nonsense", "q" + "9" * 30, "q1"], ["a"])) == ["Two", "One"]
    assert not await store.remove("a", "q3")
    assert await store.remove("b", "q3")
    assert (await store.add("b", quotes("Four"))).quotes[0].id == "q4"


async def test_revisions_rise_with_every_change_and_skip_empty_spaces(store):
    await store.add("a", quotes("One"))
    first = await store.revisions(["a", "b"])
    await store.remove("a", "q1")
    assert (list(first), await store.revisions(["a"])) == (["a"], {})
    await store.add("a", quotes("One"))
    assert (await store.revisions(["a"]))["a"] > first["a"]


async def test_find_needs_every_word_and_ignores_case_and_accents(store):
    await store.add("a", [Quote("", "Le cœur a ses raisons", "Pascal", "Pensées"), Quote("", "Don't panic")])
    assert texts(await store.find("a", "PENSEES, raisons")) == ["Le cœur a ses raisons"]
    assert texts(await store.find("a", "don’t")) == ["Don't panic"]
    assert await store.find("a", "panic pascal") == await store.find("a", "%") == await store.find("b", "panic") == []


async def test_another_encoder_renews_the_encodings_once(database, store):
    await store.add("a", quotes("One"))
    await store.add("a", quotes("Two"), contribution=FROM_CHAT)
    newer = unlocked(database, encoder := ScriptedQuoteEncoder("new"))
    for _ in range(2):
        assert await newer.encodings("a") == [("q1", b"new:One"), ("q2", b"new:Two")]
    assert encoder.batches == [["One", "Two"]]


@pytest.mark.sqlite
async def test_quotes_from_chat_are_unreadable_without_the_key(database, store, settings):
    await store.add("a", [Quote("", "Marmalade forever", "Paddington")], contribution=FROM_CHAT)
    stored = b"".join(path.read_bytes() for path in settings.home.glob("quoth.db*"))
    assert b"Marmalade" not in stored and b"Paddington" not in stored
    locked = QuoteStore(database, ScriptedQuoteEncoder("new"))
    assert await locked.all("a") == await locked.encodings("a") == await locked.get(["q1"], ["a"]) == []
    before = await locked.revisions(["a"])
    locked.unlock(CIPHER)
    assert await locked.revisions(["a"]) != before
    assert await locked.encodings("a") == [("q1", b"new:Marmalade forever")]


async def test_moving_a_space_merges_it(store):
    await store.add("old", quotes("One", "Two"))
    await store.add("new", quotes("two!"), contribution=FROM_CHAT)
    for _ in range(2):
        await store.move_space("old", "new")
    assert texts(await store.all("new")) == ["One", "two!"]
    assert list(await store.revisions(["old", "new"])) == ["new"]
