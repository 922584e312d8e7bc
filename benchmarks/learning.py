"""What learning a folder of short documents costs, what one change costs, and how soon an edit changes the answer.

python -m benchmarks.learning --documents 1000 10000
"""

import argparse
import asyncio
import json
import random
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from statistics import median

import psutil

from engine.database import open_database
from engine.dialogue import Scope, Turn
from engine.evaluation.suites import learn_all
from engine.local import LocalEngine, open_engine
from engine.settings import Settings

EDITS = 5

_THINGS = ("ladder", "kiln", "canoe", "telescope", "loom", "anvil", "drum", "tent", "lathe", "projector")
_QUESTION = [Turn("user", "What is the code of the bicycle shed?")]


def _write_documents(folder: Path, count: int, *, as_rows: bool) -> Callable[[str], object]:
    """Returns what saves a new text for one more document."""
    chance = random.Random(0)
    texts = [
        f"The {chance.choice(_THINGS)} is kept in locker {number}. "
        f"Members may borrow it for {chance.randint(2, 30)} days. Return it clean."
        for number in range(count)
    ]
    folder.mkdir()
    if as_rows:
        rows = "".join(
            json.dumps({"id": at, "title": f"Item {at}", "text": text}) + "\n" for at, text in enumerate(texts)
        )
        return lambda text: (folder / "shed.jsonl").write_text(rows + json.dumps({"id": "shed", "text": text}))
    for number, text in enumerate(texts):
        (folder / f"{number}.md").write_text(f"# Item {number}\n\n{text}\n")
    return (folder / "shed.md").write_text


async def _seconds(work: Awaitable[object]) -> float:
    start = time.perf_counter()
    await work
    return time.perf_counter() - start


async def _until_found(engine: LocalEngine, code: int) -> None:
    while f"is {code}." not in (await engine.search(_QUESTION, Scope())).hits[0].excerpt:
        await asyncio.sleep(0.05)


async def _measure(engine: LocalEngine, folder: Path, count: int, *, as_rows: bool) -> dict[str, float]:
    save, codes = _write_documents(folder, count, as_rows=as_rows), iter(range(1000, 9999))

    def edit() -> int:
        save(f"The code of the bicycle shed is {(code := next(codes))}.")
        return code

    edit()
    before, learning = _megabytes(), asyncio.create_task(_seconds(learn_all(engine, [folder])))
    peak = before
    while (await asyncio.wait([learning], timeout=0.05))[1]:
        peak = max(peak, _megabytes())
    whole = learning.result()
    scores = {"documents": count, "learn_all_s": whole, "resident_before_mb": before, "resident_peak_mb": peak}
    await engine.search(_QUESTION, Scope())
    search = median([await _seconds(engine.search(_QUESTION, Scope())) for _ in range(EDITS)])
    for name, path in (("file", next(folder.glob("shed.*"))), ("folder", folder)):
        costs = []
        for _ in range(EDITS):
            edit()
            learned = await _seconds(learn_all(engine, [path]))
            indexed = await _seconds(engine.search(_QUESTION, Scope())) - search
            costs.append(learned + max(indexed, 0))
        scores |= {f"change_by_{name}_s": median(costs), f"change_by_{name}_percent": 100 * median(costs) / whole}

    watch = asyncio.create_task(engine.library.keep_fresh())
    delays = [await _seconds(_until_found(engine, edit())) for _ in range(EDITS)]
    watch.cancel()
    with suppress(asyncio.CancelledError):
        await watch
    for source in await engine.library.sources():
        await engine.library.remove(source)
    return scores | {"watched_median_s": median(delays), "watched_worst_s": max(delays)}


def _megabytes() -> float:
    return psutil.Process().memory_info().rss / 2**20


async def main(counts: list[int], *, as_rows: bool) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        settings = Settings(home=Path(scratch, "home"))
        async with open_database(settings) as database, open_engine(settings, database) as engine:
            await _measure(engine, Path(scratch, "warm-up"), 50, as_rows=as_rows)
            for count in sorted(counts):
                scores = await _measure(engine, Path(scratch, str(count)), count, as_rows=as_rows)
                print(json.dumps({name: round(value, 3) for name, value in scores.items()}), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--documents", type=int, nargs="+", default=[1_000, 10_000])
    parser.add_argument("--rows", action="store_true", help="All in one JSON Lines file.")
    arguments = parser.parse_args()
    asyncio.run(main(arguments.documents, as_rows=arguments.rows))
