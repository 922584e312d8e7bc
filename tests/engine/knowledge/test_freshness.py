import asyncio
import shutil
from contextlib import suppress

import pytest

from engine.knowledge import freshness
from tests.engine.knowledge.shelf import write


@pytest.fixture(autouse=True)
async def watching(shelved):
    task = asyncio.create_task(shelved.library.keep_fresh())
    yield
    task.cancel()
    with suppress(asyncio.CancelledError):
        await task


async def comes_to_hold(shelved, *texts):
    with suppress(TimeoutError):
        async with asyncio.timeout(30):
            while await shelved.texts() != list(texts):
                await asyncio.sleep(0.05)
    return await shelved.texts() == list(texts)


async def test_a_folder_is_followed_through_edits_moves_and_a_remount(shelved, docs, tmp_path):
    await shelved.learn(write(docs, {"a.md": "A.", "old/b.md": "B.", "same.md": "Same."}))
    write(docs, {"a.md": "Edited."})
    assert await comes_to_hold(shelved, "B.", "Edited.", "Same.")

    (docs / "link").symlink_to(write(tmp_path / "outside", {"secret.md": "Secret."}))
    write(docs, {"link/secret.md": "Still secret.", ".hidden.md": "Secret.", "new/deep/c.md": "C."})
    shutil.move(docs / "old", tmp_path / "old")
    assert await comes_to_hold(shelved, "C.", "Edited.", "Same.")
    assert shelved.encoder.texts.count("Same.") == 1

    docs.rename(tmp_path / "unmounted")
    write(docs, {"a.md": "Back."})
    assert await comes_to_hold(shelved, "Back.")


async def test_a_single_file_is_followed_when_an_editor_replaces_it(shelved, docs):
    await shelved.learn(write(docs, {"a.md": "A.", "neighbour.md": "Not learned."}) / "a.md")
    for text in ("Second.", "Third."):
        (write(docs, {"a.tmp": text}) / "a.tmp").replace(docs / "a.md")
        assert await comes_to_hold(shelved, text)


async def test_a_source_removed_during_a_refresh_stays_removed(shelved, docs, caplog):
    await shelved.learn(write(docs, {"a.md": "A."}) / "a.md")
    encode = shelved.encoder.encode

    async def remove_meanwhile(wordings):
        await shelved.library.remove(*await shelved.library.sources())
        return await encode(wordings)

    shelved.encoder.encode = remove_meanwhile
    write(docs, {"a.md": "Edited."})
    async with asyncio.timeout(30):
        while "removed meanwhile" not in caplog.text:
            await asyncio.sleep(0.05)
    assert await shelved.library.sources() == []


async def test_a_web_page_is_refreshed_when_it_is_due(shelved, site, monkeypatch):
    site.pages["/a"] = "A."
    await shelved.learn(site.url("/a"))
    site.pages["/a"] = "Edited."
    monkeypatch.setattr(freshness, "WEB_SECONDS", 0)
    assert await comes_to_hold(shelved, "Edited.")
