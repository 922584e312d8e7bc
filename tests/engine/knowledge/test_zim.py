import sys

import pytest

from engine.knowledge.documents import Shelf
from engine.knowledge.zim import search_archives
from tests.engine.knowledge.archive import write_archive
from tests.engine.knowledge.shelf import SHELF


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    return write_archive(tmp_path_factory.mktemp("zim") / "coast.ZIM")


def titles(archive, *texts):
    return [article.title for article in search_archives([archive], texts)]


def test_an_article_is_found_though_it_lacks_some_of_the_words(archive):
    assert titles(archive, "Which marine creature eats herring?") == ["Harbour seal"]
    assert titles(archive, "What is a xylophone?") == titles(archive, '"( AND *') == titles(archive, "") == []


def test_a_follow_up_finds_the_article_named_before(archive):
    assert titles(archive, "How old is it?", "tell me about skerry light") == ["Skerry Light"]


def test_passages_have_their_heading_and_link_and_no_licence_notice(archive):
    (article,) = search_archives([archive], ["Who was the keeper?"])
    assert article.id == "coast.ZIM/Skerry_Light"
    assert [(each.heading, each.link) for each in article.sections] == [
        (None, "https://example.org/Skerry_Light"),
        ("Keepers", "https://example.org/Skerry_Light#Keepers"),
    ]
    assert "issued" not in article.sections[-1].text


def test_a_long_article_is_cut_down_to_what_was_asked(tmp_path):
    body = "".join(f"<h2>Year {year}</h2><p>The harvest of {year} was sold.</p>" for year in range(1800, 1900))
    (article,) = search_archives([write_archive(tmp_path / "farm.zim", {"Farm": body})], ["The harvest of 1873?"])
    assert len(article.sections) < 20
    assert "Year 1873" in [each.heading for each in article.sections]


async def test_without_a_full_text_index_titles_are_searched(shelved, tmp_path):
    path = write_archive(tmp_path / "bare.zim", indexed=False)
    assert "by title only" in (await shelved.learn(path))[0].detail
    assert titles(path, "What does a seal eat?") == ["Harbour seal"]


async def test_it_is_registered_once_for_its_shelf_listed_and_removed(shelved, archive):
    club, library = Shelf("club"), shelved.library
    assert [(await shelved.learn(archive, club))[0].state for _ in range(2)] == ["added", "unchanged"]
    assert await library.archives([club]) == [archive]
    assert await library.archives([SHELF, Shelf("club", "staff")]) == shelved.encoder.calls == []
    (source,) = await library.sources()
    assert (source.name, source.documents) == ("coast.ZIM", 3)
    await library.remove(source)
    assert await library.archives([club]) == []
    assert archive.exists()


async def test_only_the_operator_adds_one_and_by_its_own_path(shelved, archive):
    (upload,) = await shelved.library.learn_upload("coast.zim", archive.read_bytes(), SHELF)
    in_folder, _ = await shelved.learn(archive.parent)
    assert [(each.state, "quoth learn" in each.detail) for each in (upload, in_folder)] == [
        ("failed", True),
        ("skipped", True),
    ]
    assert await shelved.library.sources() == []


async def test_a_damaged_or_missing_archive_is_named_and_stops_no_search(shelved, archive, tmp_path):
    (cut := tmp_path / "cut.zim").write_bytes(archive.read_bytes()[:2000])
    assert "damaged" in (await shelved.learn(cut))[0].detail
    assert "no such file" in (await shelved.learn(tmp_path / "gone.zim"))[0].detail
    assert len(search_archives([cut, tmp_path / "gone.zim", archive], ["peat"])) == 1


async def test_the_missing_extra_is_named(shelved, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "libzim.reader", None)
    assert "quoth[zim]" in (await shelved.learn(tmp_path / "any.zim"))[0].detail
