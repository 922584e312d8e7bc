"""Where a guided conversation stands, and what to say next, by KPN's goal tracking and knowledge prediction."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch.nn.functional import one_hot

from engine.dialogue import Turn
from engine.selection.kpn import TURNS, Planner, Situation
from engine.selection.texts import Encode, Texts
from engine.shipped import load_weights

RANK = 2

_SURE = 0.8  # To skip a goal wrongly is worse than to repeat one.
_LIKELY = 0.3
_MAX_FACTS = 3


@dataclass(frozen=True)
class Step:
    covered: frozenset[int]
    """Places among the goals."""
    goal: int | None
    """The first that is not covered. None when the guide is over."""
    facts: tuple[int, ...] = ()
    """Places among the facts, best first: those that serve the goal and have not been said. There may be none."""


class Guide:
    def __init__(self, encode: Encode, weights: Path | None) -> None:
        self._encode = encode
        self._planner = load_weights(Planner(RANK), "kpn", weights)

    @torch.no_grad()
    def __call__(
        self, turns: Sequence[Turn], goals: Sequence[str], facts: Sequence[str], done: Collection[int] = ()
    ) -> Step:
        """Only the last TURNS turns are read, so pass the goals that earlier steps covered or presented as `done`."""
        recent = list(reversed(turns[-TURNS:]))
        own = torch.tensor([[turn.speaker == "bot" for turn in recent] + [False] * (TURNS - len(recent))])
        context = Texts.of(self._encode, [[turn.text for turn in recent]], TURNS)
        at = Situation(context, own, Texts.of(self._encode, [goals]), Texts.of(self._encode, [facts]))

        chances = self._planner.track(at)[0].sigmoid().tolist()
        covered = frozenset(place for place in range(len(goals)) if place in done or (turns and chances[place] > _SURE))
        goal = next((place for place in range(len(goals)) if place not in covered), None)
        if goal is None:
            return Step(covered, None)

        chances = self._planner.knowledge(at, one_hot(torch.tensor([goal]), len(goals)).float())[0].sigmoid().tolist()
        said = "\n".join(text for turn in turns if turn.speaker == "bot" for text in (turn.text, *turn.quoted))
        fresh = {fact: place for place, fact in enumerate(facts) if chances[place] > _LIKELY and fact not in said}
        return Step(covered, goal, tuple(sorted(fresh.values(), key=lambda place: -chances[place])[:_MAX_FACTS]))
