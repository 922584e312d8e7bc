"""The next step of a guide: the first goal that is not yet covered, and what the documents say of it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from engine.dialogue import Citation, Goal, GuideStep, Scope, Turn
from engine.finding import Finder
from engine.generation.citing import cite
from engine.knowledge.documents import Passage
from engine.knowledge.sentences import split_sentences
from engine.knowledge.terms import terms
from engine.models import Models
from engine.ranking.intent import Intent
from engine.retrieval import is_related, understand
from engine.worker import Worker

_RANKED = 8
_PASSAGES = 3
_WHOLE_CHARACTERS = 700


@dataclass(frozen=True)
class Guider:
    models: Models
    finder: Finder
    worker: Worker

    async def step(
        self, turns: Sequence[Turn], scope: Scope, goals: Sequence[Goal], done: Collection[int]
    ) -> GuideStep:
        guide, names = await self.worker(lambda: self.models.guide), [goal.name for goal in goals]
        # One step may mention another's subject, so only an exchange in which the newcomer spoke can cover a goal.
        heard = turns if any(turn.speaker == "user" for turn in turns) else []
        tracked = await self.worker(guide, heard, names, [], done)
        step = GuideStep(tracked.covered, tracked.goal)
        if step.goal is None or goals[step.goal].facts:
            return step
        name = names[step.goal]
        if not (passages := await self._passages_on(name, scope)):
            return step
        if _is_headed(passages[0], name) and sum(len(passage.text) for passage in passages) <= _WHOLE_CHARACTERS:
            return replace(step, facts=tuple(cite(passage, passage.text) for passage in passages))
        facts = [cite(passage, sentence) for passage in passages for sentence in split_sentences(passage.text)]
        chosen = await self.worker(guide, heard, names, [fact.excerpt for fact in facts], done)
        return replace(step, facts=tuple(facts[place] for place in sorted(chosen.facts)) or _nearest(facts, name))

    async def _passages_on(self, name: str, scope: Scope) -> list[Passage]:
        """A goal is a subject, whatever it would mean as a message. Sections that are headed by it outrank the rest."""
        request = await self.worker(understand, self.models, [Turn("user", name)])
        request = replace(request, intent=Intent.REMARK, is_small_talk=False, about_quoth=False)
        retrieval = (await self.finder.look_up(request, scope)).retrieval
        ranked = retrieval.ranked[:_RANKED]
        if headed := [each.passage for each in ranked if _is_headed(each.passage, name)]:
            return sorted(headed[:_PASSAGES], key=lambda passage: passage.id)
        if request.foreign:
            return [ranked[0].passage] if retrieval.answerable else []
        return [each.passage for each in ranked if is_related(each) or _is_in(name, each.passage.text)][:_PASSAGES]


def _is_headed(passage: Passage, name: str) -> bool:
    headings = (passage.heading or passage.title).split(" › ")
    return any(_is_in(name, heading) or _is_in(heading, name) for heading in headings)


def _is_in(phrase: str, text: str) -> bool:
    return bool(wanted := set(terms(phrase))) and wanted <= set(terms(text))


def _nearest(facts: Sequence[Citation], name: str) -> tuple[Citation, ...]:
    """For when the planner prefers no sentence of passages that are known to be on the subject."""
    wanted = set(terms(name))
    return tuple(sorted(facts, key=lambda fact: -len(wanted & set(terms(fact.excerpt))))[:1])
