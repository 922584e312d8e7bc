"""/guide: leads a newcomer through the space's goals, a step at a time."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import regex

from bot.chat import phrases
from bot.chat.call import Call, Question, Services, taught_scope
from bot.chat.delivery import Delivery, tell
from bot.chat.events import Place, Press
from bot.chat.guides import Tour
from bot.chat.history import as_turns
from bot.chat.outlet import Button, Outlet, Post, Span
from bot.chat.persisting import persist
from engine.dialogue import Goal, GuideStep, Reply, Scope
from engine.errors import QuothError
from engine.knowledge.terms import words

NEXT, STOP = Button(phrases.NEXT_BUTTON, "guide:next"), Button(phrases.STOP_BUTTON, "guide:stop")
ATTENTION_SECONDS = 3600
"""For this long after a step, a person's messages carry the guide on. Later it waits for /guide or its button."""

_GO_ON = {"next", "next step", "continue", "go on", "skip", "ok", "okay", "got it", "done"}
_LEAVE = {"stop", "stop the guide", "quit", "exit"}
_DENIAL = regex.compile(r"(?i)\b(?:no|not|never|cannot|dont|cant)\b|n['’]t\b")


@dataclass(frozen=True)
class _Plan:
    tour: Tour
    goals: Sequence[Goal]
    step: GuideStep

    @property
    def skipped(self) -> list[str]:
        """The goals that the conversation has covered since the last step."""
        covered = (self.goals[place].name for place in sorted(self.step.covered))
        return [name for name in covered if name not in self.tour.done]


async def guide(services: Services, call: Call) -> None:
    place, person, (verb, _) = call.invocation.place, call.invocation.author.id, call.verb_and_rest
    tour = await services.guides.tour(place, person)
    if verb == "stop":
        await _stop(services, tour, call.outlet)
    elif verb not in ("", "next", "start", "restart"):
        raise QuothError(phrases.GUIDE_USAGE)
    elif not (goals := await services.guides.goals(place.space)):
        raise QuothError(phrases.NO_GUIDE)
    elif not call.stored:
        async with call.outlet.typing():
            steps = await whole_guide(services, taught_scope(place), goals)
        await call.show((Span(phrases.GUIDE_OPTED_OUT), *steps))
    else:
        if tour is None or verb == "restart":
            tour = Tour(person=person, since=await services.history.mark(), turn=tour.turn if tour else None)
        await _go_on(services, place, tour, call.outlet)


def is_guide_button(press: Press) -> bool:
    return press.data in (NEXT.data, STOP.data)


async def press_guide_button(services: Services, press: Press, outlet: Outlet) -> None:
    if (tour := await services.guides.tour(press.place, press.author.id, at_message=press.message_id)) is None:
        raise QuothError(phrases.NOT_YOUR_STEP)
    if press.data == STOP.data:
        await _stop(services, tour, outlet)
    else:
        await _go_on(services, press.place, tour, outlet)


async def attended_tour(services: Services, question: Question) -> Tour | None:
    tour = await services.guides.askers_tour(question.place, question.mark) if question.stored else None
    return tour if tour and time.time() - tour.time < ATTENTION_SECONDS else None


async def steer(services: Services, question: Question, tour: Tour, remark: str, outlet: Outlet) -> bool:
    """Whether the remark was meant for the guide, as "next" and "I know the rules" are, and so has had its answer."""
    said = " ".join(words(remark))
    if said in _LEAVE:
        await _stop(services, tour, outlet)
        return True
    if _DENIAL.search(remark):  # The tracker can take "I have no role yet" for a claim to know about roles.
        return False
    plan = await _plan(services, question.place, tour, question.mark)
    if meant := said in _GO_ON or bool(plan.skipped):
        await _present(services, question.place, plan, outlet)
    return meant


async def carry_on(services: Services, question: Question, outlet: Outlet) -> None:
    """After an answer, during which the tour may have been erased."""
    if tour := await attended_tour(services, question):
        await _present(services, question.place, await _plan(services, question.place, tour, question.mark), outlet)


async def whole_guide(services: Services, scope: Scope, goals: Sequence[Goal]) -> tuple[Span, ...]:
    spans: list[Span] = []
    for place, goal in enumerate(goals):
        step = await services.engine.guide([], scope, goals, done=range(place))
        spans += [Span("\n\n"), *phrases.step(place, goals, _content(goal, step))]
    return tuple(spans)


async def _stop(services: Services, tour: Tour | None, outlet: Outlet) -> None:
    if tour:
        await services.guides.end(tour)
    await tell(outlet, phrases.GUIDE_STOPPED if tour else phrases.NO_TOUR, private=True)


async def _go_on(services: Services, place: Place, tour: Tour, outlet: Outlet) -> None:
    async with outlet.typing():
        plan = await _plan(services, place, tour, await services.history.mark())
    await _present(services, place, plan, outlet)


async def _plan(services: Services, place: Place, tour: Tour, mark: int) -> _Plan:
    if not (goals := await services.guides.goals(place.space)):
        return _Plan(tour, goals, GuideStep(frozenset(), None))
    turns = as_turns(await services.history.exchange(place.conversation, tour.person, tour.since, mark))
    done = [position for position, goal in enumerate(goals) if goal.name in tour.done]
    return _Plan(tour, goals, await services.engine.guide(turns, taught_scope(place), goals, done=done))


async def _present(services: Services, place: Place, plan: _Plan, outlet: Outlet) -> None:
    tour, goals, step = plan.tour, plan.goals, plan.step
    opening = [phrases.GUIDE_WELCOME] if not tour.done else []
    opening += [phrases.GUIDE_SKIPS.format(goals=", ".join(plan.skipped))] if plan.skipped else []
    if step.goal is None:
        await services.guides.end(tour)
        await Delivery(outlet).show(Post((Span(" ".join([*opening, phrases.GUIDE_OVER])),)))
        return
    goal, last = goals[step.goal], len(step.covered) == len(goals) - 1
    content = _content(goal, step)
    spans = [*(Span(f"{line}\n\n") for line in opening), *phrases.step(step.goal, goals, content)]
    spans += [Span(f"\n\n{phrases.GUIDE_OVER}")] if last else []
    delivery = Delivery(outlet)
    await delivery.show(Post(tuple(spans), () if last else (NEXT, STOP)))
    tour = replace(tour, done=(*tour.done, *plan.skipped, goal.name))
    said = replace(content, text=f"{goal.name}: {content.text}")
    await persist(lambda: services.guides.record_step(place, tour, said, delivery.message_ids, last=last))


def _content(goal: Goal, step: GuideStep) -> Reply:
    if goal.facts:
        return Reply("\n".join(goal.facts), "grounded", approved=True)
    if step.facts:
        return Reply("\n".join(fact.excerpt for fact in step.facts), "grounded", step.facts)
    return Reply(phrases.NOTHING_ON_GOAL, "unknown")
