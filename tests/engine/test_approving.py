from types import SimpleNamespace

import pytest

from engine.approvals.store import Approvals
from engine.approving import ApprovedReplier
from engine.dialogue import Scope, Turn

CLUB = Scope("discord:1")


class FirstFits:
    def prepare(self, answers):
        pass

    def __call__(self, turns, answers):
        return 0 if answers else None


async def at_once(work, *arguments):
    return work(*arguments)


@pytest.fixture
def store(database):
    return Approvals(database)


async def test_a_communitys_answer_outranks_the_operators_however_it_is_punctuated(store):
    await store.add(Scope(), "", "Are dogs allowed?", "No.")
    await store.add(CLUB, "", "are dogs allowed", "Yes.")
    replier = ApprovedReplier(SimpleNamespace(approver=FirstFits()), store, at_once)
    assert (await replier.reply([Turn("user", "Are dogs allowed?")], CLUB)).text == "Yes."


async def test_questions_that_differ_in_a_names_sign_do_not_replace_each_other(store):
    for name in ("C", "C++", "C#", "c#"):
        await store.add(CLUB, "", f"How do I install {name}?", name)
    assert [each.reply for each in await store.readable(CLUB)] == ["C", "C++", "c#"]
