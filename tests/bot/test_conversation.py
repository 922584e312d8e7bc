"""The `quoth` command itself, with real models: both platforms in one process, across a restart."""

import asyncio
import json
import os
import subprocess
import sys
from contextlib import asynccontextmanager

import pytest

from tests.small import HANDBOOK, SMALL_MODEL
from tests.standins.discord import Discord
from tests.standins.telegram import TelegramStandIn

QUOTH = [sys.executable, "-m", "bot.cli"]
PATIENCE = 180


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    """The arguments that run `quoth` in a home that has learned the handbook."""
    folder = tmp_path_factory.mktemp("operator")
    (folder / "club.md").write_text(HANDBOOK, encoding="utf-8")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("QUOTH", "DISCORD", "TELEGRAM"))}
    own = {"QUOTH_HOME": str(folder / "home"), "QUOTH_MODEL": SMALL_MODEL, "QUOTH_ACCESS": "open"}
    place = {"cwd": folder, "env": kept | own}
    subprocess.run([*QUOTH, "learn", "club.md"], check=True, **place)
    return place


def batch(place, command, *messages):
    cases = [{"id": number, "turns": [{"speaker": "user", "text": text}]} for number, text in enumerate(messages)]
    (place["cwd"] / "cases.jsonl").write_text("\n".join(map(json.dumps, cases)))
    lines = subprocess.check_output([*QUOTH, *command, "--batch", "cases.jsonl"], text=True, **place).splitlines()
    rows = [json.loads(line) for line in lines]
    assert [row.pop("id") for row in rows] == list(range(len(messages)))
    return rows


def test_search_in_a_batch(place):
    found, missing, empty = batch(place, ["search"], "When are fees due?", "Who won the World Cup?", "")
    assert found == {"documents": ["club.md"], "answerable": True}
    assert not missing["answerable"]
    assert empty["documents"] == []
    assert empty["error"]


def test_ask_in_a_batch(place):
    rows = batch(place, ["ask"], "When are fees due?", "Who won the World Cup?", "hello", "a" * 100_000)
    assert [row["status"] for row in rows] == ["grounded", "unknown", "chat", "chat"]
    assert (
        rows[0]["sources"][0].items()
        >= {"document": "club.md", "excerpt": "Fees are due on 1 March.", "link": None}.items()
    )
    assert 0 < rows[0]["first_text_seconds"] <= rows[0]["seconds"]
    assert "8,000 characters" in rows[3]["text"]


def test_quote_in_a_batch_with_a_bank(place):
    bank = [{"id": "slow", "text": "Haste makes waste."}, {"id": "home", "text": "There is no place like home."}]
    (place["cwd"] / "bank.jsonl").write_text("\n".join(map(json.dumps, bank)))
    (row,) = batch(place, ["quote", "-n", "5", "--bank", "bank.jsonl"], "I rushed the job and had to do it all again")
    assert [quote["id"] for quote in row["quotes"]] == ["slow", "home"]
    assert row["quotes"][0].keys() == {"id", "text", "author", "score"}


@asynccontextmanager
async def running(place, discord, telegram):
    environment = place["env"] | discord.environment | telegram.environment
    process = await asyncio.create_subprocess_exec(*QUOTH, cwd=place["cwd"], env=environment)
    try:
        await discord.wait_until_online()
        yield
    finally:
        process.terminate()
        assert await process.wait() == 0
        await discord.wait_until(lambda: not discord.gateway.online)


async def test_a_conversation_on_each_platform_goes_on_after_a_restart(place):
    async with Discord(patience=PATIENCE) as discord, TelegramStandIn() as telegram:
        room = telegram.direct()

        async def on_discord(text, expected):
            event = await (discord.slash(text[1:]) if text.startswith("/") else discord.ask(text))
            await discord.wait_for_reply(event, expected)

        async def on_telegram(text, expected):
            room.say(text)
            await room.wait_for_reply(expected, timeout=PATIENCE)

        async def converse(*script):
            for text, expected in script:
                await asyncio.gather(on_discord(text, expected), on_telegram(text, expected))

        async with running(place, discord, telegram):
            await converse(
                ("Hello!", "What would you like to know?"),
                ("How much do students pay?", "40"),
                ("Who is the treasurer?", "not in my sources"),
                ("When is the regatta?", "Source: Harbour Rowing Club"),
                ("/sources", "The regatta is held on the second Saturday of June."),
            )
        async with running(place, discord, telegram):
            await converse(
                ("Where does it start?", "Mill Bridge"),
                ("We lost it three years running, but we will keep training until we win.", ""),
                ("/quote", "“"),
            )
