"""CSN: choosing the reply among 20 on CMU_DoG and PersonaChat, and the shipped head on approved answers."""

import copy
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median

import click
import torch

from benchmarks import dialogues
from benchmarks.dialogues import batches, ranking_scores, some, takes_data
from engine.dialogue import Turn
from engine.encoder import Encoder
from engine.evaluation.metrics import percent
from engine.generation.support import load_entailment
from engine.ranking.reader import Reader
from engine.selection.approved import Approved, Approver, Fit
from engine.selection.csn import Csn, ReplyRanker
from engine.selection.texts import Encode, remembering
from engine.selection.vectors import cosines
from engine.settings import DEFAULT_ENCODER
from engine.shipped import load_weights
from engine.training.approved import read_spaces
from engine.training.choices import Choice, frozen_features, with_drawn_replies
from engine.training.conversations import written_cases
from engine.training.replies import candidates, grounds, train_coarse, train_fine
from engine.training.trainer import Plan

PARTS = ("approved", "cmu_dog", "personachat", "cmu_dog-ablations", "personachat-ablations")
CPU = torch.device("cpu")
FINE = 8000


def read_set(name: str, native: Path) -> tuple[list[Choice], list[Choice]]:
    if name == "cmu_dog":
        sizes = (("train", 4000), ("test", 200))
        training, test = (list(dialogues.film_replies(dialogues.read_cmu_dog(native / name, *own))) for own in sizes)
    else:
        files = (native / "personachat_fsb" / f"{split}.json" for split in ("valid", "test"))
        training, test = (list(dialogues.read_personachat(file)) for file in files)
        test = test[:1500]
    return with_drawn_replies(training, 20, 0), some(with_drawn_replies(test, 20, 0), 1000)


@torch.no_grad()
def measure(model: Callable, encode: Encode, test: Sequence[Choice]) -> dict:
    scores = [model(*grounds(encode, batch), candidates(encode, batch)).tolist() for batch in batches(test)]
    return ranking_scores([row for rows in scores for row in rows], test)


def research(part: str, native: Path, work: Path) -> None:
    name, _, ablations = part.partition("-")
    training, test = read_set(name, native)
    encode = frozen_features(Encoder(DEFAULT_ENCODER, CPU), work / f"{name}.pickle", training + test)
    target = work / name / "csn.safetensors"
    print(name, len(training), "training turns,", len(test), "test turns")

    def coarse(choices: Sequence[Choice], **settings: float) -> ReplyRanker:
        torch.manual_seed(0)
        model = ReplyRanker(Csn("sentence", **settings))
        train_coarse(model, choices, encode, Plan(epochs=4, batch=128, rate=5e-3), target)
        return model

    if ablations:  # With γ above 1 no sentence passes the gate.
        for settings in ({}, *({"gamma": own} for own in (0, 0.6, 2)), *({"eta": own} for own in (0, 0.5, 1))):
            print(settings, measure(coarse(training[:6000], **settings).coarse, encode, test), flush=True)
        return

    def cosine(context, _document, replies):
        return cosines(context.vectors, replies.vectors) @ 0.6 ** torch.arange(context.vectors.shape[1])

    print("cosine", measure(cosine, encode, test))
    refine(coarse(training[: -min(FINE, len(training) // 5)]), training[-FINE:], test, encode, target)


def refine(start: ReplyRanker, training: list[Choice], test: list[Choice], encode: Encode, target: Path) -> None:
    print("vectors alone", measure(start.coarse, encode, test), flush=True)
    for level in ("sentence", "word"):
        model = copy.deepcopy(start)
        model.csn.level = level
        train_fine(model, training, encode, Plan(epochs=1, batch=16, rate=5e-3), target)
        print(f"CSN-{level}", measure(model, encode, test), flush=True)


def as_turns(context: Sequence[str]) -> list[Turn]:
    return [Turn("bot" if age % 2 else "user", text) for age, text in enumerate(context)][::-1]


def approved() -> None:
    encode = remembering(Encoder(DEFAULT_ENCODER, CPU))
    choose = Approver(load_weights(Fit(), "csn", None), encode, load_entailment(CPU), Reader(CPU))
    spaces, chance = list(read_spaces([Path(__file__).with_name("approved.txt")])), random.Random(0)
    for variant in ("as saved", "after another exchange", "saved without a question"):
        outcomes = []
        for space in spaces:
            answers = list(dict.fromkeys(trial.answer for trial in space))
            stored = [replace(each, question="") for each in answers] if "without" in variant else answers
            for trial in space:
                other = chance.choice(answers)
                context = (*trial.context, other.reply, other.question) if "after" in variant else trial.context
                if (place := choose(as_turns(context), stored)) is not None:
                    outcomes.append(trial.fits and answers[place] == trial.answer)
        fitting = sum(trial.fits for space in spaces for trial in space)
        print(f"{variant}: {len(outcomes)} sent, precision {percent(outcomes)}, {sum(outcomes)} of {fitting} found")

    answers = list(dict.fromkeys(trial.answer for space in spaces for trial in space))
    repeated = (choose([Turn("user", each.question)], answers) == place for place, each in enumerate(answers))
    print("the saved question word for word, found", percent(repeated))
    questions = list(dict.fromkeys(case.turns[-1].text for case in written_cases("*")))
    many = answers + [Approved("See the pinned message.", text) for text in questions[: 1000 - len(answers)]]
    choose.prepare(many)
    seconds = []
    for trial in some([trial for space in spaces for trial in space], 60):
        start = time.process_time()
        choose(as_turns(trial.context), many)
        seconds.append(time.process_time() - start)
    print(f"among {len(many)} answers: median {1000 * median(seconds):.0f} ms")


@click.command()
@takes_data
@click.option("--part", "parts", type=click.Choice(PARTS), multiple=True, default=PARTS)
def main(native: Path, work: Path, parts: Sequence[str]) -> None:
    for part in parts:
        approved() if part == "approved" else research(part, native, work)


if __name__ == "__main__":
    main()
