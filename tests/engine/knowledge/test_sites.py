import gzip

import pytest

from engine.knowledge import limits
from engine.knowledge.network import Network
from tests.engine.knowledge.shelf import SHELF, Shelved
from tests.engine.knowledge.website import LoopbackResolver


def trusting(database, is_public):
    return Shelved(database, Network(LoopbackResolver(), is_public, pause=0))


async def test_a_page_is_cited_by_its_final_address_and_heading(shelved, site):
    site.pages = {"/old": ("redirect", "/faq"), "/faq": "<h1>FAQ</h1><h2 id=hours>Hours</h2><p>Nine."}
    await shelved.learn(site.url("/old#top"))
    [passage] = await shelved.passages()
    assert (passage.document, passage.title, passage.link) == (site.url("/old"), "FAQ", site.url("/faq#hours"))


async def test_a_site_is_found_by_its_sitemaps_and_obeys_robots(shelved, site):
    elsewhere = f"<url><loc>{site.url('/c', 'other.test')}</loc></url></urlset>"
    site.pages = {
        "/": "Home.",
        "/robots.txt": f"User-agent: *\nDisallow: /private\nCrawl-delay: 0.05\nSitemap: {site.url('/index.xml')}",
        "/index.xml": "<sitemapindex><sitemap><loc>/index.xml</loc></sitemap><sitemap><loc>/1.gz</loc></sitemap>"
        "</sitemapindex>",
        "/1.gz": gzip.compress(site.sitemap("/a", "/b.md", "/private").replace("</urlset>", elsewhere).encode()),
        **{"/a": "A.", "/b.md": b"*B.*", "/c": "C.", "/private": "Private."},
    }
    assert (await shelved.states(site.url("/")))[site.url("/private")] == "skipped"
    assert await shelved.texts() == ["A.", "B."]
    assert not {"/private", "/c"} & set(site.requests)
    assert site.times[-1] - site.times[0] >= 0.05 * 4


async def test_a_refresh_removes_only_what_is_certainly_gone(shelved, site):
    pages = {f"/{name}": f"{name}." for name in ("same", "edited", "unlisted", "deleted", "broken")}
    site.pages = {**pages, "/map": site.sitemap(*pages)}
    await shelved.learn(site.url("/map"))
    del pages["/unlisted"]
    site.pages |= {"/map": site.sitemap(*pages), "/edited": "new.", "/deleted": 404, "/broken": 500}
    await shelved.learn(site.url("/map"))
    assert await shelved.texts() == ["broken.", "new.", "same."]
    assert shelved.encoder.texts[5:] == ["new."]


@pytest.mark.parametrize(
    "outage",
    [
        {"/map": 503},
        {"/map": 404},
        {"/robots.txt": 500},
        {"/map": "<urlset></urlset>"},
        {"/map": "<urlset><url>"},
        {"/map": "<sitemapindex><sitemap><loc>/lost</loc></sitemap></sitemapindex>"},
        {"/map": "<p>We are down for maintenance."},
    ],
)
async def test_an_outage_deletes_and_adds_nothing(shelved, site, outage):
    site.pages = {"/a": "A.", "/map": site.sitemap("/a")}
    await shelved.learn(site.url("/map"))
    site.pages |= outage
    assert set((await shelved.states(site.url("/map"))).values()) == {"failed"}
    assert await shelved.texts() == ["A."]


async def test_limits_on_size_pages_and_redirects(shelved, site, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 1000)
    monkeypatch.setattr(limits, "MAX_SITE_PAGES", 1)
    site.pages = {"/big": "x" * 1001, "/map": site.sitemap("/a", "/b"), "/loop": ("redirect", "/loop")}
    for path, cause in {"/big": "larger than", "/map": "has more", "/loop": "redirects"}.items():
        [outcome] = await shelved.learn(site.url(path))
        assert cause in outcome.detail


async def test_a_link_to_a_public_page_is_learned_but_not_a_whole_site(database, site):
    shelved = trusting(database, lambda _address: True)
    site.pages = {"/": "Home.", "/a": "A.", "/sitemap.xml": site.sitemap("/a")}
    outcomes = [await shelved.library.learn_link(site.url(path), SHELF) for path in ("/", "/sitemap.xml")]
    assert ([outcome.state for [outcome] in outcomes], await shelved.texts()) == (["added", "failed"], ["Home."])


@pytest.mark.parametrize("host", ["club.test", "localhost", "127.0.0.1"])
async def test_a_link_never_reaches_a_private_address(shelved, site, host):
    [outcome] = await shelved.library.learn_link(site.url("/a", host), SHELF)
    assert ("private address" in outcome.detail, site.requests) == (True, [])


async def test_a_link_is_checked_again_after_a_redirect(database, site):
    shelved = trusting(database, lambda _address: "/out" not in site.requests)
    site.pages = {"/out": ("redirect", site.url("/secret", "inner.test")), "/secret": "Secret."}
    [outcome] = await shelved.library.learn_link(site.url("/out"), SHELF)
    assert ("private address" in outcome.detail, site.requests) == (True, ["/robots.txt", "/out"])


async def test_the_operators_trust_covers_only_the_host_they_named(shelved, site):
    site.pages = {"/out": ("redirect", site.url("/secret", "inner.test")), "/secret": "Secret."}
    [outcome] = await shelved.learn(site.url("/out"))
    assert ("private address" in outcome.detail, "/secret" in site.requests) == (True, False)


async def test_a_link_is_never_a_path_and_never_holds_a_password(shelved, docs, site):
    (docs / "a.md").write_text("Secret.")
    for link in (str(docs / "a.md"), (docs / "a.md").as_uri(), site.url("/", "me:hunter2@club.test"), "http://"):
        [outcome] = await shelved.library.learn_link(link, SHELF)
        assert (outcome.state, "not a web address" in outcome.detail) == ("failed", True)
        assert "hunter2" not in repr(outcome)
