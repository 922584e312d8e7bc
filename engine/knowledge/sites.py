"""Finds the documents at a web address: one page, or the pages that a sitemap lists."""

import asyncio
import zlib
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial

from lxml import etree
from yarl import URL

from engine.errors import QuothError
from engine.knowledge import limits
from engine.knowledge.fetching import Fetcher, open_fetcher, parse_url
from engine.knowledge.network import Network
from engine.knowledge.readers.file import File
from engine.knowledge.sources import Entry, Finding, Gone, GoneError, Origin, Outcome

_MAX_SITEMAP_BYTES = 50 * limits.MEGABYTE  # The protocol's own limit.


@dataclass(frozen=True)
class _Sitemap:
    pages: dict[str, str | None]
    """When each page last changed, where that is known to the minute. A bare date would hide a second edit."""
    sitemaps: list[str]


@asynccontextmanager
async def survey(origin: Origin, known: Collection[str], network: Network) -> AsyncIterator[list[Finding]]:
    """The entries can be loaded while the context is open."""
    try:
        url = parse_url(origin.location)
    except QuothError as error:
        yield [Outcome("That address", "failed", str(error))]
        return
    async with open_fetcher(network, url if origin.kind == "web" else None) as fetcher:
        try:
            findings = await _find(fetcher, origin, url, known)
        except QuothError as error:
            kept = " I kept what I learned from it." if known else ""
            is_gone = isinstance(error, GoneError) and list(known) == [origin.location]
            findings = [Gone(origin.location) if is_gone else Outcome(origin.location, "failed", f"{error}{kept}")]
        yield findings


async def _find(fetcher: Fetcher, origin: Origin, url: URL, known: Collection[str]) -> list[Finding]:
    file = await fetcher.get(url)
    site = parse_url(file.link or "")

    async def fetched() -> File:
        return file

    page: list[Finding] = [Entry(origin.location, origin.location, None, fetched)]
    sitemap = await asyncio.to_thread(_parse, file.data)
    if origin.kind == "link":
        if sitemap:
            raise QuothError("It is a sitemap. Give me one page, or ask the operator to learn the whole site.")
        return page
    if sitemap is None and url.path_qs == "/":
        sitemap = await _discover(fetcher, site)
    if sitemap is None:
        if set(known) - {origin.location}:
            raise QuothError("Its sitemap has gone.")
        return page
    pages, failures = await _expand(fetcher, site, sitemap)
    if not pages and not failures:
        raise QuothError("Its sitemap lists no pages on this site.")
    gone = [] if failures else [Gone(location) for location in known if location not in pages]
    entries = [Entry(each, each, stamp, partial(fetcher.get, parse_url(each))) for each, stamp in pages.items()]
    return [*failures, *gone, *entries]


async def _discover(fetcher: Fetcher, site: URL) -> _Sitemap | None:
    if declared := list((await fetcher.robots(site)).sitemaps):
        return _Sitemap({}, declared)
    try:
        return await asyncio.to_thread(_parse, (await fetcher.get(site.origin() / "sitemap.xml")).data)
    except QuothError:
        return None


async def _expand(fetcher: Fetcher, site: URL, root: _Sitemap) -> tuple[dict[str, str | None], list[Outcome]]:
    """The pages on `site` that `root` and the sitemaps below it list, and the sitemaps that could not be read."""
    pages: dict[str, str | None] = {}
    failures = []
    seen: set[str] = set()
    waiting = [root]
    while waiting:
        sitemap = waiting.pop()
        pages |= await asyncio.to_thread(_on_site, sitemap, site)
        children = [child for child in dict.fromkeys(sitemap.sitemaps) if child not in seen]
        seen.update(children)
        if len(pages) > limits.MAX_SITE_PAGES or len(seen) > limits.MAX_SITEMAPS:
            raise QuothError(
                f"A site may have {limits.MAX_SITE_PAGES:,} pages in {limits.MAX_SITEMAPS} sitemaps, "
                "and this one has more. Give me one of its smaller sitemaps."
            )
        for child in children:
            try:
                below = await asyncio.to_thread(_parse, (await fetcher.get(parse_url(child, site))).data)
                if below is None:
                    raise QuothError("It is not a sitemap.")
                waiting.append(below)
            except QuothError as error:
                failures.append(Outcome(child, "failed", str(error)))
    return pages, failures


def _on_site(sitemap: _Sitemap, site: URL) -> dict[str, str | None]:
    pages = {}
    for location, stamp in sitemap.pages.items():
        try:
            url = parse_url(location, site)
        except QuothError:
            continue
        if (url.host or "").removeprefix("www.") == (site.host or "").removeprefix("www."):
            pages[str(url)] = stamp
    return pages


def _parse(data: bytes) -> _Sitemap | None:
    try:
        if data.startswith(b"\x1f\x8b"):
            data = zlib.decompressobj(wbits=31).decompress(data, _MAX_SITEMAP_BYTES)
        if not any(tag in data[:2000] for tag in (b"<urlset", b"<sitemapindex")):
            return None
        root = etree.fromstring(data.lstrip(), etree.XMLParser(resolve_entities=False))
    except (zlib.error, etree.XMLSyntaxError) as error:
        raise QuothError("The sitemap is damaged.") from error
    changed = {page.findtext("{*}loc"): page.findtext("{*}lastmod", "") for page in root.iterfind("{*}url")}
    pages = {location: when if "T" in when else None for location, when in changed.items() if location}
    return _Sitemap(pages, [location.text.strip() for location in root.iterfind("{*}sitemap/{*}loc") if location.text])
