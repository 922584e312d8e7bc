"""The bot under `benchmarks.load`. It says when it is ready, measures between two lines of input, and reports."""

import asyncio
import itertools
import json
import logging
import os
import sys
import time
from array import array
from collections import Counter
from collections.abc import AsyncIterator, MutableSequence, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np

from bot.chat.chat import open_chat
from bot.cli.process import log_to_stderr
from bot.cli.run import serve_all
from bot.discord import client as discord
from bot.telegram import client as telegram
from engine.database import open_database
from engine.dialogue import Progress, Reply, ReplyEvent, Scope, Turn
from engine.knowledge.documents import Shelf
from engine.local import open_engine
from engine.settings import Settings
from tests.scripted import ScriptedEngine

ENDING = "That is all."
TICK_SECONDS = 0.005

_FACTS = {
    "When does the boathouse open?": "The boathouse opens at seven in the morning and closes at sunset.",
    "Who repairs the oars?": "Broken oars are repaired by the club's carpenter, who comes every Tuesday.",
    "Why is the lake closed in April?": "The lake is closed in April because grebes nest along its northern shore.",
}


class _Echo(ScriptedEngine):
    """Names the question in its reply. Every tenth reply streams, and so is edited."""

    async def reply(self, turns: Sequence[Turn], scope: Scope) -> AsyncIterator[ReplyEvent]:
        if (question := turns[-1].text).endswith("0?"):
            yield Progress(f"About {question}")
        await asyncio.sleep(0.05)
        yield Reply(f"About {question} {ENDING}", "chat")


async def _watch_lag(lags: MutableSequence[float]) -> None:
    """Ticks are due on a fixed schedule, so a long stall counts once for every tick that it held up."""
    start = time.monotonic()
    while True:
        due = start + len(lags) * TICK_SECONDS
        if due > time.monotonic():
            await asyncio.sleep(due - time.monotonic())
        lags.append(time.monotonic() - due)


async def _ask(engine: Any, question: str) -> str:
    return [event async for event in engine.reply([Turn("user", question)], Scope())][-1].status


async def _keep_asking(engine: Any, statuses: Counter[str]) -> None:
    for question in itertools.cycle(_FACTS):
        statuses[await _ask(engine, question)] += 1


async def main() -> None:
    settings, real = Settings.parse(os.environ), "QUOTH_MODEL" in os.environ
    log_to_stderr(settings, level=logging.WARNING)
    lags = array("f")  # A list would take eight times the memory, which would be counted as the bot's.
    statuses: Counter[str] = Counter()
    async with (
        open_database(settings) as database,
        open_engine(settings, database) if real else nullcontext(_Echo(database)) as engine,
        open_chat(settings, database, engine) as chat,
    ):
        if real:
            for number, fact in enumerate(_FACTS.values()):
                await engine.library.learn_upload(f"{number}.txt", fact.encode(), Shelf("default"))
            await engine.warm_up(quotes=False)
            await _ask(engine, next(iter(_FACTS)))
        platforms = {"Discord": discord.serve, "Telegram": telegram.serve}
        tasks = [asyncio.create_task(serve_all(chat, settings, platforms, lambda: asyncio.sleep(0)))]
        print("ready", flush=True)
        await asyncio.to_thread(sys.stdin.readline)
        tasks.append(asyncio.create_task(_watch_lag(lags)))
        if real:  # Two askers, so that one is being written for while the other's passage is found.
            tasks += [asyncio.create_task(_keep_asking(engine, statuses)) for _ in range(2)]
        await asyncio.to_thread(sys.stdin.readline)
        print(json.dumps({"lag": list(np.percentile(lags, [50, 99, 100]) * 1000), "replies": statuses}), flush=True)
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)


if __name__ == "__main__":
    asyncio.run(main())
