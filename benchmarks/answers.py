"""The answer-oriented ranker, beside the order that it starts from and the same ranker trained plainly."""

import csv
import random
import time
from collections.abc import Callable, Sequence
from itertools import groupby
from pathlib import Path
from statistics import fmean

import bm25s
import click
import torch
from torch import Tensor

from benchmarks.stock import DATA
from engine.cases import Case
from engine.device import pick_device
from engine.evaluation.metrics import balanced_accuracy, contains, percent
from engine.evaluation.suites import sample
from engine.knowledge.documents import Passage
from engine.knowledge.terms import terms
from engine.ranking.answer_ranker import AnswerRanker, Slate, prefer_answers
from engine.ranking.cues import previous_message, read_cues
from engine.ranking.passage_encoding import full_text
from engine.ranking.ranker import Ranked
from engine.ranking.selector import select_answers
from engine.ranking.sketch import Sketch
from engine.ranking.tadm import Tadm
from engine.ranking.verdict import Verdict, read_contenders, verdict_features
from engine.shipped import load_weights
from engine.training.answers import Lesson, fit, question_states, ranking_of, suite_lessons
from engine.training.conversations import Suite, read_corpus
from engine.training.memo import Memo
from engine.training.ranker import Example, Workshop

WORK = Path("runs/answers")
SUITES = DATA / "suites"

_TRAINING_CANDIDATES = 24
_EPOCHS = (2, 5)

Question = tuple[str, list[str], list[bool]]


def read_questions(folder: Path, split: str) -> list[Question]:
    """Those that have both a right and a wrong sentence. The files list the right ones first, so they are shuffled."""
    if folder.name == "wikiqa":
        columns = [(folder / split / name).read_text("utf-8").splitlines() for name in ("a.toks", "sim.txt", "b.toks")]
        rows = [list(row) for row in zip(*columns, strict=True)]
    else:
        rows = list(csv.reader((folder / f"{split}.csv").read_text("utf-8").splitlines()))[1:]
    questions = []
    for question, group in groupby(rows, key=lambda row: row[0]):
        own = list(group)
        own = random.Random(0).sample(own, min(len(own), _TRAINING_CANDIDATES) if split == "train" else len(own))
        if len({label for _, label, _ in own}) == 2:
            questions.append((question, [text for *_, text in own], [label == "1" for _, label, _ in own]))
    return questions


def bm25(texts: Sequence[str]) -> Callable[[str], Tensor]:
    index = bm25s.BM25()
    index.index([[str(term) for term in terms(text)] for text in texts], show_progress=False)
    return lambda question: torch.from_numpy(index.get_scores([str(term) for term in terms(question)] or ["0"]))


def sentence_lessons(workshop: Workshop, questions: Sequence[Question], start: str) -> list[Lesson]:
    texts = [text for _, own, _ in questions for text in own]
    sizes = [len(own) for _, own, _ in questions]
    packed = Memo[str, bytes](lambda new: [each.pack() for each in workshop.sketcher(new)[1]], WORK / "sketches.memo")
    packed(texts)
    if start == "BM25":
        score = bm25(texts)
        priors = [score(question).split(sizes)[place] for place, (question, *_) in enumerate(questions)]
    else:
        pairs = [(question, text) for question, own, _ in questions for text in own]
        priors = list(workshop.cross(pairs)[:, 0].split(sizes))
    asked = workshop.sketcher([question for question, *_ in questions])[1]
    return [
        Lesson(
            Slate.of(question.leading, [Sketch.unpack(each, 384) for each in packed(own)], prior),
            holds=torch.tensor(labels),
            true=torch.tensor(labels),
        )
        for (_, own, labels), question, prior in zip(questions, asked, priors, strict=True)
    ]


def hits(orders: Sequence[Sequence[bool]]) -> str:
    return "Hits@1/3/5 " + " / ".join(str(percent(any(order[:count]) for order in orders)) for count in (1, 3, 5))


def dev_examples(workshop: Workshop, name: str, cases: list[Case], label: str = "dev") -> list[Example]:
    return workshop.examples(Suite(f"{label}-{name}", read_corpus(SUITES / name / "corpus.jsonl"), cases))


def reranked(model: AnswerRanker, examples: Sequence[Example], rankings: Sequence[list[Ranked]]) -> list[list[Ranked]]:
    return [
        prefer_answers(model, each.question, question_states(each), ranking)
        for each, ranking in zip(examples, rankings, strict=True)
    ]


def is_exact(workshop: Workshop, example: Example, ranking: Sequence[Ranked]) -> bool:
    """Of the reader's span in the passage that a reply would rest on."""
    contenders = read_contenders(workshop.reader, example.question, ranking)
    best = select_answers(
        lambda texts: workshop.cross([(example.question, text) for text in texts])[:, 0].tolist(), contenders
    )[0].passage
    span = next(each.span.text for each in contenders if each.ranked.passage == best)
    return any(contains(span, [answer]) and contains(answer, [span]) for answer in example.case.answers)


@click.group(chain=True)
def main() -> None:
    """The answer-oriented ranker, beside the order that it starts from and the same ranker trained plainly."""


@main.command()
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.option("--seeds", default=2, show_default=True)
def sentences(folder: Path, seeds: int) -> None:
    """Trains on a wikiqa or trecqa folder, takes the number of epochs that suits dev, and gives test's mean."""
    workshop = Workshop(WORK, pick_device())
    for start in ("BM25", "cross-encoder"):
        lessons, dev, tests = (
            sentence_lessons(workshop, read_questions(folder, split), start) for split in ("train", "dev", "test")
        )
        print(f"{folder.name}, {len(tests)} questions, {start}:", hits(_orders(tests, lambda slate: slate.prior)))
        for label, adversarial in (("plain", False), ("adversarial", True)):
            orders = []
            for seed in range(seeds):
                models = [fit(lessons, WORK, seed=seed, adversarial=adversarial, epochs=epochs) for epochs in _EPOCHS]
                right = [sum(order[0] for order in _orders(dev, model)) for model in models]
                orders += _orders(tests, models[right.index(max(right))])
            print(f"  then {label}:", hits(orders), flush=True)


def _orders(tests: Sequence[Lesson], scorer: Callable[[Slate], Tensor]) -> list[list[bool]]:
    scores = (scorer(Slate.stack([test.slate]))[0] for test in tests)
    return [
        test.true[own.argsort(descending=True, stable=True)].tolist() for test, own in zip(tests, scores, strict=True)
    ]


@main.command()
def suites() -> None:
    """The shipped head on the answerable dev cases; on squad, also the exact match of the reader's span."""
    workshop, tadm = Workshop(WORK, pick_device()), load_weights(Tadm(384), "tadm", None)
    shipped = load_weights(AnswerRanker(384), "answers", None)
    plain = fit(suite_lessons(workshop, tadm, [SUITES / "squad"]), WORK, seed=0, adversarial=False)
    for name in ("squad", "clapnq", "mtrag"):
        examples = dev_examples(workshop, name, sample(SUITES / name / "dev.jsonl", answerable=True))
        rankings = [ranking_of(workshop, tadm, each) for each in examples]
        systems = {"BM25": _by_bm25(workshop, name, examples), "TADM": rankings}
        systems |= {"plain": reranked(plain, examples, rankings), "adversarial": reranked(shipped, examples, rankings)}
        for label, found in systems.items():
            pairs = list(zip(examples, found, strict=True))
            line = hits([[ranked.passage.document in each.case.relevant for ranked in own] for each, own in pairs])
            if name == "squad":
                line += f", exact match {percent(is_exact(workshop, each, own) for each, own in pairs)}"
            print(f"{name}, {len(examples)} cases, {label}: {line}", flush=True)


def _by_bm25(workshop: Workshop, name: str, examples: Sequence[Example]) -> list[list[Ranked]]:
    shelf = workshop.shelf(Suite(name, read_corpus(SUITES / name / "corpus.jsonl"), []))
    passages: list[Passage] = list(shelf.passages.values())
    score, rankings = bm25([full_text(passage) for passage in passages]), []
    for example in examples:
        odds, places = score(example.question).softmax(0).topk(5)
        rankings.append([Ranked(passages[at], float(p), 0, odds) for p, at in zip(odds, places, strict=True)])
    return rankings


@main.command()
def verdict() -> None:
    """Balanced accuracy on all of squad dev, and the time that the head takes."""
    workshop, tadm = Workshop(WORK, pick_device()), load_weights(Tadm(384), "tadm", None)
    model, judge = load_weights(AnswerRanker(384), "answers", None), load_weights(Verdict(), "verdict", None)
    examples = dev_examples(workshop, "squad", sample(SUITES / "squad" / "dev.jsonl"), "whole")
    rankings = [ranking_of(workshop, tadm, each) for each in examples]

    def judged(example: Example, ranking: list[Ranked]) -> tuple[bool, bool]:
        contenders = read_contenders(workshop.reader, example.question, ranking)
        previous = previous_message(read_cues(example.case.turns))
        features = verdict_features(workshop.cross, example.question, previous, ranking, contenders)
        return bool(example.case.relevant), judge.confidence(features) > 0.5

    for label, found in (("TADM", rankings), ("with the head", reranked(model, examples, rankings))):
        read = fmean(
            len(read_contenders(workshop.reader, each.question, own)) for each, own in zip(examples, found, strict=True)
        )
        accuracy = balanced_accuracy(list(map(judged, examples, found)))
        print(f"{len(examples)} cases, {label}: {accuracy}, {read:.2f} passages read")
    start = time.process_time()
    reranked(model, examples, rankings)
    print(f"{1000 * (time.process_time() - start) / len(examples):.1f} ms of processor time a question")


if __name__ == "__main__":
    main()
