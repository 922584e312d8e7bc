"""/goals: moderators lay out the guide."""

from dataclasses import replace
from functools import partial

import regex

from bot.chat import phrases
from bot.chat.call import Call, Services
from bot.chat.guiding import whole_guide
from bot.chat.markup import parse
from bot.chat.outlet import Span
from engine.dialogue import Goal, Scope
from engine.errors import QuothError

MAX_GOALS = 12
MAX_GOAL_CHARACTERS = 100
MAX_FACTS = 5
"""For one goal."""
MAX_FACT_CHARACTERS = 300

_THEN = regex.compile(r"-*>|[→\n]")
_TRIPLE = regex.compile(r"([^|`]+?) *\| *([^|`]+?) *\| *([^|`]+)")


async def manage_goals(services: Services, call: Call) -> None:
    space, (verb, rest) = call.invocation.place.space, call.verb_and_rest
    number, fact, *_ = (*rest.split(maxsplit=1), "", "")
    revise = partial(services.guides.revise, space)
    match verb:
        case "":
            goals = await services.guides.goals(space)
        case "set":
            goals = await revise(partial(_renamed, _names(rest)))
        case "fact" if fact:
            goals = await revise(partial(_with_fact, number, _fact(fact)))
        case "clear":
            goals = await revise(partial(_with_fact, number, None))
        case "off" if not rest:
            await revise(lambda _: [])
            await call.say(phrases.GOALS_REMOVED)
            return
        case _:
            raise QuothError(phrases.GOALS_USAGE)
    if not goals:
        raise QuothError(f"{phrases.NO_GOALS}\n{phrases.GOALS_USAGE}")
    if verb == "fact":
        await call.say(phrases.FACT_SAVED.format(number=number, fact=_fact(fact)))
        return
    async with call.outlet.typing():
        steps = await whole_guide(services, Scope(space), goals)
    await call.show((Span(phrases.GOALS_PREVIEW), *steps, *parse(f"\n\n{phrases.GOALS_USAGE}")))


def _names(typed: str) -> list[str]:
    names = list(dict.fromkeys(filter(None, (" ".join(part.split()) for part in _THEN.split(typed)))))
    if not names:
        raise QuothError(phrases.GOALS_USAGE)
    if len(names) > MAX_GOALS or max(map(len, names)) > MAX_GOAL_CHARACTERS:
        raise QuothError(phrases.TOO_MANY_GOALS.format(goals=MAX_GOALS, characters=MAX_GOAL_CHARACTERS))
    return names


def _fact(typed: str) -> str:
    triple = _TRIPLE.fullmatch(typed)
    return f"{triple[1]} — {triple[2]}: {triple[3]}" if triple else typed


def _renamed(names: list[str], goals: list[Goal]) -> list[Goal]:
    """A goal that keeps its name keeps its facts."""
    facts = {goal.name.casefold(): goal.facts for goal in goals}
    return [Goal(name, facts.get(name.casefold(), ())) for name in names]


def _with_fact(number: str, fact: str | None, goals: list[Goal]) -> list[Goal]:
    """With None, the goal loses all its facts."""
    if (goal := {str(place): each for place, each in enumerate(goals, 1)}.get(number)) is None:
        raise QuothError(phrases.NO_SUCH_GOAL)
    facts = tuple(dict.fromkeys([*goal.facts, fact])) if fact else ()
    if len(facts) > MAX_FACTS or len(fact or "") > MAX_FACT_CHARACTERS:
        raise QuothError(phrases.TOO_MANY_FACTS.format(facts=MAX_FACTS, characters=MAX_FACT_CHARACTERS))
    return [replace(each, facts=facts) if each is goal else each for each in goals]
