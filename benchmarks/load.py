"""Traffic from both stand-in platforms, on loopback, to the bot in a process of its own.

python -m benchmarks.load answered                  questions with platform faults, and a scripted engine
python -m benchmarks.load stored                    messages that are only stored
python -m benchmarks.load stored --model [NAME]     the same while a real model writes replies
"""

import argparse
import asyncio
import json
import os
import random
import re
import sys
import tempfile
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from pathlib import Path
from subprocess import PIPE
from typing import Any

import psutil
from sqlalchemy import Table, func, select

from benchmarks.load_bot import ENDING
from bot.chat.tables import answers, inbox, turns
from engine.database import Database, open_database, open_unmigrated
from engine.settings import DEFAULT_MODEL, Settings
from tests.standins.discord import Discord
from tests.standins.discord_world import BOT, User
from tests.standins.telegram import DROP, TelegramStandIn
from tests.standins.telegram_rules import Refusal, flood

MAX_WAITING_QUESTIONS = 300
PATIENCE_SECONDS = 60
START_SECONDS = 900

_WORDS = "the a boat lake we will meet on Saturday after lunch and bring some rope if it does not rain".split()  # noqa: SIM905


@dataclass
class Conversation:
    platform: str
    say: Callable[[str], Awaitable[object]]
    mention: str
    posts: Callable[[], Sequence[Any]]
    faults: Sequence[Callable[[], Any]]
    spare: Callable[[], object] = lambda: None
    """Lets one send through, so that faults do not bunch up while the bot is behind."""
    asked: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class Usage:
    answered: int
    time: float
    resident_bytes: int
    cpu_seconds: float


@dataclass
class Bench:
    options: argparse.Namespace
    conversations: list[Conversation]
    database: Database
    bot: psutil.Process
    chance: random.Random
    sent: int = 0

    def usage(self, answered: int = 0) -> Usage:
        return Usage(answered, time.monotonic(), self.bot.memory_info().rss, sum(self.bot.cpu_times()[:2]))

    async def count(self, table: Table) -> int:
        async with self.database.read() as connection:
            return (await connection.execute(select(func.count()).select_from(table))).scalar_one()

    async def wait_for(self, table: Table, wanted: int) -> int:
        """Gives up when the count has stood still for a minute."""
        last, since = -1, 0.0
        while (count := await self.count(table)) < wanted:
            if count != last:
                last, since = count, time.monotonic()
            elif time.monotonic() - since > PATIENCE_SECONDS:
                break
            await asyncio.sleep(0.1)
        return count

    async def paced(self) -> AsyncIterator[int]:
        start = time.monotonic()
        for number in range(self.options.messages):
            if time.monotonic() - start > self.options.seconds:
                return
            self.sent = number + 1
            if number % 10 == 0:
                await asyncio.sleep(start + number / self.options.rate - time.monotonic())
            yield number


async def _channel(discord: Discord, number: int) -> Conversation:
    channel, author = await discord.add_server(f"Server {number}"), User(f"member-{number}")
    fail = partial(discord.rest.fail, r"(POST|PATCH) /channels/\d+/messages")
    faults = [partial(fail, 429, retry_after=0.2), partial(fail, 500), partial(fail, 502, lands=True)] * 3
    return Conversation(
        "Discord",
        partial(discord.say, channel=channel, author=author),
        BOT.mention,
        lambda: [each for each in discord.rest.messages.values() if each.channel is channel and each.author == BOT],
        [*faults, partial(discord.gateway.close, 4000)],
    )


def _group(telegram: TelegramStandIn, number: int) -> Conversation:
    room, author = telegram.group(), {"id": 7_100_000_000 + number, "is_bot": False, "first_name": f"Person {number}"}

    async def say(text: str) -> None:
        room.say(text, by=author)

    faults = [partial(telegram.fail, "sendMessage", each) for each in (flood(1), Refusal(502, "Bad Gateway"), DROP)] * 3
    mention = f"@{telegram.bot['username']}"
    faults.append(partial(telegram.fail, "getUpdates", DROP))
    return Conversation(
        "Telegram", say, mention, lambda: room.posts, faults, partial(telegram.fail, "sendMessage", None)
    )


async def _answered(bench: Bench) -> None:
    """People ask in runs of three on average, so that a conversation has several questions waiting."""
    chance, here, faults, usage = bench.chance, bench.conversations[0], 0, [bench.usage()]
    watching = asyncio.create_task(_watch_tenths(bench, usage))
    async for number in bench.paced():
        if number % 50 == 0 and await bench.wait_for(answers, floor := number - MAX_WAITING_QUESTIONS) < floor:
            break
        here = chance.choice(bench.conversations) if chance.random() < 1 / 3 else here
        if chance.random() < bench.options.faults:
            faults += 1
            if closing := chance.choice(here.faults)():
                await closing
        else:
            here.spare()
        here.asked.append(number)
        with suppress(ConnectionError):  # A resumed session is sent the event again.
            await here.say(f"{here.mention} question {number}?")
    usage.append(bench.usage(await bench.wait_for(answers, bench.sent)))
    watching.cancel()
    await asyncio.wait([watching])
    _report_answers(bench.conversations)
    print(f"Faults: {faults}. Left in the inbox: {await bench.count(inbox)}")
    _report_usage(usage)


async def _watch_tenths(bench: Bench, usage: list[Usage]) -> None:
    """Tenths of the answers, not of the questions: those run ahead, which would make the first tenths look cheap."""
    for tenth in range(1, 10):
        usage.append(bench.usage(await bench.wait_for(answers, bench.options.messages * tenth // 10)))


def _report_usage(usage: Sequence[Usage]) -> None:
    print("| Answered | Memory, MB | CPU for an answer, ms | Answers a second |\n|---|---|---|---|")
    print(f"| 0 | {usage[0].resident_bytes / 10**6:.0f} | | |")
    for before, now in pairwise(usage):
        if count := now.answered - before.answered:
            cost, rate = 1000 * (now.cpu_seconds - before.cpu_seconds) / count, count / (now.time - before.time)
            print(f"| {now.answered:,} | {now.resident_bytes / 10**6:.0f} | {cost:.1f} | {rate:.0f} |")


def _report_answers(conversations: Sequence[Conversation]) -> None:
    columns = ("Asked", "Answered", "Unanswered", "Answered twice", "Conversations out of order", "Other messages")
    print("| Platform |", " | ".join(columns), "|\n" + "|---" * (len(columns) + 1) + "|")
    for platform in ("Discord", "Telegram"):
        tally: Counter[str] = Counter()
        for here in (each for each in conversations if each.platform == platform):
            found = [re.fullmatch(rf"About question (\d+)\? {ENDING}", post.text) for post in here.posts()]
            replies = [int(match[1]) for match in found if match]
            answered, twice = len(set(replies) & set(here.asked)), len(replies) - len(set(replies))
            cells = len(here.asked), answered, len(here.asked) - answered, twice, replies != sorted(replies)
            tally.update(dict(zip(columns, (*cells, found.count(None)), strict=True)))
        print(f"| {platform} |", " | ".join(str(int(tally[column])) for column in columns), "|")


async def _stored(bench: Bench) -> None:
    chance, start = bench.chance, time.monotonic()
    async for _ in bench.paced():
        await chance.choice(bench.conversations).say(" ".join(chance.choices(_WORDS, k=chance.randint(3, 30))))
    sent = time.monotonic()
    stored = await bench.wait_for(turns, total := bench.sent)
    end = time.monotonic()
    print(f"Offered {total:,} at {total / (sent - start):,.0f} a second.")
    print(
        f"Stored {stored:,} at {stored / (end - start):,.0f} a second, the last {end - sent:.1f} s after it was sent."
    )


@asynccontextmanager
async def _running(variables: dict[str, str], log: Path) -> AsyncIterator[Any]:
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("QUOTH_")}
    with log.open("wb") as errors:
        bot = await asyncio.create_subprocess_exec(
            sys.executable,
            "-m",
            "benchmarks.load_bot",
            env=inherited | variables,
            stdin=PIPE,
            stdout=PIPE,
            stderr=errors,
        )
    try:
        if not await asyncio.wait_for(bot.stdout.readline(), START_SECONDS):
            raise SystemExit(log.read_text())
        yield bot
    finally:
        with suppress(ProcessLookupError):
            bot.kill()
        await bot.wait()


async def _trial(options: argparse.Namespace, home: Path) -> None:
    variables = {"QUOTH_HOME": str(home), "QUOTH_ACCESS": "open", "QUOTH_DATABASE_URL": options.postgres or ""}
    variables |= {"QUOTH_MODEL": options.model} if options.model else {}
    # Nothing is trimmed from the history, so its rows can be counted.
    settings = Settings.parse(variables := variables | {"QUOTH_HISTORY_MESSAGES": str(2 * options.messages)})
    async with open_unmigrated(settings) as database:
        if await database.revision():
            raise SystemExit("--postgres must name an empty database.")
    async with Discord(patience=PATIENCE_SECONDS) as discord, TelegramStandIn() as telegram:
        groups = round(options.conversations * options.telegram)
        conversations = [_group(telegram, number) for number in range(groups)]
        conversations += [await _channel(discord, number) for number in range(groups, options.conversations)]
        variables |= discord.environment | telegram.environment
        async with open_database(settings) as database, _running(variables, home / "log") as bot:
            await discord.wait_until_online()
            await telegram.wait_until_polled(PATIENCE_SECONDS)
            await asyncio.sleep(3)  # discord.py takes two quiet seconds as the end of the list of servers.
            bench = Bench(options, conversations, database, psutil.Process(bot.pid), random.Random(options.seed))
            start, spent = time.monotonic(), bench.usage().cpu_seconds
            bot.stdin.write(b"begin\n")
            await (_answered if options.trial == "answered" else _stored)(bench)
            spent = bench.usage().cpu_seconds - spent
            print(f"{time.monotonic() - start:.0f} s, and {spent:.0f} s of the bot's CPU.")
            bot.stdin.write(b"end\n")
            report = json.loads(await asyncio.wait_for(bot.stdout.readline(), PATIENCE_SECONDS))
    print("Event-loop lag in ms: median {:.1f}, p99 {:.1f}, worst {:.1f}".format(*report["lag"]))
    if options.model:
        print(f"Replies by {options.model} meanwhile:", report["replies"])
    print("Errors in the log:", (home / "log").read_text().count(" ERROR "))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    trials = parser.add_subparsers(dest="trial", required=True)
    answered, stored = trials.add_parser("answered"), trials.add_parser("stored")
    # Telegram lets a bot send 30 messages a second in all, so it gets a fifth of the questions.
    for trial, messages, rate, telegram in ((answered, 10_000, 100, 0.2), (stored, 20_000, 1_100, 0.5)):
        trial.add_argument("--messages", type=int, default=messages)
        trial.add_argument("--conversations", type=int, default=500)
        trial.add_argument("--rate", type=float, default=rate, help="messages offered a second")
        trial.add_argument("--telegram", type=float, default=telegram, help="Telegram's share of the conversations")
        trial.add_argument("--postgres", metavar="URL", help="an empty database to use in place of SQLite")
        trial.add_argument("--seconds", type=float, default=900, help="stop sending after this long")
        trial.add_argument("--seed", type=int, default=0)
    answered.add_argument("--faults", type=float, default=0.05, help="the share of questions that bring a fault")
    answered.set_defaults(model=None)
    stored.add_argument("--model", nargs="?", const=DEFAULT_MODEL)
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(_trial(parser.parse_args(), Path(folder)))


if __name__ == "__main__":
    main()
