"""A search among a million passages beside one among ten thousand. The synthetic vectors cluster as topics do."""

from statistics import fmean, median

import click
import numpy as np
import torch

from benchmarks.parts import timed
from benchmarks.stock import DATA, passages_of
from engine.cases import Case
from engine.evaluation.suites import sample
from engine.knowledge.documents import Passage
from engine.knowledge.index import ShelfIndex
from engine.knowledge.index_keys import Keys
from engine.knowledge.terms import terms
from engine.models import Models
from engine.ranking.ranker import rank, read
from engine.settings import Settings

_TITLE_TERMS = 2


def search(models: Models, index: ShelfIndex, passages: list[Passage], case: Case) -> None:
    """Steps 1 to 3. The manual's passages stand for the texts of whatever is found."""
    reading = read(models.sketcher, case.turns)
    candidates = reading.retrieve([index])
    found = [passages[each % len(passages)] for each in candidates.ids]
    rank(models.tadm, models.cross.classify, reading.question, reading.features(candidates, found), found)


@click.command()
@torch.inference_mode()
def main() -> None:
    """The keywords are those of the Wikipedia summaries, over and over."""
    chance, models = np.random.default_rng(0), Models(Settings.load())
    topics = chance.standard_normal((5000, 384), dtype=np.float32)
    words = [np.array(terms(text), np.uint32) for _, text in passages_of(DATA / "wikipedia-vital.jsonl")]
    cases, passages = sample(DATA / "suites" / "inscit" / "dev.jsonl", 40), list(models.manual.passages.values())

    def draw(count: int) -> np.ndarray:
        vectors = topics[chance.integers(len(topics), size=count)] + chance.standard_normal((count, 384), np.float32)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    queries = draw(100)
    for size in (10_000, 1_000_000):
        vectors = draw(size)
        index = ShelfIndex([(at, Keys(vectors[at], words[at % len(words)], _TITLE_TERMS).pack()) for at in range(size)])
        exact = np.argpartition(-queries @ vectors.T, 10)[:, :10]
        pairs = zip(index.vectors.search(queries, 10), exact, strict=True)
        recall = fmean(len(set(found) & set(true)) / 10 for found, true in pairs)
        nearest = median(timed(index.vectors.search, query[None], 40) for query in queries)
        whole = median(timed(search, models, index, passages, case) for case in cases)
        print(f"{size:,}: search {1000 * whole:.0f} ms, vectors alone {1000 * nearest:.1f} ms, recall@10 {recall:.3f}")


if __name__ == "__main__":
    main()
