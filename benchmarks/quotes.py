"""CAGAR on ePiC dev, its judgement of distress, and its speed."""

import dataclasses
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import median

import click
import numpy as np
import torch
from sklearn.cluster import KMeans
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from transformers import AutoModel, AutoTokenizer

from benchmarks.stock import DATA
from engine.cases import Case, read_cases
from engine.device import pick_device
from engine.dialogue import Turn
from engine.evaluation.metrics import percent
from engine.hub import model_folder
from engine.quotes.cagar import QUOTE_ENCODER, WIDTH
from engine.quotes.index import EncodedQuote, QuoteIndex
from engine.quotes.quote import Quote
from engine.quotes.recommender import Recommender
from engine.training.quotes import read_training_quotes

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
def baselines() -> None:
    """Appendix A's bag-of-words methods, trained on ePiC train."""
    bank, cases = read_training_quotes(EPIC), read_cases(EPIC / "dev.jsonl")
    owners, told = zip(*((place, text) for place, quote in enumerate(bank) for text in quote.situations), strict=True)
    words = TfidfVectorizer(stop_words="english", sublinear_tf=True).fit(told)
    known, asked = words.transform(told), words.transform([case.turns[-1].text for case in cases])
    clusters = KMeans(len(bank), n_init=1, random_state=0).fit(known)
    members = np.zeros((len(bank), len(bank)))
    np.add.at(members, (clusters.labels_, owners), 1)
    methods = {
        "popularity": np.tile([Counter(owners)[place] for place in range(len(bank))], (len(cases), 1)),
        "cosine": (asked @ words.transform([quote.text for quote in bank]).T).toarray(),
        "context lumping": (asked @ words.transform([" ".join(quote.situations) for quote in bank]).T).toarray(),
        "context clustering": ((asked @ clusters.cluster_centers_.T)[:, :, None] * (members > 0)).max(1),
        "random forest": RandomForestClassifier(200, random_state=0).fit(known, owners).predict_proba(asked),
    }
    right = np.array([[quote.id for quote in bank].index(case.relevant[0]) for case in cases])
    for name, table in methods.items():
        table = table + 1e-9 * np.random.default_rng(0).random(table.shape)  # Ties fall at random.
        print(name, scores(list((table >= table[np.arange(len(cases)), right, None]).sum(1))))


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
