"""Hit@1 of the baselines and of TADM's ablations, on the dev suites."""

import dataclasses
import random
from collections.abc import Callable, Sequence
from functools import partial
from statistics import median

import click
import torch

from benchmarks.parts import generate, timed
from benchmarks.stock import DATA, WORK, Stock
from engine.cases import Case
from engine.device import pick_device, pick_dtype
from engine.evaluation.metrics import percent
from engine.evaluation.suites import sample
from engine.generation.decoder import Decoder, Job
from engine.generation.generator import load_backbone
from engine.generation.template import Template
from engine.hub import model_folder
from engine.knowledge.memory_shelf import MemoryShelf
from engine.models import Models
from engine.ranking.cues import Segment
from engine.ranking.ranker import rank, read
from engine.ranking.tadm import Features, Tadm
from engine.settings import DEFAULT_MODEL, Settings
from engine.shipped import load_weights
from engine.training.conversations import Suite, interleave, read_corpus, training_suites
from engine.training.ranker import Example, Lesson, Workshop, fit, labelled_lessons
from engine.training.unlabelled import unlabelled_lessons

MULTI_TURN = ("mtrag", "inscit", "venues", "coqa")
SINGLE_TURN = ("squad", "clapnq", "rules")
WIKIPEDIA = DATA / "wikipedia-vital.jsonl"
TRAINING = [DATA / "suites" / "venues", WIKIPEDIA, *(DATA / "suites" / name for name in SINGLE_TURN)]

_REWRITE = "Rewrite the user's last message as one question that can be understood without the conversation."
_REWRITES = (
    ("user: Who wrote Emma?\nbot: Jane Austen.\nuser: When did she die?", "When did Jane Austen die?"),
    ("user: Is the pool heated?\nbot: It is.\nuser: What is a quasar?", "What is a quasar?"),
)


def dev_cases(name: str, limit: int | None = None) -> list[Case]:
    return sample(DATA / "suites" / name / "dev.jsonl", limit, answerable=True)


def dev_suite(name: str, cases: list[Case], label: str = "dev", *, distractors: bool = False) -> Suite:
    corpora = [DATA / "suites" / name / "corpus.jsonl", *[WIKIPEDIA] * distractors]
    return Suite(f"{label}-{name}", read_corpus(*corpora), cases)


def hits(workshop: Workshop, model: Tadm, suite: Suite) -> list[bool]:
    return [
        rank(model, workshop.cross, each.question, each.features, each.passages)[0].passage.document
        in each.case.relevant
        for each in workshop.examples(suite)
    ]


def stock_hit_rate(
    name: str, cases: Sequence[Case], queries: Sequence[str], *, distractors: bool = False
) -> float | None:
    stock = Stock(DATA / "suites" / name / "corpus.jsonl", *[WIKIPEDIA] * distractors, dtype=pick_dtype(pick_device()))
    return percent(stock.search(query)[0][0] in case.relevant for case, query in zip(cases, queries, strict=True))


@click.group(chain=True)
def main() -> None:
    """Hit@1 of the baselines and of TADM's ablations, on the dev suites."""


@main.command()
@click.argument("names")
@click.option("--distractors", is_flag=True)
def stock(names: str, distractors: bool) -> None:
    """Stock and TADM on the comma-separated suites."""
    workshop, model = Workshop(WORK, pick_device()), load_weights(Tadm(384), "tadm", None)
    for name in names.split(","):
        cases = dev_cases(name)
        suite = dev_suite(name, cases, "distracted" if distractors else "answerable", distractors=distractors)
        theirs = stock_hit_rate(name, cases, [case.turns[-1].text for case in cases], distractors=distractors)
        print(name, {"stock": theirs, "tadm": percent(hits(workshop, model, suite))}, flush=True)


@main.command()
def interleaved() -> None:
    """TADM with a second member's conversation, from the same suite, going on in between."""
    workshop, model = Workshop(WORK, pick_device()), load_weights(Tadm(384), "tadm", None)
    for name in MULTI_TURN:
        cases, chance = dev_cases(name), random.Random(0)
        mixed = [interleave(case, chance.choice(cases), chance) for case in cases]
        print(name, percent(hits(workshop, model, dev_suite(name, mixed, "interleaved"))), flush=True)


@main.command()
@click.option("--limit", default=30, show_default=True, help="Cases a suite.")
@torch.no_grad()
def rewriting(limit: int) -> None:
    """Stock search on a query that the default generator rewrote from the last five turns."""
    folder = model_folder(DEFAULT_MODEL)
    template = Template(folder, _REWRITE, _REWRITES)
    decoder = Decoder(load_backbone(folder, template.prefix, pick_device()), template.stops)
    workshop, model = Workshop(WORK, pick_device()), load_weights(Tadm(384), "tadm", None)

    def rewrite(case: Case) -> str:
        history = "\n".join(f"{turn.speaker}: {' '.join(turn.text.split()[:40])}" for turn in case.turns[-5:])
        return template.decode(generate(decoder, Job([template.prompt(history, 400)], [1.0], max_tokens=32)))

    for name in MULTI_TURN:
        cases = dev_cases(name, limit)
        ours = percent(hits(workshop, model, dev_suite(name, cases, "sampled")))
        print(name, {"rewriting": stock_hit_rate(name, cases, list(map(rewrite, cases))), "tadm": ours}, flush=True)


@main.command()
@torch.no_grad()
def speed() -> None:
    """Steps 1 to 3 against stock search, in turn, on 25 cases each of mtrag and coqa."""
    models, seconds = Models(Settings(home=WORK)), []

    def ours(shelf: MemoryShelf, case: Case) -> None:
        reading = read(models.sketcher, case.turns)
        candidates = reading.retrieve([shelf.index])
        passages = [shelf.passages[passage] for passage in candidates.ids]
        rank(models.tadm, models.cross.classify, reading.question, reading.features(candidates, passages), passages)

    for name in ("mtrag", "coqa"):
        corpus = DATA / "suites" / name / "corpus.jsonl"
        stock, shelf = Stock(corpus), MemoryShelf(read_corpus(corpus), models.encode_passages)
        seconds += [
            (timed(ours, shelf, case), timed(stock.search, case.turns[-1].text)) for case in dev_cases(name, 25)
        ]
    print("median ms, TADM and stock:", *(round(1000 * median(side)) for side in zip(*seconds, strict=True)))


def without_keywords(features: Features) -> Features:
    kept = features.segments != Segment.TOPIC
    by_cue = {name: getattr(features, name)[kept] for name in ("segments", "traits", "states")}
    return Features(**by_cue, **{name: getattr(features, name)[:, kept] for name in ("signals", "closest", "present")})


@main.command()
@click.option("--generator", default="HuggingFaceTB/SmolLM2-135M-Instruct", show_default=True)
def ablations(generator: str) -> None:
    """Retrains the first score, which needs no cross-encoder, without each part in turn."""
    workshop = Workshop(WORK, pick_device())
    dev = {name: workshop.examples(dev_suite(name, dev_cases(name), "answerable")) for name in MULTI_TURN}
    examples = [example for suite in training_suites(TRAINING, 0) for example in workshop.varied_examples(suite)]

    def report(
        label: str, lessons: Sequence[Lesson], view: Callable[[Features], Features] = lambda same: same, **options: bool
    ) -> None:
        lessons = [dataclasses.replace(lesson, features=view(lesson.features)) for lesson in lessons]
        model = fit(lessons, WORK / "ablation.safetensors", workshop.device, seed=0, epochs=4, **options)

        def hit(example: Example) -> bool:
            return bool(example.relevant[model(Features.stack([view(example.features)]))[0].argmax()])

        print(label, {name: percent(map(hit, found)) for name, found in dev.items()}, flush=True)

    labelled = partial(report, lessons=labelled_lessons([each for each in examples if each.relevant.any()]))
    labelled("whole")
    labelled("without keywords", view=without_keywords)
    labelled("without dual matching", matching=False)
    few = random.Random(0).sample([each for each in examples if each.case.answers], 400)
    lessons = unlabelled_lessons(workshop, few, generator)
    report("400 cases, labelled", labelled_lessons([each for each in few if each.relevant.any()]))
    report("400 cases, unlabelled", lessons)
    report("400 cases, unlabelled, without weighting", [dataclasses.replace(each, weight=1.0) for each in lessons])


if __name__ == "__main__":
    main()
