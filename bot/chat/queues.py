"""Where requests wait their turn, and are then served, declined or left for the next start."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager, suppress
from functools import partial
from typing import TypeVar
from weakref import WeakValueDictionary

from bot.chat import phrases
from bot.chat.call import Services
from bot.chat.commands import Command, Queue
from bot.chat.delivery import tell
from bot.chat.events import Invocation, Place
from bot.chat.inbox import NotingOutlet, Request
from bot.chat.outages import Pause, owing_a_reply
from bot.chat.outlet import Outlet
from bot.chat.persisting import persist
from bot.chat.reporting import reporting
from engine.errors import QuothError

Taken = Callable[[], object]
"""Called once all that will be stored of an event is committed, which may be long before its answer."""

_Result = TypeVar("_Result")


class _Postponed(BaseException):
    """The bot is stopping, and a reply is left for the next start. Like a cancellation, it is no failure to report."""


class Queues:
    """Each conversation has queues of its own.

    Events pass through `intake` in the order of the calls, and join `replies` with no await in between. So messages
    are stored at once, and answered in that same order. Whatever concerns quotes joins `quotes` instead, and so never
    waits for a long reply.
    """

    def __init__(self, services: Services) -> None:
        self._services = services
        self._locks: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()
        self._answered: WeakValueDictionary[tuple[str, str], asyncio.Event] = WeakValueDictionary()
        self._askers: WeakValueDictionary[str, Outlet] = WeakValueDictionary()
        self._under_way: set[asyncio.Event] = set()
        self._intakes: dict[asyncio.Task[object] | None, ExitStack] = {}
        self._stopping = asyncio.Event()

    def turn_in(self, name: Queue, place: Place) -> asyncio.Lock:
        return self._locks.setdefault((name, place.conversation), asyncio.Lock())

    @asynccontextmanager
    async def intake(
        self, place: Place, asker: Outlet | None = None, taken: Taken | None = None
    ) -> AsyncIterator[None]:
        def leave() -> None:
            self._intakes.pop(task, None)
            if self._askers.get(place.conversation) is asker:
                self._askers.pop(place.conversation, None)
            if taken:
                taken()

        if asker:
            self._askers[place.conversation] = asker
        task, turn = asyncio.current_task(), self.turn_in("intake", place)
        with self._working(), ExitStack() as held:
            held.callback(leave)
            await turn.acquire()
            held.callback(turn.release)
            self._intakes[task] = held
            yield

    async def store(self, place: Place, write: Callable[[], Awaitable[_Result]]) -> _Result:
        """For use in `intake`. If the database holds it up, the newest asker in that queue is told why."""

        async def explain() -> None:
            asker = self._askers.get(place.conversation)
            if asker and self._services.limits.is_news(phrases.CANNOT_SAVE, place, ""):
                async with reporting():
                    await tell(asker, phrases.CANNOT_SAVE, private=True)

        return await persist(write, explain)

    async def serve(
        self, request: Request, command: Command, outlet: Outlet, work: Callable[[Outlet], Awaitable[object]]
    ) -> None:
        """Cancelled, or drained during an outage, it leaves the request in the inbox."""
        services, place, asker = self._services, request.place, (request.place.conversation, request.person)
        limited = not (command.vital or request.sent)
        if request.kept:
            outlet = NotingOutlet(outlet, services.inbox, request)
        held = AsyncExitStack()
        waiting = owing_a_reply(partial(self._wait, request, held))
        with self._working() as finished, ExitStack() as watched, suppress(_Postponed), waiting:
            async with held, reporting(outlet, private=command.private):
                refusal = services.limits.overload(place, request.person, request.time) if limited else None
                if not refusal:
                    if command.spoken:
                        self._answered[asker] = finished
                        watched.enter_context(services.revisions.watching(place, request.id))
                    if command.after_own_question and (answered := self._answered.get(asker)):
                        await answered.wait()
                    for name in command.queues:
                        await held.enter_async_context(self.turn_in(name, place))
                    if self._stopping.is_set() and request.kept and request.answer_from is not None:
                        return
                    refusal = services.limits.lateness(place, request.time) if limited else None
                if refusal:
                    await self._decline(outlet, refusal, place, request.person, request.token)
                else:
                    await work(outlet)
            if request.kept:
                await services.inbox.settle(request)

    @asynccontextmanager
    async def limiting_refusals(self, invocation: Invocation, outlet: Outlet) -> AsyncIterator[None]:
        """A command that is refused never reaches `serve`, so it is counted here."""
        place, person = invocation.place, invocation.author.id
        try:
            yield
        except QuothError:
            if self._services.limits.allows_refusal(place, person, invocation.time):
                raise
            await self._decline(outlet, phrases.SLOW_DOWN, place, person, invocation.token)

    async def drain(self, seconds: float) -> None:
        self._stopping.set()
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self._under_way:
                    await next(iter(self._under_way)).wait()

    async def _wait(self, request: Request, held: AsyncExitStack, pause: Pause) -> None:
        """A reply keeps its turn through an outage. One that holds `intake` moves to `replies`, so storing goes on."""
        if intake := self._intakes.get(asyncio.current_task()):
            intake.close()
            await held.enter_async_context(self.turn_in("replies", request.place))
        if not request.kept:
            await pause()
            return
        pausing = asyncio.ensure_future(pause())
        stopping = asyncio.create_task(self._stopping.wait())
        try:
            await asyncio.wait([pausing, stopping], return_when=asyncio.FIRST_COMPLETED)
        finally:
            pausing.cancel()
            stopping.cancel()
        if self._stopping.is_set():
            raise _Postponed

    async def _decline(self, outlet: Outlet, sentence: str, place: Place, person: str, token: str | None) -> None:
        """A slash command shows "thinking" until it is answered, so each gets the notice, in private."""
        if token or self._services.limits.is_news(sentence, place, person):
            await tell(outlet, sentence, private=bool(token))

    @contextmanager
    def _working(self) -> Iterator[asyncio.Event]:
        self._under_way.add(finished := asyncio.Event())
        try:
            yield finished
        finally:
            self._under_way.remove(finished)
            finished.set()
