"""How long each thing that users call takes: whole commands, and chat through both stand-in platforms."""

import asyncio
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable
from pathlib import Path

import click

from benchmarks.parts import timed
from tests.standins.discord import Discord
from tests.standins.telegram import TelegramStandIn

QUOTH = [sys.executable, "-m", "bot.cli"]

_QUESTIONS = ("Who wrote Hamlet?", "Who painted the Mona Lisa?", "What is the capital of Peru?")
_PATIENCE = 60


def commands(folder: Path) -> None:
    (note := folder / "note.md").write_text("# Opening hours\n\nThe workshop opens at nine.\n")
    one_shots = (["ask", _QUESTIONS[0]], ["search", _QUESTIONS[0]], ["quote", "I rushed the job and had to redo it"])
    plain = (["--help"], ["sources"], ["spaces"], ["doctor"], ["backup", folder / "backup"])
    for words in (*plain, ["learn", note], ["learn", note], *one_shots, ["sources", "remove", note]):
        seconds = timed(subprocess.run, [*QUOTH, *words], capture_output=True, check=words != ["doctor"])
        print(f"quoth {words[0]}: {seconds:.1f} s", flush=True)


async def chat() -> None:
    async with Discord(patience=_PATIENCE) as discord, TelegramStandIn() as telegram:
        environment = os.environ | discord.environment | telegram.environment | {"QUOTH_ACCESS": "open"}
        process = await asyncio.create_subprocess_exec(*QUOTH, env=environment, stderr=subprocess.DEVNULL)
        room = telegram.group()

        async def on_discord(text: str, expected: str) -> None:
            await discord.wait_for_reply(
                await (discord.slash("quote") if text == "/quote" else discord.ask(text)), expected
            )

        async def on_telegram(text: str, expected: str) -> None:
            room.say(text if text == "/quote" else f"/ask {text}")
            await room.wait_for_reply(expected, timeout=_PATIENCE)

        async def show(label: str, work: Awaitable[None]) -> None:
            start = time.perf_counter()
            await work
            print(f"{label}: {time.perf_counter() - start:.2f} s", flush=True)

        try:
            await discord.wait_until_online()
            await on_discord(_QUESTIONS[0], "Source")
            await asyncio.sleep(5)  # The quote models load last.
            for history, question in zip((0, 500), _QUESTIONS[1:], strict=True):
                for number in range(history):
                    await discord.say(text := f"Day {number} of my bike repair, and the chain still comes off")
                    room.say(text)
                await asyncio.sleep(history / 100)
                for name, send in {"Discord": on_discord, "Telegram": on_telegram}.items():
                    await show(f"{name}, {history} messages, a question", send(question, "Source"))
                    await show(f"{name}, {history} messages, /quote", send("/quote", ""))
        finally:
            process.terminate()
            await process.wait()


@click.command()
def main() -> None:
    """Run it with a scratch QUOTH_HOME that has learned wikipedia-vital.jsonl."""
    with tempfile.TemporaryDirectory() as folder:
        commands(Path(folder))
    asyncio.run(chat())


if __name__ == "__main__":
    main()
