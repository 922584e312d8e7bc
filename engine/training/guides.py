"""Trains KPN's planner on conversations that are played out from written guides."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from engine import phrases
from engine.dialogue import Turn
from engine.selection.guide import RANK
from engine.selection.kpn import Planner, next_goal
from engine.selection.texts import Encode
from engine.training.choices import Choice, marks, read_groups
from engine.training.replies import planning_loss, situation
from engine.training.trainer import Plan, train

_PLAYS = 40
_NODS = ("ok", "got it", "Thanks!", "next", "cool, what else?", "makes sense", "go on", "sure", "I knew that", "done")
_GAPS = ("I don't know anything about {}", "I haven't looked at {} yet", "what about {}?", "tell me about {}", "{}?")
_CLAIMS = ("I already know about {}", "you can skip {}", "I've done {} already")
_LEADS = ("{fact}", "{fact}", "{fact}", "{goal}: {fact}", "Next: {goal}. {fact}")


@dataclass(frozen=True)
class _Goal:
    name: str
    facts: list[str]
    question: str
    claim: str


def played_guides(paths: Sequence[Path], seed: int, plays: int = _PLAYS) -> list[Choice]:
    """Lines are G (a goal's wordings), F (its facts), ? (a question on it), ! (a claim to know it) and X (asides)."""
    chance = random.Random(seed)
    choices: list[Choice] = []
    for guide in read_groups(paths, "GF?!X"):
        asides = [text for block in guide for text in block["X"]]
        for _ in range(plays):
            goals = [
                _Goal(chance.choice(block["G"]), block["F"], chance.choice(block["?"]), chance.choice(block["!"]))
                for block in guide
                if block["G"] and block["F"] and block["?"] and block["!"]
            ]
            chance.shuffle(goals)
            kept = chance.randint(min(2, len(goals)), len(goals))
            choices += _play(goals[:kept], asides + [fact for goal in goals[kept:] for fact in goal.facts], chance)
    return choices


def train_guide(choices: Sequence[Choice], encode: Encode, out: Path, *, seed: int, epochs: int = 2) -> None:
    torch.manual_seed(seed)
    planner = Planner(RANK)
    # These terms would learn the written goals by heart, and moderators write their own.
    for weight in (planner.say.scale, planner.gist.say.scale, planner.salience.meaning):
        weight.requires_grad_(False)

    def loss(batch: list[Choice]) -> Tensor:
        at = situation(encode, batch)
        done = marks([choice.covered for choice in batch], at.goals.present.shape[1])
        return planning_loss(planner.track(at), planner.knowledge(at, next_goal(done.float(), at.goals)), at, batch)

    train(planner, choices, loss, Plan(epochs=epochs, batch=16, rate=5e-3, seed=seed), out / "kpn.safetensors")


def _play(goals: Sequence[_Goal], asides: Sequence[str], chance: random.Random) -> Iterator[Choice]:
    """A choice before each of the bot's moves."""
    names = tuple(goal.name for goal in goals)
    facts = (*(fact for goal in goals if chance.random() < 0.85 for fact in goal.facts), *asides)
    turns = [Turn("user", chance.choice(("hi", "I'm new here", "/guide")))][: chance.randint(0, 1)]
    if chance.random() < 0.3:
        turns.append(Turn("bot", f"Welcome! We'll go through: {', '.join(names)}."))
    left = list(goals)
    while left:
        yield Choice(
            tuple(turn.text for turn in reversed(turns)),
            (),
            document=facts,
            used=frozenset(place for place, fact in enumerate(facts) if fact in left[0].facts),
            goals=names,
            covered=frozenset(place for place, goal in enumerate(goals) if goal not in left),
            own=[age for age, turn in enumerate(reversed(turns)) if turn.speaker == "bot"],
        )
        goal, draw = chance.choice(left), chance.random()
        question = Turn("user", chance.choice((goal.question, chance.choice(_GAPS).format(goal.name.lower()))))
        if draw < 0.4:
            goal = left.pop(0)
            told = " ".join(goal.facts[: chance.randint(1, 2)])
            turns.append(Turn("bot", chance.choice(_LEADS).format(goal=goal.name, fact=told)))
            turns.append(Turn("user", chance.choice(_NODS)))
        elif draw < 0.6:
            left.remove(goal)
            turns += [question, Turn("bot", goal.facts[0])]
        elif draw < 0.72:
            left.remove(goal)
            turns.append(Turn("user", chance.choice((goal.claim, chance.choice(_CLAIMS).format(goal.name.lower())))))
        elif draw < 0.88:
            turns += [question, Turn("bot", chance.choice(phrases.UNKNOWN))][: chance.randint(1, 2)]
        elif asides:
            turns.append(Turn("bot", chance.choice(asides)))
