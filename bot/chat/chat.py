"""The chat as adapters see it: every event enters here."""

import asyncio
import time
from collections.abc import AsyncIterator, Collection, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import replace
from weakref import WeakValueDictionary

from bot.chat import phrases
from bot.chat.access import Access
from bot.chat.answering import answer, join_in, looks_like_a_question, objection
from bot.chat.call import Call, Question, Services
from bot.chat.cipher import unlock
from bot.chat.commands import COMMANDS, Command, Queue
from bot.chat.delivery import tell
from bot.chat.departures import Departures
from bot.chat.events import Invocation, Message, Person, Place, Platform, Press
from bot.chat.feedback import Feedback
from bot.chat.history import History
from bot.chat.offers import Offers
from bot.chat.outlet import OpenThread, Outlet
from bot.chat.privacy import Privacy
from bot.chat.quoting import choose
from bot.chat.rating import is_vote, vote
from bot.chat.reporting import reporting
from bot.chat.rules import Rules
from bot.chat.shares import Shares
from bot.chat.sharing import take_documents, with_paste
from bot.chat.standing import Standing, standing_of
from engine.database import Database
from engine.dialogue import MAX_MESSAGE_CHARACTERS, Scope, Turn
from engine.errors import QuothError
from engine.facade import Engine
from engine.quotes.quote import Quote
from engine.settings import Settings

_PRUNE_SECONDS = 3600
_INLINE_QUOTES = 10


class Chat:
    """No method raises for an ordinary failure: whoever was waiting reads one plain sentence.

    Each conversation has queues of its own. Events pass through `intake` in the order of the calls, and join
    `replies` with no await in between. So messages are stored at once, and answered in that same order.
    Whatever concerns quotes joins `quotes` instead, and so never waits for a long reply.
    """

    def __init__(self, services: Services) -> None:
        self._services = services
        self._history = services.history
        self._access = services.access
        self._queues: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()
        self._answered: WeakValueDictionary[tuple[str, str], asyncio.Event] = WeakValueDictionary()
        self._memberships = asyncio.Lock()

    async def hear(self, message: Message, outlet: Outlet, open_thread: OpenThread | None = None) -> None:
        place, services = message.place, self._services
        async with reporting(outlet if message.addressed else None):
            async with self._queue("intake", place):
                standing = await self._standing(message)
                if message.addressed and not standing.allowed:
                    raise QuothError(phrases.NOT_ADMITTED)
                if standing.refusal:
                    return
                message = await with_paste(message)
                if not message.addressed and objection(message.text):
                    return
                threaded = standing.mode == "thread" and message.addressed and not objection(message.words)
                if thread := await open_thread() if threaded and open_thread else None:
                    message, outlet = replace(message, place=thread.place, reply_to=None), thread.outlet
                mark = await self._take(message, stored=standing.stored, written_in=place if thread else None)
            if mark is None:
                return
            question = Question(message=message, mark=mark, stored=standing.stored)
            if message.addressed or (standing.mode == "forum" and message.opens_post):
                with self._owing(message.place, message.author):
                    async with self._queue("replies", message.place):
                        if not message.addressed or await take_documents(services, question, outlet):
                            await answer(services, question, outlet)
            elif standing.mode == "confident" and looks_like_a_question(message):
                async with self._queue("replies", place):
                    await join_in(services, question, outlet)

    async def invoke(self, invocation: Invocation, outlet: Outlet) -> None:
        command = next((command for command in COMMANDS if command.name == invocation.command), None)
        async with reporting(outlet, private=command is None or command.private):
            if command is None:
                raise QuothError(phrases.UNKNOWN_COMMAND)
            async with self._queue("intake", invocation.place):
                standing = await self._standing(invocation)
                mark = await self._take_command(command, invocation, standing)
                if mark is None:
                    return
                call = Call(
                    invocation=invocation,
                    outlet=outlet,
                    private=command.private,
                    allowed=standing.allowed,
                    mark=mark,
                    stored=standing.stored,
                )
                if not standing.allowed or "intake" in command.queues:
                    # Run at once, so that an admission or a setting covers the very next message.
                    await command.run(self._services, call)
                    return
            await self._run(command, call)

    async def press(self, press: Press, outlet: Outlet) -> None:
        async with reporting(outlet, private=True), self._queue("quotes", press.place):
            if refusal := (await standing_of(self._services, press.place, press.author)).refusal:
                raise QuothError(refusal)
            if is_vote(press):
                await tell(outlet, await vote(self._services, press), private=True)
            else:
                await choose(self._services, press, outlet)

    async def amend(self, place: Place, message_id: str, text: str) -> None:
        async with reporting(), self._queue("intake", place):
            if objection(text) or (await self._services.rules.of(place.space)).mode(place) == "off":
                await self._erase(place, [message_id])
            else:
                await self._history.amend(place.conversation, message_id, text)

    async def erase(self, place: Place, message_ids: Collection[str]) -> None:
        async with reporting(), self._queue("intake", place):
            await self._erase(place, message_ids)

    async def note_membership(self, space: str, *, member: bool) -> None:
        """The bot has been added to a space, or removed from it."""
        departures = self._services.departures
        async with reporting(), self._memberships:
            await (departures.cancel(space, seen=time.time()) if member else departures.begin(space))

    async def note_memberships(self, platform: Platform, spaces: Collection[str]) -> None:
        """All the groups that the bot is in, which tells what happened while it was stopped."""
        async with reporting(), self._memberships:
            await self._services.departures.reconcile(platform, spaces)

    async def migrate(self, old_place: Place, new_place: Place) -> None:
        """Safe to repeat: Telegram announces a migration in both chats."""
        if old_place.conversation == new_place.conversation:
            return
        async with reporting(), self._queue("intake", new_place), self._queue("intake", old_place):
            await self._access.move(old_place.space, new_place.space)
            await self._history.move(old_place, new_place)
            await self._services.rules.move(old_place, new_place)
            await self._services.engine.library.move_space(old_place.space, new_place.space)
            await self._services.engine.quote_store.move_space(old_place.space, new_place.space)

    async def inline_quotes(self, person: Person, text: str) -> Sequence[Quote]:
        """Inline queries are Telegram's, where a person's id is also the space of their direct messages."""
        async with reporting():
            if not objection(text):
                known = self._access.is_open or await self._access.is_admitted(person.id)
                scope = Scope(person.id) if known else None
                found = await self._services.engine.quotes([Turn("user", text)], scope, count=_INLINE_QUOTES)
                if found.fits:
                    return [suggestion.quote for suggestion in found.ranked]
        return []

    async def invitation(self) -> str | None:
        """The current admission code, for the operator's eyes. None when access is open."""
        return await self._access.invitation()

    async def _standing(self, event: Message | Invocation) -> Standing:
        await self._services.departures.cancel(event.place.space, seen=event.time)
        return await standing_of(self._services, event.place, event.author)

    async def _erase(self, place: Place, message_ids: Collection[str]) -> None:
        await self._history.erase(place.conversation, message_ids)
        await self._services.shares.sweep()

    async def _take(self, message: Message, *, stored: bool, written_in: Place | None = None) -> int | None:
        """Returns its mark, or None for a duplicate."""
        refusal = objection(message.words)
        if stored and not refusal:
            return await self._history.record(message, written_in=written_in)
        mark = await self._history.acknowledge(message.place.conversation, message.id)
        if refusal and mark is not None:
            raise QuothError(refusal)
        return mark

    async def _take_command(self, command: Command, invocation: Invocation, standing: Standing) -> int | None:
        """Returns its mark, or None for a duplicate."""
        exempt = command.exempt or command.moderators if standing.allowed else command.strangers
        if standing.refusal and not exempt:
            raise QuothError(standing.refusal)
        if command.moderators and not await invocation.author.is_moderator():
            raise QuothError(phrases.MODERATORS_ONLY)
        if command.spoken:
            return await self._take(invocation.as_message(), stored=standing.stored)
        if len(invocation.argument) > MAX_MESSAGE_CHARACTERS:
            raise QuothError(phrases.TOO_LONG)
        if standing.refusal:
            return await self._history.mark()
        return await self._history.acknowledge(invocation.place.conversation, invocation.id)

    async def _run(self, command: Command, call: Call) -> None:
        place, person = call.invocation.place, call.invocation.author
        if command.after_own_question and (answered := self._answered.get((place.conversation, person.id))):
            await answered.wait()
        async with AsyncExitStack() as held:
            if command.spoken:
                held.enter_context(self._owing(place, person))
            for name in command.queues:
                await held.enter_async_context(self._queue(name, place))
            await command.run(self._services, call)

    @contextmanager
    def _owing(self, place: Place, person: Person) -> Iterator[None]:
        answered = self._answered[place.conversation, person.id] = asyncio.Event()
        try:
            yield
        finally:
            answered.set()

    def _queue(self, name: Queue, place: Place) -> asyncio.Lock:
        return self._queues.setdefault((name, place.conversation), asyncio.Lock())


@asynccontextmanager
async def open_chat(settings: Settings, database: Database, engine: Engine) -> AsyncIterator[Chat]:
    cipher = await unlock(settings, database)
    engine.quote_store.unlock(cipher)
    services = Services(
        settings=settings,
        engine=engine,
        history=History(database, cipher, settings),
        access=Access(database, cipher, settings),
        offers=Offers(database, cipher),
        rules=Rules(database, cipher),
        shares=Shares(database),
        feedback=Feedback(database, cipher),
        privacy=Privacy(database, cipher, engine.quote_store),
        departures=Departures(database),
    )
    await _expire(services)
    pruning = asyncio.create_task(_keep_pruning(services))
    try:
        yield Chat(services)
    finally:
        pruning.cancel()
        await asyncio.wait([pruning])


async def _expire(services: Services) -> None:
    await services.history.prune()
    await services.shares.sweep()


async def _keep_pruning(services: Services) -> None:
    """Departed spaces are not erased at start: the platforms must first say whether the bot was added back."""
    while True:
        await asyncio.sleep(_PRUNE_SECONDS)
        async with reporting():
            await services.departures.erase_overdue()
            await _expire(services)
