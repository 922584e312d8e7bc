"""Whole replies: Quoth and its peers take each case in turn, on the same weights and threads."""

import asyncio
import json
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import click
import numpy as np
import regex
from tqdm import tqdm

from benchmarks.peers import LlamaCpp, Transformers
from benchmarks.stock import DATA, Stock
from engine.cases import Case
from engine.database import open_database
from engine.dialogue import Scope
from engine.evaluation.metrics import contains, percent, unigram_f1
from engine.evaluation.suites import learn_all, sample
from engine.local import LocalEngine, open_engine
from engine.settings import Settings

SUITES = ("squad", "mtrag")
CHART = Path("docs/speed.svg")

_QUOTH, _LLAMA, _TRANSFORMERS = "Quoth", "Stock RAG, llama.cpp Q4_K_M", "Stock RAG, transformers"
_REFUSAL = regex.compile(r"(?i)\b(don't|do not|doesn't|does not) (know|say|have|provide|mention|specify)")
_AT_ONCE = 8
_SETTLE_SECONDS = 0.05  # Each side's idle threads spin for a moment, and would slow the other's.


@dataclass(frozen=True)
class Trial:
    system: str
    suite: str
    answers: Sequence[str]
    text: str
    refused: bool
    first_text: float
    seconds: float


async def time_quoth(engine: LocalEngine, suite: str, case: Case) -> Trial:
    start = time.perf_counter()
    events = [(time.perf_counter() - start, event) async for event in engine.reply(case.turns, Scope())]
    seconds, reply = events[-1]
    return Trial(_QUOTH, suite, case.answers, reply.text, reply.status != "grounded", events[0][0], seconds)


def time_peer(system: str, peer: LlamaCpp | Transformers, stock: Stock, suite: str, case: Case) -> Trial:
    start = time.perf_counter()
    pieces = [(time.perf_counter() - start, piece) for piece in peer.stream(stock.messages(case.turns))]
    seconds, text = time.perf_counter() - start, "".join(piece for _, piece in pieces)
    return Trial(
        system, suite, case.answers, text, bool(_REFUSAL.search(text)), pieces[0][0] if pieces else seconds, seconds
    )


def summary(trials: Sequence[Trial]) -> dict[str, float | None]:
    answered = [trial for trial in trials if not trial.refused]

    def quantile(field: str, share: float, among: Sequence[Trial] = trials) -> float:
        return round(float(np.quantile([getattr(trial, field) for trial in among], share)), 3)

    return {
        "cases": len(trials),
        "median": quantile("seconds", 0.5),
        "p95": quantile("seconds", 0.95),
        "first_text": quantile("first_text", 0.5),
        "median_of_answered": quantile("seconds", 0.5, answered),
        "replies_a_second": round(len(trials) / sum(trial.seconds for trial in trials), 3),
        "squad_containment": percent(contains(t.text, t.answers) for t in trials if t.suite == "squad"),
        "mtrag_unigram_f1": percent(unigram_f1(t.text, t.answers) for t in trials if t.suite == "mtrag"),
        "words_of_answered": round(float(np.mean([len(trial.text.split()) for trial in answered])), 1),
        "refused": percent(trial.refused for trial in trials),
    }


def draw(results: dict[str, dict[str, float | None]]) -> None:
    from matplotlib import pyplot, rcParams

    rcParams["svg.fonttype"] = "none"
    figure, axes = pyplot.subplots(figsize=(7, 1.9), layout="tight")
    medians = [result["median"] for result in results.values()]
    bars = axes.barh(list(results), medians, color=["#1b7f6b", "#9aa0a6", "#9aa0a6"])
    axes.bar_label(bars, fmt="%.1f s", padding=4)
    axes.set(title="Median time to a whole reply, SmolLM2-1.7B", xticks=[], xlim=(0, 1.12 * max(medians)))
    axes.spines[:].set_visible(False)
    axes.invert_yaxis()
    figure.savefig(CHART, metadata={"Date": None, "Creator": None})


async def crowd(engine: LocalEngine, suite: str, cases: Iterator[Case]) -> None:
    async def conversation() -> None:
        for case in cases:
            await time_quoth(engine, suite, case)

    await asyncio.gather(*(conversation() for _ in range(_AT_ONCE)))


async def run(per_suite: int, every: int, flash_attention: bool) -> None:
    peers = {_LLAMA: LlamaCpp(flash_attention=flash_attention), _TRANSFORMERS: Transformers()}
    trials, crowded = [], 0.0
    for suite in SUITES:
        corpus = DATA / "suites" / suite / "corpus.jsonl"
        warm, *cases = sample(corpus.with_name("dev.jsonl"), per_suite + 1, answerable=True)
        with tempfile.TemporaryDirectory() as home:
            settings, stock = Settings(home=Path(home)), Stock(corpus)
            async with open_database(settings) as database, open_engine(settings, database) as engine:
                await learn_all(engine, [corpus])
                await engine.warm_up(quotes=False)
                for number, case in enumerate(tqdm([warm, *cases], suite)):
                    found = [await time_quoth(engine, suite, case)]
                    for system in list(peers)[: 1 if number % every else 2]:
                        time.sleep(_SETTLE_SECONDS)
                        found.append(time_peer(system, peers[system], stock, suite, case))
                    time.sleep(_SETTLE_SECONDS)
                    trials += found if number else []
                start = time.perf_counter()
                await crowd(engine, suite, iter(cases))
                crowded += time.perf_counter() - start

    Path("runs/speed.jsonl").write_text("".join(f"{json.dumps(asdict(trial))}\n" for trial in trials))
    results = {system: summary([each for each in trials if each.system == system]) for system in (_QUOTH, *peers)}
    draw(results)
    results[_QUOTH][f"replies_a_second_{_AT_ONCE}_at_once"] = round(len(SUITES) * per_suite / crowded, 3)
    print(json.dumps(results, indent=2))


@click.command()
@click.option("--per-suite", default=50, show_default=True)
@click.option("--every", default=16, show_default=True, help="Plain transformers takes one case in this many.")
@click.option("--flash-attention/--no-flash-attention", default=False, show_default=True, help="For llama.cpp.")
def main(per_suite: int, every: int, flash_attention: bool) -> None:
    """Times whole replies against stock RAG, and draws the README's chart."""
    asyncio.run(run(per_suite, every, flash_attention))


if __name__ == "__main__":
    main()
