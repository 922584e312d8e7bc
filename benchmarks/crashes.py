"""`kill -9` at random moments under traffic on both stand-in platforms, counting questions lost and answered twice.

python -m benchmarks.crashes --kills 15
"""

import argparse
import asyncio
import itertools
import os
import random
import sqlite3
import sys
import tempfile
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from bot.cli.run import run
from engine.dialogue import Progress, Reply, ReplyEvent, Scope, Turn
from engine.settings import Settings
from tests.scripted import ScriptedEngine
from tests.standins.discord import Discord
from tests.standins.discord_world import User
from tests.standins.telegram import TelegramStandIn

QUESTIONS_A_SECOND = 6
CONVERSATIONS = 8
LONGEST_LIFE_SECONDS = 3.0
PATIENCE_SECONDS = 60

_BOT = "from benchmarks.crashes import be_the_bot; be_the_bot()"
_ENDING = "That is all."


class _Echo(ScriptedEngine):
    """Streams a reply that names its question."""

    async def reply(self, turns: Sequence[Turn], scope: Scope) -> AsyncIterator[ReplyEvent]:
        await asyncio.sleep(0.05)
        yield Progress(f"About {turns[-1].text}")
        await asyncio.sleep(0.3)
        yield Reply(f"About {turns[-1].text} {_ENDING}", "chat")


def be_the_bot() -> None:
    local: Any = SimpleNamespace(open_engine=lambda _, database: nullcontext(_Echo(database)))
    sys.modules["engine.local"] = local
    asyncio.run(run(Settings.parse(os.environ)))


@dataclass(frozen=True)
class Asked:
    platform: str
    conversation: str
    id: str
    text: str
    posts: Callable[[], Sequence[Any]]

    @property
    def replies(self) -> list[str]:
        return [post.text for post in self.posts() if f"About {self.text}" in post.text]

    @property
    def answered(self) -> bool:
        return any(_ENDING in reply for reply in self.replies)


async def _ask(discord: Discord, telegram: TelegramStandIn, chance: random.Random, asked: list[Asked]) -> None:
    """Discord keeps nothing for a bot that is offline, so it is asked only while the bot is connected."""
    people = [{"id": 7_100_000_000 + n, "is_bot": False, "first_name": f"Person {n}"} for n in range(CONVERSATIONS)]
    rooms = [telegram.group(), *map(telegram.direct, people[1:])]
    channels = [await discord.add_channel(f"channel-{n}") for n in range(CONVERSATIONS)]
    members = [User(f"member-{n}") for n in range(CONVERSATIONS)]
    for number in itertools.count():
        await asyncio.sleep(chance.expovariate(QUESTIONS_A_SECOND))
        text, where, way = f"question {number}?", chance.randrange(CONVERSATIONS), chance.random()
        if way < 0.3:
            room = rooms[where]
            said = room.say(f"@{telegram.bot['username']} {text}")
            asked.append(
                Asked("Telegram", f"telegram:{room.id}", str(said["message_id"]), text, lambda r=room: r.posts)
            )
        elif discord.gateway.online:
            options = {"channel": channels[where], "author": members[where]}
            with suppress(ConnectionError):
                event = await (discord.slash("ask", text, **options) if way > 0.8 else discord.ask(text, **options))
                conversation = f"discord:{event.channel.id}"
                asked.append(Asked("Discord", conversation, event.id, text, lambda e=event: discord.replies(e)))


def _query(home: Path, sql: str) -> list[Any]:
    with closing(sqlite3.connect(home / "quoth.db")) as connection:
        return connection.execute(sql).fetchall()


async def _trial(home: Path, kills: int, seed: int) -> list[Asked]:
    asked: list[Asked] = []
    lives = random.Random(seed)
    async with Discord(patience=PATIENCE_SECONDS) as discord, TelegramStandIn() as telegram:
        environment = discord.environment | telegram.environment | {"QUOTH_HOME": str(home), "QUOTH_ACCESS": "open"}
        traffic = asyncio.create_task(_ask(discord, telegram, random.Random(f"traffic {seed}"), asked))
        for life in range(kills + 1):
            with (home / "log").open("ab") as log:
                bot = await asyncio.create_subprocess_exec(sys.executable, "-c", _BOT, env=environment, stderr=log)
            try:
                await discord.wait_until_online()
                await asyncio.sleep(lives.uniform(0, LONGEST_LIFE_SECONDS))
                if life == kills:
                    traffic.cancel()
                    await _quiet(home, asked)
            finally:
                bot.kill()
                await bot.wait()
            await discord.wait_until(lambda: not discord.gateway.online)
    return asked


async def _quiet(home: Path, asked: Sequence[Asked]) -> None:
    for _ in range(PATIENCE_SECONDS):
        await asyncio.sleep(1)
        if all(each.answered for each in asked) or not _query(home, "SELECT 1 FROM inbox"):
            return


def _report(home: Path, asked: Sequence[Asked]) -> None:
    received = set(_query(home, "SELECT conversation, message FROM receipts"))
    print("| Platform | Asked | Answered | Lost before the commit | Lost after it | Answered twice |")
    print("|---|---|---|---|---|---|")
    for platform in ("Discord", "Telegram"):
        theirs = [each for each in asked if each.platform == platform]
        lost = [(each.conversation, each.id) in received for each in theirs if not each.answered]
        twice = sum(len(each.replies) > 1 for each in theirs)
        cells = platform, len(theirs), len(theirs) - len(lost), lost.count(False), lost.count(True), twice
        print("|", " | ".join(map(str, cells)), "|")
    print("Integrity check:", *(row[0] for row in _query(home, "PRAGMA integrity_check")))
    print("Broken foreign keys:", len(_query(home, "PRAGMA foreign_key_check")))
    print("Left in the inbox:", len(_query(home, "SELECT 1 FROM inbox")))
    print("Errors in the log:", (home / "log").read_text().count(" ERROR "))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        _report(Path(folder), asyncio.run(_trial(Path(folder), arguments.kills, arguments.seed)))


if __name__ == "__main__":
    main()
