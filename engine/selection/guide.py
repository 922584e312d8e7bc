"""Where a guided conversation stands, and what to say next, by KPN's goal tracking and knowledge prediction."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch.nn.functional import one_hot

from engine.dialogue import Turn
from engine.selection.kpn import Planner, Situation
from engine.selection.texts import Encode
from engine.shipped import load_weights

RANK = 1

_SURE = 0.85  # To skip a goal wrongly is worse than to repeat one.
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
        """Only the last few turns are read, so pass the goals that earlier steps covered or presented as `done`."""
        at = Situation.of(self._encode, [turns], [goals], [facts])
        chances = self._planner.track(at)[0].sigmoid().tolist()
        covered = frozenset(place for place in range(len(goals)) if place in done or (turns and chances[place] > _SURE))
        goal = next((place for place in range(len(goals)) if place not in covered), None)
        if goal is None:
            return Step(covered, None)

        chances = self._planner.knowledge(at, one_hot(torch.tensor([goal]), len(goals)).float())[0].sigmoid().tolist()
        said = "\n".join(text for turn in turns if turn.speaker == "bot" for text in (turn.text, *turn.quoted))
        fresh = {fact: place for place, fact in enumerate(facts) if chances[place] > _LIKELY and fact not in said}
        best = sorted(fresh.values(), key=lambda place: -chances[place])[:_MAX_FACTS]
        return Step(covered, goal, (*best[:1], *(place for place in best[1:] if chances[place] > _SURE)))
