"""What Quoth does with people's social turns and with their chat, from Topical-Chat. It prints them for reading."""

import asyncio
import json
import random
from collections import Counter
from pathlib import Path

import click

from bot.cli.opening import opened
from engine.cases import Case
from engine.dialogue import Scope, Turn
from engine.evaluation.suites import final_reply

_STRETCH = 4


async def run(conversations: list[list[dict[str, object]]]) -> None:
    chance = random.Random(0)
    social = [
        (turns, place)
        for turns in conversations
        for place, turn in enumerate(turns)
        if turn["knowledge_source"] == ["Personal Knowledge"]
    ]
    async with opened() as installation:
        statuses: Counter[str] = Counter()
        for turns, place in chance.sample(social, 100):
            said = [Turn("bot" if (place - at) % 2 else "user", str(turns[at]["message"])) for at in range(place + 1)]
            reply = await final_reply(installation.engine, Case(None, tuple(said)))
            statuses[reply.status] += 1
            print(f"{said[-1].text.strip()}\n    {reply.status}: {reply.text}")
        offered = 0
        for turns in chance.sample(conversations, 30):
            end = chance.randrange(_STRETCH, len(turns) - 2)
            stretch = [Turn("user", str(turn["message"]), str(turn["agent"])) for turn in turns[end - _STRETCH : end]]
            found = await installation.engine.quotes(stretch, Scope())
            offered += found.fits
            print(f"{stretch[-1].text.strip()}\n    ", [each.quote.text for each in found.ranked if found.fits])
        print(f"social turns: {dict(statuses)}; quotes offered on {offered} of 30 stretches")


@click.command()
@click.argument("file", type=click.Path(exists=True, path_type=Path))
def main(file: Path) -> None:
    """FILE is Topical-Chat's test_freq.json. A social turn is one that drew on personal knowledge alone."""
    asyncio.run(run([each["content"] for each in json.loads(file.read_text(encoding="utf-8")).values()]))


if __name__ == "__main__":
    main()
