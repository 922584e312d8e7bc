"""`kill -9` at random moments: of the bot under traffic on both stand-in platforms, and of `quoth learn`.

python -m benchmarks.crashes --kills 50 --learn-kills 10
"""

import argparse
import asyncio
import itertools
import json
import multiprocessing
import os
import random
import sqlite3
import sys
import tempfile
import threading
import time
import zlib
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from tqdm import tqdm

from bot.cli.learn import learn
from bot.cli.run import run
from engine.dialogue import Progress, Reply, ReplyEvent, Scope, Turn
from engine.knowledge.documents import Encoding, Wording
from engine.knowledge.index import ShelfIndex
from engine.knowledge.index_keys import Keys
from engine.knowledge.library import Library
from engine.knowledge.terms import terms
from engine.settings import Settings
from tests.scripted import ScriptedEngine
from tests.standins.discord import Discord
from tests.standins.discord_world import Interaction, User
from tests.standins.telegram import TelegramStandIn

QUESTIONS_A_SECOND = 4
CONVERSATIONS = 8
LONGEST_LIFE_SECONDS = 4.0
LONGEST_OUTAGE_SECONDS = 1.0
PATIENCE_SECONDS = 120
FILES, SECTIONS, ROWS = 200, 50, 10_000

_ENDING = "That is all."
_PASSAGES = """SELECT f.name, d.key, p.text, p.keys FROM passages p JOIN documents d ON d.id = p.document_id
               JOIN files f ON f.id = d.file_id ORDER BY 1, 2, 3"""

# Each life is forked from a server that has done the imports, which would otherwise take most of the trial's time.
_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload(
    [
        *("bot.cli.run", "bot.cli.learn", "bot.discord.client", "bot.telegram.client", "engine.knowledge.index"),
        *("aiosqlite", "tests.scripted", "tests.standins.discord", "tests.standins.telegram"),
    ]
)


class _Echo(ScriptedEngine):
    """Streams a reply that names its question."""

    async def reply(self, turns: Sequence[Turn], scope: Scope) -> AsyncIterator[ReplyEvent]:
        await asyncio.sleep(0.05)
        yield Progress(f"About {turns[-1].text}")
        await asyncio.sleep(0.3)
        yield Reply(f"About {turns[-1].text} {_ENDING}", "chat")


@dataclass(frozen=True)
class _Encoder:
    """Real keywords and a vector drawn from the text. It counts its passages where a killed process leaves them."""

    encoded: Any
    name: str = "hashed"

    async def encode(self, wordings: Sequence[Wording]) -> list[Encoding]:
        encodings = []
        for wording in wordings:
            vector = np.random.default_rng(zlib.crc32(wording.text.encode())).standard_normal(32)
            unit = (vector / np.linalg.norm(vector)).astype(np.float16)
            encodings.append(Encoding(Keys(unit, np.array(terms(wording.text), np.uint32), 1).pack(), b""))
            self.encoded.value += 1
        return encodings


def _become(environment: Mapping[str, str], make_engine: Callable[[Any], Any]) -> None:
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(environment["QUOTH_HOME"])
    log = os.open("log", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    os.dup2(log, 1)
    os.dup2(log, 2)
    local: Any = SimpleNamespace(open_engine=lambda _, database: nullcontext(make_engine(database)))
    sys.modules["engine.local"] = local


def _be_the_bot(environment: Mapping[str, str]) -> None:
    _become(environment, _Echo)
    asyncio.run(run(Settings.load()))


def _be_the_learner(home: Path, folder: Path, encoded: Any) -> None:
    _become({"QUOTH_HOME": str(home)}, lambda database: SimpleNamespace(library=Library(database, _Encoder(encoded))))
    tqdm.set_lock(threading.RLock())  # Its own is a named semaphore, which a kill would leak.
    learn([str(folder)])


@contextmanager
def _killed_afterwards(target: Callable[..., None], *arguments: Any) -> Iterator[Any]:
    process = _processes.Process(target=target, args=arguments)
    process.start()
    try:
        yield process
    finally:
        process.kill()
        process.join()


def _query(home: Path, sql: str) -> list[Any]:
    """Read-only, so that what a kill left behind is the bot's to recover."""
    with closing(sqlite3.connect(f"file:{home / 'quoth.db'}?mode=ro", uri=True)) as connection:
        return connection.execute(sql).fetchall()


def _is_whole(home: Path) -> bool:
    return _query(home, "PRAGMA integrity_check") == [("ok",)] and not _query(home, "PRAGMA foreign_key_check")


@dataclass
class Asked:
    kind: str
    conversation: str
    id: str
    text: str
    posts: Callable[[], Sequence[Any]]
    interaction: Interaction | None = None
    in_window: set[str] = field(default_factory=set)
    """Replies that Telegram had accepted, and whose ids were not committed, at the moment of a kill."""

    @property
    def replies(self) -> dict[str, str]:
        theirs = [post for post in self.posts() if f"About {self.text}" in post.text]
        return {str(post.payload["message_id"]) if self.kind == "Telegram" else post.id: post.text for post in theirs}

    @property
    def answered(self) -> bool:
        return any(_ENDING in reply for reply in self.replies.values())

    @property
    def shown_as_failed(self) -> bool:
        """Discord tells whoever sent a command that the bot never acknowledged."""
        return not self.answered and self.interaction is not None and not self.interaction.callback


async def _ask(discord: Discord, telegram: TelegramStandIn, chance: random.Random, asked: list[Asked]) -> None:
    """Messages are sent whether or not the bot runs, and slash commands whenever it is connected."""
    people = [{"id": 7_100_000_000 + n, "is_bot": False, "first_name": f"Person {n}"} for n in range(CONVERSATIONS)]
    rooms = [telegram.group(), *map(telegram.direct, people[1:])]
    channels = [await discord.add_channel(f"channel-{n}") for n in range(CONVERSATIONS)]
    members = discord.general.guild.members = [User(f"member-{n}") for n in range(CONVERSATIONS)]
    for number in itertools.count():
        await asyncio.sleep(chance.expovariate(QUESTIONS_A_SECOND))
        text, where, way = f"question {number}?", chance.randrange(CONVERSATIONS), chance.random()
        if way < 0.4:
            # Telegram allows a group twenty posts a minute, so more questions there would only queue.
            room = rooms[where if where or chance.random() < 0.3 else 1]
            said = room.say(f"@{telegram.bot['username']} {text}")
            asked.append(
                Asked("Telegram", f"telegram:{room.id}", str(said["message_id"]), text, lambda r=room: r.posts)
            )
            continue
        options = {"channel": channels[where], "author": members[where]}
        if way > 0.8 and discord.gateway.online:
            kind, event = "Discord `/ask`", await discord.slash("ask", text, **options)
        else:
            kind, event = "Discord", await discord.ask(text, **options)
        interaction = event if isinstance(event, Interaction) else None
        asked.append(Asked(kind, event.channel.id, event.id, text, lambda e=event: discord.replies(e), interaction))


def _survive_hang_ups(discord: Discord) -> None:
    """An event that meets a dead socket is dropped, and what caused it stands."""
    dispatch = discord.gateway.dispatch

    async def try_to_dispatch(*event: Any) -> None:
        with suppress(ConnectionError):
            await dispatch(*event)

    discord.gateway.dispatch = try_to_dispatch


def _note_window(home: Path, asked: Sequence[Asked]) -> None:
    owed = {
        (row[0], row[1]): json.loads(row[2]) for row in _query(home, "SELECT conversation, message, sent FROM inbox")
    }
    for each in asked:
        if each.kind == "Telegram" and (each.conversation, each.id) in owed:
            each.in_window |= each.replies.keys() - owed[each.conversation, each.id]


async def _serve_and_kill(home: Path, kills: int, seed: int) -> None:
    asked: list[Asked] = []
    lives, whole = random.Random(seed), 0
    async with Discord(patience=PATIENCE_SECONDS) as discord, TelegramStandIn() as telegram:
        _survive_hang_ups(discord)
        environment = discord.environment | telegram.environment | {"QUOTH_HOME": str(home), "QUOTH_ACCESS": "open"}
        for life in range(kills):
            with _killed_afterwards(_be_the_bot, environment) as bot:
                if life == 0:
                    await discord.wait_until_online()
                    traffic = asyncio.create_task(_ask(discord, telegram, random.Random(f"traffic {seed}"), asked))
                await asyncio.sleep(lives.uniform(0, LONGEST_LIFE_SECONDS))
                assert bot.is_alive(), (home / "log").read_text()
            await asyncio.sleep(lives.uniform(0.1, LONGEST_OUTAGE_SECONDS))
            _note_window(home, asked)
            whole += _is_whole(home)
        assert traffic.cancel()
        with _killed_afterwards(_be_the_bot, environment):
            for _ in range(PATIENCE_SECONDS):
                await asyncio.sleep(1)
                if not _query(home, "SELECT 1 FROM inbox") and all(a.answered or a.shown_as_failed for a in asked):
                    break
    _report(asked)
    print(f"Database whole after {whole} of {kills} kills.")
    received = {message for (message,) in _query(home, "SELECT message FROM receipts")}
    uncommitted = sum(not (each.shown_as_failed or each.id in received) for each in asked if each.interaction)
    print("Slash commands that were acknowledged and never committed:", uncommitted)
    print("Left in the inbox:", len(_query(home, "SELECT 1 FROM inbox")))
    print("Errors in the log:", (home / "log").read_text().count(" ERROR "))


def _report(asked: Sequence[Asked]) -> None:
    print(
        "| Sent by | Asked | Answered | Shown as failed | Lost | Twice, in the window | Twice, outside | Out of order |"
    )
    print("|---|---|---|---|---|---|---|---|")
    for kind in sorted({each.kind for each in asked}):
        theirs = [each for each in asked if each.kind == kind]
        answered, failed = [each for each in theirs if each.answered], sum(each.shown_as_failed for each in theirs)
        twice = [len(each.replies.keys() - each.in_window) > 1 for each in theirs if len(each.replies) > 1]
        order = defaultdict(list)
        for each in answered:
            order[each.conversation].append(min(map(int, each.replies)))
        swapped = sum(first > second for ids in order.values() for first, second in itertools.pairwise(ids))
        counts = len(theirs), len(answered), failed, len(theirs) - len(answered) - failed
        print("|", " | ".join(map(str, [kind, *counts, twice.count(False), twice.count(True), swapped])), "|")


def _write_corpus(folder: Path) -> None:
    """Many small files, and one that takes many transactions."""
    for file in range(FILES):
        sections = (f"## Room {n}\n\nThe key room{file}x{n} opens the hall at nine.\n" for n in range(SECTIONS))
        (folder / f"guide-{file}.md").write_text("\n".join([f"# Guide {file}\n", *sections]))
    rows = (
        {"id": f"row-{n}", "title": f"Shelf {n}", "text": f"The book shelf{n} is lent weekly."} for n in range(ROWS)
    )
    (folder / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))


def _learn_and_kill(home: Path, clean: Path, folder: Path, kills: int, seed: int) -> None:
    chance, encoded, whole, interrupted = random.Random(seed), _processes.Value("i", 0, lock=False), 0, 0

    def finish(where: Path) -> None:
        with _killed_afterwards(_be_the_learner, where, folder, encoded) as learner:
            learner.join(PATIENCE_SECONDS)
            assert learner.exitcode == 0, (where / "log").read_text()

    _write_corpus(folder)
    finish(clean)
    total, encoded.value = encoded.value, 0
    for moment in sorted(chance.sample(range(1, total * 4 // 5), kills)):
        moment = max(moment, encoded.value + 1)
        with _killed_afterwards(_be_the_learner, home, folder, encoded) as learner:
            while encoded.value < moment and learner.is_alive():
                time.sleep(0.002)
            time.sleep(chance.uniform(0, 0.15))  # Into the transaction that follows, or the next file.
        interrupted += learner.exitcode < 0
        whole += _is_whole(home)
    finish(home)
    rows = _query(home, "SELECT id, keys FROM passages")
    index, sample = ShelfIndex(rows), chance.sample(rows, 500)
    queries = ((passage, Keys.unpack(keys).terms) for passage, keys in sample)
    found = sum(passage in index.by_keywords(words, np.ones(len(words), np.float32), 1) for passage, words in queries)
    print(f"Learn was interrupted {interrupted} times. Database whole after {whole} of {kills} kills.")
    print(f"Passages: {len(rows):,}, encoded {encoded.value:,} times in all.")
    print("The same as an uninterrupted run's:", _query(home, _PASSAGES) == _query(clean, _PASSAGES))
    print("The shelf's count agrees:", _query(home, "SELECT size FROM shelves") == [(len(rows),)])
    print(f"Found first by their own words in the rebuilt index: {found} of {len(sample)}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--learn-kills", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as root:
        served, learned, clean, corpus = (Path(tempfile.mkdtemp(dir=root)) for _ in range(4))
        if arguments.kills:
            asyncio.run(_serve_and_kill(served, arguments.kills, arguments.seed))
        if arguments.learn_kills:
            _learn_and_kill(learned, clean, corpus, arguments.learn_kills, arguments.seed)


if __name__ == "__main__":
    main()
