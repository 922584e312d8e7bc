"""CAGAR on ePiC dev, its judgement of distress, and its speed."""

import dataclasses
import re
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median

import click
import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

from benchmarks.stock import DATA, WORK
from engine.cases import Case, read_cases, read_json_lines
from engine.device import pick_device
from engine.dialogue import Turn
from engine.evaluation.metrics import percent
from engine.hub import model_folder
from engine.knowledge.sentences import split_sentences
from engine.quotes.cagar import QUOTE_ENCODER, WIDTH, View
from engine.quotes.context import context_text, recent_texts
from engine.quotes.index import EncodedQuote, QuoteIndex
from engine.quotes.quote import Quote
from engine.quotes.recommender import Recommender
from engine.ranking.matching import align
from engine.shipped import weights_file
from engine.training.quotes import read_training_quotes, train_quotes

EPIC = DATA / "quotes" / "epic"


def scores(ranks: Sequence[int]) -> dict[str, float | None]:
    """One quote is right for each case, so MAP is the mean reciprocal rank, and P@3 whether it is among three."""
    return {
        "cases": len(ranks),
        "p_at_1": percent(rank == 1 for rank in ranks),
        "p_at_3": percent(rank <= 3 for rank in ranks),
        "ndcg_at_5": percent((rank <= 5) / np.log2(rank + 1) for rank in ranks),
        "map": percent(1 / rank for rank in ranks),
    }


def report(
    label: str, recommender: Recommender, bank: Sequence[Quote], encodings: list[bytes], cases: list[Case]
) -> None:
    index = QuoteIndex([(quote.id, encoding) for quote, encoding in zip(bank, encodings, strict=True)])
    orders = [[each.id for each in recommender.rank(case.turns, [index], len(bank), ())[0]] for case in cases]
    ranks = [order.index(case.relevant[0]) + 1 for case, order in zip(cases, orders, strict=True)]
    known = {quote.id for quote in bank if recommender.explained(quote) != quote}
    print(label, scores(ranks))
    for inside, name in ((True, "in the built-in bank"), (False, "not in it")):
        part = [rank for case, rank in zip(cases, ranks, strict=True) if (case.relevant[0] in known) == inside]
        print("   ", name, scores(part), flush=True)


@click.group(chain=True)
def main() -> None:
    """CAGAR on ePiC dev, its judgement of distress, and its speed."""
    torch.set_grad_enabled(False)


@main.command()
@click.option("--weights", type=click.Path(exists=True, path_type=Path), help="In place of the shipped ones.")
def epic(weights: Path | None) -> None:
    recommender, cases = Recommender(pick_device(), weights), read_cases(EPIC / "dev.jsonl")
    told = read_training_quotes(EPIC)
    bare = [dataclasses.replace(quote, situations=()) for quote in told]
    report("with narratives", recommender, told, recommender.encode(told), cases)
    if not weights:
        report("text alone", recommender, bare, recommender.encode(bare), cases)
        report("text alone, borrowing nothing", recommender, bare, recommender.encode_as_given(bare), cases)


@main.command()
@click.option("--epochs", default=2, show_default=True)
def unseen(epochs: int) -> None:
    """Trains without the held-out proverbs, then ranks those 100 by their text alone."""
    held_out = {row["id"] for _, row in read_json_lines(EPIC / "quotes.jsonl") if row["unseen"]}
    quotes, out = read_training_quotes(EPIC), WORK / "unseen"
    with torch.enable_grad():
        seen = [quote for quote in quotes if quote.id not in held_out]
        train_quotes(seen, pick_device(), out, WORK, epochs=epochs, seed=0, start=weights_file("cagar", None))
    recommender = Recommender(pick_device(), out)
    bare = [dataclasses.replace(quote, situations=()) for quote in quotes if quote.id in held_out]
    cases = [case for case in read_cases(EPIC / "dev.jsonl") if case.relevant[0] in held_out]
    report("unseen, borrowing nothing", recommender, bare, recommender.encode_as_given(bare), cases)


@main.command()
def ablations() -> None:
    """Table 5.4, with the shipped weights. Keywords need earlier turns, so for them a sentence is taken as a turn."""
    recommender, cases = Recommender(pick_device(), None), read_cases(EPIC / "dev.jsonl")
    bank = read_training_quotes(EPIC)
    quotes = [EncodedQuote("", encoding) for encoding in recommender.encode(bank)]
    vectors, sketches = torch.tensor(np.array([each.vector for each in quotes])).float(), [q.sketch for q in quotes]
    right = torch.tensor([[quote.id for quote in bank].index(case.relevant[0]) for case in cases])

    def show(label: str, table: torch.Tensor) -> None:
        print(label, scores((table >= table.gather(1, right[:, None])).sum(1).tolist()), flush=True)

    def generated(pooled: torch.Tensor) -> torch.Tensor:
        return recommender.model.project(pooled, torch.full([len(pooled)], View.SITUATION)) @ vectors.T

    pooled, read = recommender.sketcher([context_text(recent_texts(case.turns)) for case in cases])
    show("without the re-ranker", generated(pooled))
    aligned = (align([sketch], sketches) for sketch in read)
    show(
        "without candidate generation", torch.cat([recommender.model(a.states[None], a.closest[None]) for a in aligned])
    )
    contexts = [context_text(split_sentences(case.turns[-1].text)) for case in cases]
    for label, texts in {"with": contexts, "without": [re.sub(r"^\(.*?\) ", "", text) for text in contexts]}.items():
        show(f"as turns, {label} keywords", generated(recommender.sketcher.encoder.embed(texts)))


@main.command()
def distress() -> None:
    recommender = Recommender(pick_device(), None)
    lines = Path(__file__).with_name("distress.txt").read_text(encoding="utf-8").splitlines()
    noticed = [recommender.rank([Turn("user", line)], [recommender.builtin], 1, ())[1] for line in lines]
    print(f"distress noticed in {sum(noticed)} of {len(lines)}")


@main.command()
def speed() -> None:
    """Ranking a bank, against one float32 pass of the encoder. The larger bank's vectors are noisy copies."""
    recommender, folder = Recommender(pick_device(), None), model_folder(QUOTE_ENCODER)
    tokenizer, plain = AutoTokenizer.from_pretrained(folder), AutoModel.from_pretrained(folder, dtype=torch.float32)
    real = [EncodedQuote("", encoding) for encoding in recommender.encode(read_training_quotes(EPIC)[:20])]
    copies = (real[number % len(real)] for number in range(100_000))
    noisy = (
        (torch.from_numpy(each.vector.copy()) + 0.03 * torch.randn(WIDTH), each.encoding[2 * WIDTH :])
        for each in copies
    )
    large = QuoteIndex(
        [(str(number), vector.half().numpy().tobytes() + rest) for number, (vector, rest) in enumerate(noisy)]
    )
    work = {
        "float32 pass": lambda case: plain(**tokenizer(case.turns[-1].text, return_tensors="pt")),
        "built-in bank": lambda case: recommender.rank(case.turns, [recommender.builtin], 11, ()),
        "100,000 quotes": lambda case: recommender.rank(case.turns, [large], 11, ()),
    }
    seconds: dict[str, list[float]] = {name: [] for name in work}
    for case in read_cases(EPIC / "dev.jsonl")[:60]:
        for name, run in work.items():
            start = time.perf_counter()
            run(case)
            seconds[name].append(time.perf_counter() - start)
    print({name: f"{1000 * median(times):.0f} ms" for name, times in seconds.items()})


if __name__ == "__main__":
    main()
