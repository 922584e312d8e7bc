"""Whole replies on a suite's dev cases, beside the best sentence pasted, and beside other ways to use two passages."""

import asyncio
import json
import tempfile
from collections.abc import AsyncGenerator
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import click
import numpy as np
import psutil
from tqdm import tqdm

from benchmarks.stock import DATA, WORK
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

_write = Writer.write


async def concatenating(writer: Writer, prompt: Prompt) -> AsyncGenerator[Sentence, None]:
    async for sentence in _write(writer, replace(prompt, sources=["\n".join(prompt.sources)], weights=[1.0])):
        yield replace(sentence, shares=prompt.weights)


async def answer(engine: Engine, case: Case) -> tuple[list[Evidence], dict[str, Reply]]:
    """Where the evidence is one passage, the three ways are the same, and only the mixture is run."""
    evidence: list[Evidence] = []
    with patch.object(replying, "select_answers", lambda *given: evidence.extend(select_answers(*given)) or evidence):
        replies = {"mixture": await final_reply(engine, case)}
    if len(evidence) > 1 and replies["mixture"].status == "grounded":
        with patch.object(replying, "select_answers", lambda *_: evidence[:1]):
            replies["best passage"] = await final_reply(engine, case)
        with patch.object(Writer, "write", concatenating):
            replies["concatenation"] = await final_reply(engine, case)
    return evidence, replies


def best_sentence(cross: Encoder, case: Case, evidence: Evidence) -> str:
    sentences = split_sentences(evidence.passage.text)
    return sentences[int(cross.classify([(case.turns[-1].text, sentence) for sentence in sentences]).argmax())]


async def run(suite: str, home: Path) -> None:
    folder = DATA / "suites" / suite
    cases = sample(folder / "dev.jsonl")
    async with opened(replace(Settings.load(), home=home)) as installation:
        engine = installation.engine
        await learn_all(engine, [folder / "corpus.jsonl"])
        verdicts = [(False, (await engine.search(c.turns, Scope())).answerable) for c in cases if not c.relevant]
        await engine.quotes([Turn("user", "patience")], Scope())  # So that every model is in memory.
        rows, sizes = [], []
        for case in tqdm([case for case in cases if case.relevant], mininterval=30):
            rows.append((case, *await answer(engine, case)))
            sizes.append(psutil.Process().memory_info().rss)

    lines = (json.dumps([c.turns[-1].text, c.answers, r["mixture"].text, r["mixture"].verbatim]) for c, _, r in rows)
    (WORK / f"replies-{suite}.jsonl").write_text("\n".join(lines))
    grounded = [(case, found) for case, found, replies in rows if found and replies["mixture"].status == "grounded"]
    verdicts += [(True, replies["mixture"].status == "grounded") for *_, replies in rows]
    cross = Encoder(CROSS_ENCODER, pick_device(), head="AutoModelForSequenceClassification")
    pasted = percent(unigram_f1(best_sentence(cross, case, found[0]), case.answers) for case, found in grounded)
    print(suite, reply_scores([case for case, *_ in rows], [replies["mixture"] for *_, replies in rows]))
    print(f"    best sentence pasted, F1 of answered {pasted}; abstention {balanced_accuracy(verdicts)}")
    print("    peak resident GB, by fifths:", [round(int(part.max()) / 1e9, 2) for part in np.array_split(sizes, 5)])
    contested = [(case, replies) for case, _, replies in rows if len(replies) > 1]
    for way in ("mixture", "best passage", "concatenation") if contested else ():
        scores = reply_scores([case for case, _ in contested], [replies[way] for _, replies in contested])
        print(f"    {len(contested)} contested, {way}:", scores["containment"], scores["unigram_f1"], flush=True)


@click.command()
@click.argument("suites", nargs=-1, required=True)
def main(suites: tuple[str, ...]) -> None:
    """Measures whole replies on each of SUITES."""
    for suite in suites:
        with tempfile.TemporaryDirectory() as home:
            asyncio.run(run(suite, Path(home)))


if __name__ == "__main__":
    main()
