"""KPN: choosing the reply among 10 on DuRecDial and DuConv, and the shipped planner on guides that it has not seen."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click
import torch

from benchmarks import dialogues
from benchmarks.dialogues import batches, ranking_scores, some, takes_data
from engine.encoder import Encoder
from engine.evaluation.metrics import percent
from engine.selection.guide import Guide
from engine.selection.kpn import Kpn, next_goal
from engine.selection.texts import Encode, remembering
from engine.settings import DEFAULT_ENCODER
from engine.training.choices import Choice, frozen_features, with_drawn_replies
from engine.training.guides import played_guides
from engine.training.replies import candidates, situation, train_kpn
from engine.training.trainer import Plan

PARTS = ("guides", "durecdial", "duconv")
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
CPU = torch.device("cpu")
VARIANTS = {
    "KPN": {},
    "without goals": {"goals": (), "covered": frozenset()},
    "without knowledge": {"document": (), "used": frozenset()},
}


def first_open(choice: Choice) -> int | None:
    return next((place for place in range(len(choice.goals)) if place not in choice.covered), None)


@torch.no_grad()
def measure(model: Kpn, encode: Encode, test: Sequence[Choice]) -> dict:
    scores, facts, goals = [], [], []
    for batch in batches(test):
        at = situation(encode, batch)
        found = model(at, candidates(encode, batch))
        scores += found.replies.tolist()
        aims = next_goal(found.covered.sigmoid(), at.goals).argmax(1).tolist()
        for choice, fact, aim in zip(batch, found.facts.argmax(1).tolist(), aims, strict=True):
            facts += [fact in choice.used] if choice.used else []
            goals += [aim == first_open(choice)] if first_open(choice) is not None else []
    return ranking_scores(scores, test) | {"knowledge": percent(facts), "goal": percent(goals)}


def research(name: str, native: Path, work: Path) -> None:
    if name == "duconv":
        chats, encoder = dialogues.read_duconv(native / "duconv/dev.txt"), MULTILINGUAL
    else:
        chats, encoder = dialogues.read_durecdial(native / "durecdial2/en_dev.txt"), DEFAULT_ENCODER
    chats = some(list(chats), 1200)
    sides = (chats[len(chats) // 5 :], chats[: len(chats) // 5])
    training, test = (with_drawn_replies([each for chat in side for each in chat], 10, 0) for side in sides)
    encode = frozen_features(Encoder(encoder, CPU), work / f"{name}.pickle", training + test)
    print(name, len(chats), "dialogues,", len(training), "training turns,", len(test), "test turns")
    torch.manual_seed(0)
    print("untrained", measure(Kpn().eval(), encode, test), flush=True)
    for variant, removed in VARIANTS.items():
        torch.manual_seed(0)
        model, plan = Kpn(), Plan(epochs=2, batch=16, rate=5e-3)
        train_kpn(model, [replace(each, **removed) for each in training], encode, plan, work / name / "kpn.safetensors")
        print(variant, measure(model, encode, [replace(each, **removed) for each in test]), flush=True)


def guides() -> None:
    guide = Guide(remembering(Encoder(DEFAULT_ENCODER, CPU)), None)
    cases = played_guides([Path(__file__).with_name("guides.txt")], seed=1, plays=10)
    noticed, skipped, goals, first, precise, silent = [], [], [], [], [], []
    for case in cases:
        step = guide(case.turns, case.goals, case.document)
        for place in range(len(case.goals)):
            (noticed if place in case.covered else skipped).append(place in step.covered)
        goals.append(step.goal == first_open(case))
        if goals[-1]:
            precise += [place in case.used for place in step.facts]
            if case.used:
                first.append(bool(step.facts) and step.facts[0] in case.used)
            else:
                silent.append(not step.facts)
    for label, outcomes in {
        "covered goals noticed": noticed,
        "open goals taken as covered": skipped,
        "next goal right": goals,
        "first fact right": first,
        "offered facts that serve the goal": precise,
        "no fact offered when none serves": silent,
    }.items():
        print(label, percent(outcomes), len(outcomes))


@click.command()
@takes_data
@click.option("--part", "parts", type=click.Choice(PARTS), multiple=True, default=PARTS)
def main(native: Path, work: Path, parts: Sequence[str]) -> None:
    for part in parts:
        guides() if part == "guides" else research(part, native, work)


if __name__ == "__main__":
    main()
