import asyncio
import sys

from bot.cli.serving import in_service
from engine.dialogue import Scope
from engine.knowledge.documents import Shelf
from tests import scripted


async def test_a_running_chat_follows_an_edited_file(settings, engine, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "engine.local", scripted)
    (path := tmp_path / "hours.md").write_text("It opens at nine.")
    assert [outcome.state async for outcome in engine.library.learn(str(path), Shelf("default"))] == ["added"]
    async with in_service(settings), asyncio.timeout(20):
        path.write_text("It opens at ten.")
        while await engine.visible(Scope()) != "It opens at ten.":
            await asyncio.sleep(0.05)
