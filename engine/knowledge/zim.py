"""ZIM archives, such as Kiwix's Wikipedia. Nothing is copied out: each question searches the archive's own index."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import regex

from engine.errors import QuothError
from engine.knowledge import limits
from engine.knowledge.documents import Document
from engine.knowledge.drafts import most_specific
from engine.knowledge.index_keywords import KeywordIndex
from engine.knowledge.passages import split
from engine.knowledge.readers.file import File, web_link
from engine.knowledge.readers.formats import read
from engine.knowledge.terms import STOPWORDS, terms

if TYPE_CHECKING:
    from libzim.reader import Archive, Item

_ARTICLES_A_MESSAGE = 4
_ARTICLES_A_TURN = 1
_PASSAGES = 16
_QUERY_WORDS = 12
_TITLE_WORDS = 5
_EARLIER_SAY = 0.35
_WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+")
_LICENCE = regex.compile(rb"<!--htdig_noindex-->.*?<!--/htdig_noindex-->", regex.DOTALL)
_ORIGINAL = regex.compile(rb'(?:<link rel="canonical"|is issued from\s+<a\b)[^<>]*? href="([^"]+)"')

log = logging.getLogger(__name__)


def open_archive(path: Path) -> "Archive":
    try:
        from libzim.reader import Archive
    except ImportError as error:
        raise QuothError("ZIM archives need an extra. Install it with `pip install 'quoth[zim]'`.") from error
    if not path.is_file():
        raise QuothError("There is no such file.")
    try:
        archive = Archive(path)
    except RuntimeError as error:
        raise QuothError("It is damaged, cut short, or not really a ZIM archive. Download it again.") from error
    if not (archive.has_fulltext_index or archive.has_title_index):
        raise QuothError("It has no search index. Download an edition that has one.")
    return archive


def count_articles(path: Path) -> int:
    """Zero for one that cannot be opened now."""
    try:
        return int(open_archive(path).article_count)
    except QuothError:
        return 0


def search_archives(paths: Sequence[Path], texts: Sequence[str]) -> list[Document]:
    """The articles that the texts point at, cut down to their likeliest passages. The message comes first."""
    articles: list[Document] = []
    for path in paths:
        try:
            articles += _articles(open_archive(path), texts)
        except (QuothError, RuntimeError) as error:
            # libzim's own messages may repeat the query.
            log.warning("I couldn't search %s. %s", path.name, error if isinstance(error, QuothError) else "")
    return _likeliest(articles, texts) if articles else []


def _articles(archive: "Archive", texts: Sequence[str]) -> Iterator[Document]:
    items: dict[str, Item] = {}
    for age, text in enumerate(texts):
        said = _WORD.findall(text)
        titled = islice(_by_title(archive, said), 2)
        found = (archive.get_entry_by_path(path).get_item() for path in chain(titled, _by_index(archive, said)))
        pages = (item for item in found if item.mimetype.startswith("text/html") and item.title not in items)
        for item in islice(pages, _ARTICLES_A_TURN if age else _ARTICLES_A_MESSAGE):
            items[item.title] = item
    for item in items.values():
        if item.size <= limits.MAX_ARTICLE_BYTES:
            yield from _read(f"{archive.filename.name}/{item.path}", item)


def _by_title(archive: "Archive", said: Sequence[str]) -> Iterator[str]:
    """Articles that the text names, longer names first."""
    said = said[: 3 * _QUERY_WORDS]
    for size in range(_TITLE_WORDS, 0, -1):
        runs = [said[start : start + size] for start in range(len(said) - size + 1)]
        for run in sorted(runs, key=lambda run: -len("".join(run))):
            if run[-1].lower() not in STOPWORDS:
                name = " ".join(run)
                for title in filter(archive.has_entry_by_title, dict.fromkeys([name, name.capitalize(), name.title()])):
                    yield archive.get_entry_by_title(title).path


def _by_index(archive: "Archive", said: Sequence[str]) -> Iterator[str]:
    """The index wants every word of a query, so the commonest are dropped one by one."""
    content = list(dict.fromkeys(word.lower() for word in said if word.lower() not in STOPWORDS))[:_QUERY_WORDS]
    matches = {word: _search(archive, word, 0)[0] for word in content}
    rarest = sorted(filter(matches.get, content), key=matches.__getitem__)
    for size in range(len(rarest), 0, -1):
        yield from _search(archive, " ".join(rarest[:size]), _ARTICLES_A_MESSAGE)[1]


def _search(archive: "Archive", query: str, count: int) -> tuple[int, list[str]]:
    """How many articles match, and the paths of the best. Without a full-text index, their titles must."""
    from libzim.search import Query, Searcher
    from libzim.suggestion import SuggestionSearcher

    search = (
        Searcher(archive).search(Query().set_query(query))
        if archive.has_fulltext_index
        else SuggestionSearcher(archive).suggest(query)
    )
    return search.getEstimatedMatches(), list(search.getResults(0, count)) if count else []


def _read(name: str, item: "Item") -> Iterator[Document]:
    page = bytes(item.content)
    link = web_link(found[1].decode(errors="replace")) if (found := _ORIGINAL.search(page)) else None
    try:
        (article,) = read(File(name, ".html", _LICENCE.sub(b"", page)))
    except QuothError:
        return
    if isinstance(article, Document):
        sections = tuple(replace(section, link=most_specific(section.link, link)) for section in split(article))
        yield from [Document(name, item.title, sections)] if sections else []


def _likeliest(articles: Sequence[Document], texts: Sequence[str]) -> list[Document]:
    """Each article's opening, and the best passages by BM25: an encoder has no time for whole articles."""
    passages = [(article, section) for article in articles for section in article.sections]
    held = [terms(f"{article.title} {section.heading or ''} {section.text}") for article, section in passages]
    index = KeywordIndex([np.array(each, dtype=np.uint32) for each in held])
    say = dict.fromkeys(terms(" ".join(texts)), _EARLIER_SAY) | dict.fromkeys(terms(texts[0]), 1.0)
    asked = np.array(list(say), dtype=np.uint32)
    weights = np.array(list(say.values())) * np.log((len(passages) + 1) / (index.frequencies(asked) + 0.5))
    best = {passages[row][1] for row in index.search(asked, weights.astype(np.float32), _PASSAGES)}
    return [
        replace(each, sections=(each.sections[0], *(section for section in each.sections[1:] if section in best)))
        for each in articles
    ]
