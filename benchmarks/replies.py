"""Whole replies on a suite's dev cases, beside the best sentence pasted, and beside other ways to use two passages."""

import asyncio
import json
import tempfile
from collections.abc import AsyncGenerator, Sequence
from dataclasses import astuple, replace
from pathlib import Path
from unittest.mock import patch

import click
import numpy as np
import psutil
from tqdm import tqdm

from benchmarks.stock import WORK
from bot.cli.opening import opened
from engine import replying
from engine.cases import Case
from engine.device import pick_device
from engine.dialogue import Reply, Scope, Turn
from engine.encoder import Encoder
from engine.evaluation.metrics import balanced_accuracy, percent, unigram_f1
from engine.evaluation.suites import final_reply, learn_all, reply_scores, sample
from engine.facade import Engine
from engine.generation.prompts import Prompt, Sentence
from engine.generation.writing import Writer
from engine.knowledge.sentences import split_sentences
from engine.ranking.ranker import CROSS_ENCODER
from engine.ranking.selector import Evidence, select_answers
from engine.settings import Settings

Row = tuple[Case, list[Evidence], dict[str, Reply]]

_write = Writer.write


async def concatenating(writer: Writer, prompt: Prompt) -> AsyncGenerator[Sentence, None]:
    async for sentence in _write(writer, replace(prompt, sources=["\n".join(prompt.sources)], weights=[1.0])):
        yield replace(sentence, shares=prompt.weights)


async def answer(engine: Engine, case: Case) -> tuple[list[Evidence], dict[str, Reply]]:
    """Where the evidence is one passage, the three ways are the same, and only the mixture is run."""
    evidence: list[Evidence] = []
    with patch.object(replying, "select_answers", lambda *given: evidence.extend(select_answers(*given)) or evidence):
        replies = {"mixture": await final_reply(engine, case)}
    if case.answers and len(evidence) > 1 and replies["mixture"].status == "grounded":
        with patch.object(replying, "select_answers", lambda *_: evidence[:1]):
            replies["best passage"] = await final_reply(engine, case)
        with patch.object(Writer, "write", concatenating):
            replies["concatenation"] = await final_reply(engine, case)
    return evidence, replies


def best_sentence(cross: Encoder, case: Case, evidence: Evidence) -> str:
    sentences = split_sentences(evidence.passage.text)
    return sentences[int(cross.classify([(case.turns[-1].text, sentence) for sentence in sentences]).argmax())]


def report(suite: str, rows: list[Row], cross: Encoder) -> None:
    lines = (json.dumps([c.turns[-1].text, c.relevant, *astuple(r["mixture"])]) for c, _, r in rows)
    (WORK / f"replies-{suite}.jsonl").write_text("\n".join(lines))
    verdicts = [(bool(case.relevant), replies["mixture"].status == "grounded") for case, _, replies in rows]
    rows = [row for row in rows if row[0].relevant]
    cited = percent(any(each.document in c.relevant for each in r["mixture"].citations) for c, _, r in rows)
    answered = percent(verdict for truth, verdict in verdicts if truth)
    print(f"{suite}: abstention {balanced_accuracy(verdicts)}, answered {answered}, from the right document {cited}")
    if not rows[0][0].answers:
        return
    grounded = [(case, found) for case, found, replies in rows if found and replies["mixture"].status == "grounded"]
    pasted = percent(unigram_f1(best_sentence(cross, case, found[0]), case.answers) for case, found in grounded)
    print("   ", reply_scores([case for case, *_ in rows], [replies["mixture"] for *_, replies in rows]))
    print(f"    best sentence pasted, F1 of answered {pasted}")
    contested = [(case, replies) for case, _, replies in rows if len(replies) > 1]
    for way in ("mixture", "best passage", "concatenation") if contested else ():
        scores = reply_scores([case for case, _ in contested], [replies[way] for _, replies in contested])
        print(f"    {len(contested)} contested, {way}:", scores["containment"], scores["unigram_f1"], flush=True)


async def run(folders: Sequence[Path], home: Path) -> dict[str, list[Row]]:
    """One engine, with every model in memory, serves each suite in turn."""
    rows, sizes = {folder.name: [] for folder in folders}, []
    async with opened(replace(Settings.load(), home=home)) as installation:
        engine = installation.engine
        await engine.quotes([Turn("user", "patience")], Scope())
        for folder in folders:
            await learn_all(engine, [folder / "corpus.jsonl"])
            for case in tqdm(sample(folder / "dev.jsonl"), folder.name, mininterval=30):
                rows[folder.name].append((case, *await answer(engine, case)))
                sizes.append(psutil.Process().memory_info().rss)
            for source in await engine.library.sources():
                await engine.library.remove(source)
    peaks = [round(int(part.max()) / 1e9, 2) for part in np.array_split(sizes, 10)]
    print(f"peak resident GB, by tenths of {len(sizes)} replies:", peaks)
    return rows


@click.command()
@click.argument("suites", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
def main(suites: tuple[Path, ...]) -> None:
    """Measures whole replies on each folder in SUITES."""
    with tempfile.TemporaryDirectory() as home:
        answered = asyncio.run(run(suites, Path(home)))
    cross = Encoder(CROSS_ENCODER, pick_device(), head="AutoModelForSequenceClassification")
    for suite, rows in answered.items():
        report(suite, rows, cross)


if __name__ == "__main__":
    main()
