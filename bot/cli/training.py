"""`quoth train` and `quoth eval`."""

import asyncio
import dataclasses
import json
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from bot.cli.opening import opened
from engine.selection.names import HEADS
from engine.settings import DEFAULT_ENCODER, Settings

if TYPE_CHECKING:
    import torch

    from engine.selection.texts import Encode
    from engine.training.choices import Choice

Function = TypeVar("Function", bound=Callable[..., None])

_EXISTING = click.Path(exists=True, path_type=Path)
_FOLDER = click.Path(file_okay=False, path_type=Path)


@dataclass(frozen=True)
class _Run:
    out: Path
    work: Path
    seed: int

    @property
    def device(self) -> "torch.device":
        from engine.device import pick_device

        return pick_device(Settings.load().device)

    def features(self, name: str, choices: "Sequence[Choice]") -> "Encode":
        from engine.encoder import Encoder
        from engine.training.choices import frozen_features

        return frozen_features(Encoder(DEFAULT_ENCODER, self.device), self.work / f"{name}.pickle", choices)


def _takes_run(command: Function) -> Function:
    for option in (
        click.option("--seed", default=0, show_default=True),
        click.option("--work", type=_FOLDER, default="runs/work", show_default=True, help="Keeps frozen features."),
        click.option("--out", type=_FOLDER, default="runs/weights", show_default=True, help="Use it as QUOTH_WEIGHTS."),
    ):
        command = option(command)
    return command


@click.group()
def train() -> None:
    """Train Quoth's own models. An interrupted run resumes when started again."""


@train.command()
@click.argument("suites", nargs=-1, type=_EXISTING)
@click.option("--unlabelled", is_flag=True, help="Learn from the cases' answers through RAG-Token, not their labels.")
@_takes_run
def ranker(suites: tuple[Path, ...], unlabelled: bool, **options: Any) -> None:
    """Train TADM, the verdict and the intents. A suite is a folder with corpus.jsonl and train.jsonl."""
    from engine.training.conversations import training_suites
    from engine.training.intents import train_intents
    from engine.training.ranker import Workshop, train_ranker
    from engine.training.unlabelled import train_unlabelled
    from engine.training.verdict import train_verdict

    run = _Run(**options)
    found = list(training_suites(suites, run.seed))
    workshop = Workshop(run.work, run.device)
    if unlabelled:
        train_unlabelled(workshop, found, Settings.load().model, run.out, seed=run.seed)
    else:
        train_intents(workshop.sketcher, found, run.out, seed=run.seed)
        train_verdict(workshop, train_ranker(workshop, found, run.out, seed=run.seed), found, run.out, seed=run.seed)


@train.command()
@click.argument("folder", type=_EXISTING)
@_takes_run
def support(folder: Path, **options: Any) -> None:
    """Train the support check on a folder that holds begin/."""
    from engine.training.support import train_support

    run = _Run(**options)
    train_support(folder, run.device, run.out, seed=run.seed)


@train.command()
@click.argument("folder", type=_EXISTING, required=False)
@click.option("--epochs", type=click.IntRange(min=1), default=3, show_default=True)
@_takes_run
def quotes(folder: Path | None, epochs: int, **options: Any) -> None:
    """Train CAGAR on the built-in bank, or further on a folder with quotes.jsonl and train.jsonl."""
    from engine.quotes.builtin import builtin_quotes
    from engine.shipped import weights_file
    from engine.training.bank import finish_bank
    from engine.training.quotes import read_training_quotes, train_quotes

    run = _Run(**options)
    bank = read_training_quotes(folder) if folder else builtin_quotes()
    start = weights_file("cagar", None) if folder else None
    train_quotes(bank, run.device, run.out, run.work, epochs=epochs, seed=run.seed, start=start)
    finish_bank(run.device, run.out, seed=run.seed)


@train.command()
@_takes_run
def bank(**options: Any) -> None:
    """Encode the built-in bank and train the distress detector, with the CAGAR in --out or else the shipped one."""
    from engine.training.bank import finish_bank

    run = _Run(**options)
    run.out.mkdir(parents=True, exist_ok=True)
    finish_bank(run.device, run.out, seed=run.seed)


@train.command()
@click.argument("folder", type=_EXISTING)
@click.argument("suites", nargs=-1, type=_EXISTING)
@click.option("--name", "names", type=click.Choice(HEADS), multiple=True, help="Train only this one. May be repeated.")
@_takes_run
def selector(folder: Path, suites: tuple[Path, ...], names: tuple[str, ...], **options: Any) -> None:
    """Train the sentence selectors on a folder that holds wow_fsb/ and topical_chat/, and on suites' answers."""
    from engine.training.selectors import train_selector
    from engine.training.sentence_sets import shippable_choices

    run = _Run(**options)
    choices = shippable_choices(folder, suites, run.seed)
    encode = run.features("sentences", choices)
    for name in names or HEADS:
        train_selector(name, choices, encode, run.out, seed=run.seed)


@train.command()
@click.argument("files", nargs=-1, type=_EXISTING)
@_takes_run
def csn(files: tuple[Path, ...], **options: Any) -> None:
    """Train CSN for approved answers on the built-in examples, and on any files in their format."""
    from engine.training.approved import frozen_models, read_spaces, train_approval
    from engine.training.conversations import TEXT

    run = _Run(**options)
    spaces = list(read_spaces([*sorted((TEXT / "approved").glob("*.txt")), *files]))
    train_approval(spaces, *frozen_models(run.device, run.work), run.out, run.work, seed=run.seed)


@train.command()
@click.argument("files", nargs=-1, type=_EXISTING)
@_takes_run
def kpn(files: tuple[Path, ...], **options: Any) -> None:
    """Train KPN for /guide on the built-in guides, and on any files in their format."""
    from engine.training.conversations import TEXT
    from engine.training.guides import played_guides, train_guide

    run = _Run(**options)
    choices = played_guides([*sorted((TEXT / "guides").glob("*.txt")), *files], run.seed)
    train_guide(choices, run.features("guides", choices), run.out, seed=run.seed)


@train.command()
@click.argument("suites", nargs=-1, required=True, type=_EXISTING)
@_takes_run
def answers(suites: tuple[Path, ...], **options: Any) -> None:
    """Train the answer-oriented ranker on suites whose answers stand word for word in their documents."""
    from engine.models import Models
    from engine.training.answers import train_answers
    from engine.training.ranker import Workshop

    run = _Run(**options)
    train_answers(Workshop(run.work, run.device), Models(Settings.load()).tadm, suites, run.out, seed=run.seed)


@train.command()
@click.argument("suites", nargs=-1, type=_EXISTING)
@_takes_run
def judge(suites: tuple[Path, ...], **options: Any) -> None:
    """Train the judge for QUOTH_MODEL on the built-in communities, and on any suites."""
    from engine.models import Models
    from engine.training.conversations import training_suites
    from engine.training.judge import train_judge
    from engine.training.ranker import Workshop

    run = _Run(**options)
    found = training_suites(suites, run.seed)
    train_judge(Workshop(run.work, run.device), Models(Settings.load()), found, run.out, seed=run.seed)


@click.command("eval")
@click.argument("suite", type=_EXISTING)
@click.option("--split", default="dev", show_default=True, help="Reads the cases in SPLIT.jsonl.")
@click.option("--replies", is_flag=True, help="Also write replies, and score them against the cases' answers.")
@click.option("--distractors", type=_EXISTING, help="More documents to learn beside the corpus.")
@click.option("--limit", type=click.IntRange(min=1), help="A seeded sample of this many cases.")
def evaluate(suite: Path, split: str, replies: bool, distractors: Path | None, limit: int | None) -> None:
    """Measure Quoth on a folder with corpus.jsonl and dev.jsonl. Your own documents are left alone."""
    from engine.evaluation.suites import learn_all, measure, sample

    async def run(home: str) -> None:
        cases = sample(suite / f"{split}.jsonl", limit)
        async with opened(
            dataclasses.replace(Settings.load(), home=Path(home), database_url=None, engine_url=None)
        ) as installation:
            await learn_all(installation.engine, [suite / "corpus.jsonl", *filter(None, [distractors])])
            click.echo(json.dumps(await measure(installation.engine, cases, replies=replies), indent=2))

    with tempfile.TemporaryDirectory() as home:
        asyncio.run(run(home))
