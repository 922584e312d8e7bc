import pytest
import torch

from engine.dialogue import Turn
from engine.selection.guide import Guide, Step
from engine.selection.kpn import Kpn, next_goal
from engine.training.choices import Choice
from engine.training.conversations import TEXT
from engine.training.guides import played_guides, train_guide
from engine.training.replies import candidates, situation, train_kpn
from engine.training.trainer import Plan

GOALS = ("Safety on the water", "Fees", "Booking a boat")
FACTS = (
    "The boathouse was rebuilt in brick after a storm.",
    "Membership costs 85 pounds a year, and fees are due on 1 March.",
    "To book a boat, write your name in the diary.",
    "Members must wear a life jacket and never row alone after sunset.",
)


@pytest.fixture(scope="module")
def guide(encode):
    return Guide(encode, None)


def test_a_guide_takes_its_goals_in_order_and_ends(guide):
    turns, done, told = [], set(), []
    while (step := guide(turns, GOALS, FACTS, done)).goal is not None:
        told.append((step.goal, step.facts[0]))
        done |= {step.goal, *step.covered}
        turns += [Turn("bot", FACTS[step.facts[0]]), Turn("user", "ok")]
    assert told == [(0, 3), (1, 1), (2, 2)]


def test_a_question_covers_its_goal_only_once_it_is_answered(guide):
    asked = [Turn("user", "what are the fees?")]
    assert guide([*asked, Turn("bot", "I don't know.")], GOALS, FACTS).covered == set()
    assert guide([*asked, Turn("bot", FACTS[1])], GOALS, FACTS, done={0}) == Step(frozenset({0, 1}), 2, (2,))


def test_a_guide_needs_neither_facts_nor_goals(guide):
    assert guide([], GOALS, []) == Step(frozenset(), 0)
    assert guide([Turn("user", "hi")], [], FACTS) == Step(frozenset(), None)


def test_kpn_learns_goals_facts_and_replies(encode, tmp_path):
    replies = ("Hello.", "Right.", "Indeed.")
    choices = [
        Choice((FACTS[at],), replies, frozenset({at}), (), FACTS, frozenset({at + 1}), GOALS, frozenset(range(at)))
        for at in range(3)
    ]
    torch.manual_seed(0)
    model = Kpn()
    train_kpn(model, choices, encode, Plan(epochs=25, rate=0.02), tmp_path / "kpn.safetensors")
    at = situation(encode, choices)
    found = model(at, candidates(encode, choices))
    assert next_goal(found.covered.sigmoid(), at.goals).argmax(1).tolist() == [0, 1, 2]
    assert found.facts.argmax(1).tolist() == [1, 2, 3]
    assert found.replies.argmax(1).tolist() == [0, 1, 2]


def test_the_planner_learns_from_played_guides(encode, tmp_path):
    choices = played_guides(sorted((TEXT / "guides").glob("*.txt")), seed=0, plays=1)[:8]
    train_guide(choices, encode, tmp_path, seed=0, epochs=60)
    guide = Guide(encode, tmp_path)
    assert [guide(each.turns, each.goals, each.document).covered for each in choices] == [
        each.covered for each in choices
    ]
