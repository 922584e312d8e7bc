"""The knowledge prediction network: tracks goals, predicts the fact to use next, and ranks replies by both."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, pad

from engine.dialogue import Turn
from engine.ranking.intent import is_statement
from engine.selection.texts import Encode, Texts
from engine.selection.tokens import MATCH_FEATURES, Projected, Salience, States, TokenMatch, Words, closest
from engine.selection.vectors import ABSENT, NARROW, Gist, Narrow, Recurrent, Say, cosines, feed_forward

TURNS = 16
_CLOSE_TURNS = 3
_CLOSE_FACTS = 3
_KINDS = 8


@dataclass(frozen=True)
class Situation:
    context: Texts
    """TURNS long, newest first."""
    acts: Tensor
    """[batch, TURNS, 3]: whether the bot spoke, whether the turn asks something, and how recent it is."""
    goals: Texts
    facts: Texts

    @classmethod
    def of(
        cls,
        encode: Encode,
        turns: Sequence[Sequence[Turn]],
        goals: Sequence[Sequence[str]],
        facts: Sequence[Sequence[str]],
    ) -> Self:
        recent = [own[::-1][:TURNS] for own in turns]
        acts = [
            [(turn.speaker == "bot", not is_statement(turn.text), 1 / age) for age, turn in enumerate(own, 1)]
            + [(False, False, 0.0)] * (TURNS - len(own))
            for own in recent
        ]
        context = Texts.of(encode, [[turn.text for turn in own] for own in recent], TURNS)
        return cls(context, torch.tensor(acts), Texts.of(encode, goals), Texts.of(encode, facts))


def next_goal(covered: Tensor, goals: Texts) -> Tensor:
    """[batch, goals]: the chance that each is the first one not covered, from the chances that each is covered."""
    return (1 - covered) * pad(covered, (1, -1), value=1.0).cumprod(1) * goals.present


class Planner(nn.Module):
    """Goal tracking and knowledge prediction. Both give logits."""

    def __init__(self, rank: int) -> None:
        super().__init__()
        self.salience = Salience()
        self.turn_kind, self.goal_kind = Narrow(outputs=_KINDS, dropout=0.7), Narrow(outputs=_KINDS)
        self.say = Say()
        self.satisfy, self.cover = feed_forward(7 + 2 * _KINDS, NARROW), feed_forward(2 * NARROW)
        self.gist, self.predict = Gist([1.0, 0.1], rank), feed_forward(_CLOSE_TURNS + 8)

    def track(self, at: Situation) -> Tensor:
        """[batch, goals]: whether each has been covered."""
        near = cosines(at.context.vectors, at.goals.vectors)[..., None]  # [batch, goals, turns, 1]
        lead = near - near.masked_fill(~at.goals.present[..., None, None], -1).amax(1, keepdim=True)
        kinds = self.turn_kind(at.context.vectors)[:, None]
        signs = [
            4 * torch.cat([near, lead, self._satisfied(at.goals, at.context)], -1),
            torch.cat([4 * at.acts[:, None] - 2, kinds], -1).expand(*near.shape[:3], -1),
            self.say(kinds * self.goal_kind(at.goals.vectors)[:, :, None]),
        ]
        present = at.goals.present[:, :, None, None] & at.context.present[:, None, :, None]
        own = (self.satisfy(torch.cat(signs, -1)).relu() * present).amax(2)  # [batch, goals, NARROW]
        later = pad(own.flip(1).cummax(1).values.flip(1), (0, 0, -1, 1))  # A talk that is past a goal has covered it.
        covered: Tensor = 4 * self.cover(torch.cat([own, later], -1))
        return covered[..., 0]

    def knowledge(self, at: Situation, aim: Tensor) -> Tensor:
        """[batch, facts]: whether each is the one to use. `aim`, [batch, goals], weighs the goals that remain."""
        near, suits = cosines(at.context.vectors, at.facts.vectors), cosines(at.goals.vectors, at.facts.vectors)
        aimed = suits @ aim[..., None]  # cos(g', k), [batch, facts, 1]
        signs = [
            aimed,
            aimed - suits.amax(-1, keepdim=True),
            aimed - aimed.amax(1, keepdim=True),
            torch.einsum("bgfv,bg->bfv", self._satisfied(at.goals, at.facts), aim),
            near[..., :_CLOSE_TURNS],  # cos(u_i, k)
            near.amax(-1, keepdim=True),
            self._satisfied(at.facts, at.context).amax(2),
        ]
        summaries = torch.cat([aim[:, None] @ at.goals.vectors, at.context.vectors[:, :1]], 1)
        scores = self.gist(summaries, at.facts.vectors) + 4 * self.predict(4 * torch.cat(signs, -1))[..., 0] - 4
        return torch.masked_fill(scores, ~at.facts.present, ABSENT)

    def _satisfied(self, left: Texts, right: Texts) -> Tensor:
        """[batch, left, right, 2]: the mean of v_i = ReLU(max_j cos(e_i, e_j)) over the left text's tokens."""
        return torch.einsum("bnmlv,bml->bmnv", closest(left, right), self.salience(left))


@dataclass(frozen=True)
class Prediction:
    covered: Tensor
    facts: Tensor
    replies: Tensor


class Kpn(nn.Module):
    def __init__(self, rank: int = 64) -> None:
        super().__init__()
        self.planner = Planner(rank)
        self.gist = Gist([0.5, 0.2, 0.3, 0.5], rank)
        self.match = TokenMatch([Words(), States(), Projected()])
        self.over_turns, self.attend = Recurrent(MATCH_FEATURES), feed_forward(MATCH_FEATURES)
        self.by_context, self.by_facts = feed_forward(NARROW), feed_forward(MATCH_FEATURES)
        self.by_goal, self.say = feed_forward(MATCH_FEATURES), Say()
        self.grounding = nn.Parameter(torch.tensor(0.3))

    def forward(self, at: Situation, replies: Texts) -> Prediction:
        covered = self.planner.track(at)
        aim = next_goal(covered.sigmoid(), at.goals).detach()
        facts = self.planner.knowledge(at, aim)
        likely, places = facts.sigmoid().topk(min(_CLOSE_FACTS, facts.shape[1]))
        context = at.context.first(_CLOSE_TURNS)

        with_context = self.over_turns(self.match(context, replies), context.present[:, None])  # h1
        chosen = self.match(at.facts.pick(places), replies, (1 + likely[..., None]) / 2)
        with_facts = (self.attend(chosen).relu().softmax(2) * chosen).sum(2)  # h2, from e^k' = s e^k
        best, goal = aim.max(1, keepdim=True)
        remaining = at.goals.pick(goal)
        unmet = 1 - closest(remaining, at.context)[..., 0].amax(1)  # v' = 1 - v, [batch, 1, TOKENS]
        with_goal = self.match(remaining, replies, best[..., None] * (1 + unmet) / 2)[:, :, 0]  # h3
        fine = (self.by_context(with_context) + self.by_facts(with_facts) + self.by_goal(with_goal))[..., 0] / 3  # ŷ

        wholes = [aim[:, None] @ at.goals.vectors, normalize(facts.sigmoid()[:, None] @ at.facts.vectors, dim=-1)]
        coarse = self.gist(torch.cat([context.vectors[:, :2], *wholes], 1), replies.vectors)
        coarse = coarse + 20 * self.grounding * cosines(at.facts.vectors, replies.vectors).amax(-1)
        return Prediction(covered, facts, (coarse + 3 * self.say(fine)).masked_fill(~replies.present, ABSENT))
