"""An engine that says what a test tells it to."""

import asyncio
from collections import deque
from contextlib import nullcontext
from dataclasses import dataclass

from engine.approvals.store import Approvals
from engine.dialogue import Citation, Findings, GuideStep, Progress, Reply, Scope, Turn
from engine.knowledge.documents import Shelf
from engine.knowledge.library import Library
from engine.knowledge.network import Network
from engine.quotes.quote import Quote, Suggestion, Suggestions
from engine.quotes.store import QuoteStore
from tests.engine.knowledge.encoder import ScriptedEncoder
from tests.engine.knowledge.website import LoopbackResolver

CITATION = Citation("handbook.md", "Handbook", "The hall opens at nine.", "https://example.org/handbook", "Hours")
UNKNOWN = Reply("I do not know.", "unknown")
ANSWER = Reply("It opens at nine.", "grounded", (CITATION,))
QUOTES = tuple(Quote(f"q{n}", f"Saying number {n}.", f"Author {n}", meaning=f"Meaning {n}.") for n in range(1, 11))


@dataclass(frozen=True)
class Request:
    turns: tuple[Turn, ...]
    scope: Scope | None


class ScriptedQuoteEncoder:
    def __init__(self, name="scripted"):
        self.name = name
        self.batches = []

    async def encode(self, quotes):
        self.batches.append([quote.text for quote in quotes])
        await asyncio.sleep(0)
        return [f"{self.name}:{quote.text}".encode() for quote in quotes]


class ScriptedEngine:
    """Each reply takes the next item of `replies`, or `default` when there is none.

    An item is one step or a list of them. A step is a `Progress` or a `Reply` to yield, a string (a chat `Reply`),
    seconds to sleep, an `asyncio.Event` to wait for, or an exception to raise.
    """

    def __init__(self, database):
        self.public = set()
        """The addresses that count as public. Every name resolves to loopback."""
        network = Network(LoopbackResolver(), lambda address: address in self.public, pause=0)
        self.library = Library(database, ScriptedEncoder(), network)
        self.quote_store = QuoteStore(database, ScriptedQuoteEncoder())
        self.approvals = Approvals(database)
        self.consults_approvals = False
        """Whether replies do. Otherwise they never touch the database."""
        self.replies = deque()
        self.default = ANSWER
        self.delay = 0.0
        """Seconds before every reply and every list of quotes."""
        self.failure = None
        """Raised by every reply and every list of quotes."""
        self.bank = list(QUOTES)
        self.confidence = 1.0
        self.fits = True
        self.distress = False
        self.asked = []
        """A `Request` for each reply."""
        self.asked_quotes = []
        self.asked_steps = []
        self.cancelled = 0

    def script(self, *replies):
        self.replies.extend(replies)

    async def warm_up(self):
        await self._work()

    async def reply(self, turns, scope):
        self.asked.append(Request(tuple(turns), scope))
        approved = await self.approved(turns, scope) if self.consults_approvals else None
        item = approved or (self.replies.popleft() if self.replies else self.default)
        event = None
        try:
            await self._work()
            for step in item if isinstance(item, list) else [item]:
                match step:
                    case Progress() | Reply() | str():
                        event = Reply(step, "chat") if isinstance(step, str) else step
                        yield event
                    case asyncio.Event():
                        await step.wait()
                    case Exception():
                        raise step
                    case _:
                        await asyncio.sleep(step)
        except (asyncio.CancelledError, GeneratorExit):
            self.cancelled += not isinstance(event, Reply)
            raise

    async def approved(self, turns, scope):
        """One whose question is the very message."""
        for each in await self.approvals.readable(scope):
            if each.question == turns[-1].text and (passages := await self.approvals.passages(each, scope)) is not None:
                citations = tuple(Citation(passage.document, passage.title, passage.text) for passage in passages)
                return Reply(each.reply, "grounded", citations, approved=True)
        return None

    async def guide(self, turns, scope, goals, *, done=()):
        """A goal is covered once a person has named it. The documents say of each that it matters."""
        self.asked_steps.append(Request(tuple(turns), scope))
        said = " ".join(turn.text for turn in turns if turn.speaker == "user").lower()
        covered = frozenset(place for place, goal in enumerate(goals) if place in done or goal.name.lower() in said)
        goal = next((place for place in range(len(goals)) if place not in covered), None)
        facts = () if goal is None else (Citation("handbook.md", "Handbook", f"{goals[goal].name} matter."),)
        return GuideStep(covered, goal, facts)

    async def search(self, turns, scope, *, count=10):
        return Findings((CITATION,), answerable=True, confidence=self.confidence)

    async def group(self, texts):
        """By their first word."""
        groups = {}
        for index, text in enumerate(texts):
            groups.setdefault(text.split()[0], []).append(index)
        return sorted(groups.values(), key=len, reverse=True)

    async def visible(self, scope=None):
        """The text of every passage that a scope may read: by default, that of the last reply."""
        scope = scope or self.asked[-1].scope
        shelves = {Shelf("default"), *(Shelf(scope.space, audience) for audience in ["", *scope.audiences])}
        ids = [each for shelf in shelves for each in await self.library.passage_ids(shelf)]
        return " ".join(passage.text for passage in await self.library.passages(ids))

    async def quotes(self, turns, scope, *, count=3, exclude=()):
        self.asked_quotes.append(Request(tuple(turns), scope))
        await self._work()
        ranked = [Suggestion(quote, 1 / rank) for rank, quote in enumerate(self.bank, 1) if quote.id not in exclude]
        return Suggestions(tuple(ranked[:count]), self.fits and not self.distress, self.distress)

    async def quote(self, quote_id, scope):
        return next((quote for quote in self.bank if quote.id == quote_id), None)

    async def _work(self):
        if self.delay:
            await asyncio.sleep(self.delay)
        if self.failure:
            raise self.failure


def open_engine(settings, database):
    """Lets this module stand in for `engine.local`."""
    return nullcontext(ScriptedEngine(database))
