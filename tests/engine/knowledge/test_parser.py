import sys

import pytest

from engine.errors import QuothError
from engine.knowledge import limits
from engine.knowledge.parser import Parser
from engine.knowledge.readers.file import File

NOTE = File.named("note.txt", b"Hello.")


async def test_a_parser_that_hangs_is_stopped(monkeypatch):
    monkeypatch.setattr(limits, "PARSE_SECONDS", 0.2)
    with pytest.raises(QuothError, match="took more than"):
        await Parser([sys.executable, "-c", "import time; time.sleep(60)"]).read(NOTE)


async def test_a_crash_costs_one_file(tmp_path):
    crash_once = f"""
import os, runpy
if not os.path.exists({str(tmp_path / "crashed")!r}):
    os.mkdir({str(tmp_path / "crashed")!r})
    os._exit(1)
runpy.run_module("engine.knowledge.parser", run_name="__main__")
"""
    parser = Parser([sys.executable, "-c", crash_once])
    with pytest.raises(QuothError, match="crashed"):
        await parser.read(NOTE)
    reading = await parser.read(NOTE)
    await parser.close()
    assert reading.drafts[0].pieces[0].wording.text == "Hello."
