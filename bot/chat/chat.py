"""The chat as adapters see it: every event enters here."""

import asyncio
import logging
import traceback
from collections.abc import AsyncIterator, Collection, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from weakref import WeakValueDictionary

from bot.chat import phrases
from bot.chat.access import Access
from bot.chat.answering import answer, objection
from bot.chat.call import Call, Services
from bot.chat.cipher import unlock
from bot.chat.commands import COMMANDS, Command, Queue
from bot.chat.delivery import tell
from bot.chat.events import Invocation, Message, Person, Place, Press
from bot.chat.history import History
from bot.chat.offers import Offers
from bot.chat.outlet import Outlet, Undeliverable
from bot.chat.quoting import choose
from engine.database import Database
from engine.dialogue import MAX_MESSAGE_CHARACTERS, Scope, Turn
from engine.errors import QuothError
from engine.facade import Engine
from engine.quotes.quote import Quote
from engine.settings import Settings

log = logging.getLogger(__name__)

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

    async def hear(self, message: Message, outlet: Outlet) -> None:
        place = message.place
        async with _reporting(outlet if message.addressed else None):
            async with self._queue("intake", place):
                if not await self._access.allows(place, message.author):
                    if message.addressed:
                        raise QuothError(phrases.NOT_ADMITTED)
                    return
                if not message.addressed and objection(message.text):
                    return
                question = await self._take(message)
            if question is not None and message.addressed:
                with self._owing(place, message.author):
                    async with self._queue("replies", place):
                        await answer(self._services, place, question, outlet)

    async def invoke(self, invocation: Invocation, outlet: Outlet) -> None:
        command = next((command for command in COMMANDS if command.name == invocation.command), None)
        async with _reporting(outlet, private=command is None or command.private):
            if command is None:
                raise QuothError(phrases.UNKNOWN_COMMAND)
            async with self._queue("intake", invocation.place):
                allowed = await self._access.allows(invocation.place, invocation.author)
                if not allowed and command.strangers:
                    # Run at once, so that an admission covers the very next message.
                    mark = await self._history.mark()
                    call = Call(invocation=invocation, outlet=outlet, private=command.private, allowed=False, mark=mark)
                    await command.run(self._services, call)
                    return
                if not allowed:
                    raise QuothError(phrases.NOT_ADMITTED)
                taken = await self._take_command(command, invocation)
            if taken is not None:
                call = Call(invocation=invocation, outlet=outlet, private=command.private, allowed=True, mark=taken)
                await self._run(command, call)

    async def press(self, press: Press, outlet: Outlet) -> None:
        async with _reporting(outlet, private=True), self._queue("quotes", press.place):
            if not await self._access.allows(press.place, press.author):
                raise QuothError(phrases.NOT_ADMITTED)
            await choose(self._services, press, outlet)

    async def amend(self, place: Place, message_id: str, text: str) -> None:
        async with _reporting(), self._queue("intake", place):
            if objection(text):
                await self._history.erase(place.conversation, [message_id])
            else:
                await self._history.amend(place.conversation, message_id, text)

    async def erase(self, place: Place, message_ids: Collection[str]) -> None:
        async with _reporting(), self._queue("intake", place):
            await self._history.erase(place.conversation, message_ids)

    async def migrate(self, old_place: Place, new_place: Place) -> None:
        """Safe to repeat: Telegram announces a migration in both chats."""
        if old_place.conversation == new_place.conversation:
            return
        async with _reporting(), self._queue("intake", new_place), self._queue("intake", old_place):
            await self._access.move(old_place.space, new_place.space)
            await self._history.move(old_place.conversation, new_place.conversation)
            await self._services.engine.library.move_space(old_place.space, new_place.space)
            await self._services.engine.quote_store.move_space(old_place.space, new_place.space)

    async def inline_quotes(self, person: Person, text: str) -> Sequence[Quote]:
        """Inline queries are Telegram's, where a person's id is also the space of their direct messages."""
        async with _reporting():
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

    async def _take(self, message: Message) -> int | None:
        """Returns the new turn's id, or None for a duplicate."""
        if not (refusal := objection(message.text)):
            return await self._history.record(message)
        if await self._history.acknowledge(message.place.conversation, message.id) is None:
            return None
        raise QuothError(refusal)

    async def _take_command(self, command: Command, invocation: Invocation) -> int | None:
        """Returns its mark, or None for a duplicate."""
        if command.moderators and not await invocation.author.is_moderator():
            raise QuothError(phrases.MODERATORS_ONLY)
        if command.spoken:
            return await self._take(_spoken(invocation))
        if len(invocation.argument) > MAX_MESSAGE_CHARACTERS:
            raise QuothError(phrases.TOO_LONG)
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
    history = History(database, cipher, settings)
    await history.prune()
    pruning = asyncio.create_task(_keep_pruning(history))
    try:
        yield Chat(Services(engine, history, Access(database, cipher, settings), Offers(database, cipher)))
    finally:
        pruning.cancel()
        await asyncio.wait([pruning])


async def _keep_pruning(history: History) -> None:
    while True:
        await asyncio.sleep(_PRUNE_SECONDS)
        async with _reporting():
            await history.prune()


def _spoken(invocation: Invocation) -> Message:
    return Message(
        id=invocation.id,
        place=invocation.place,
        author=invocation.author,
        text=invocation.argument,
        time=invocation.time,
        reply_to=invocation.target.id if invocation.target else None,
    )


@asynccontextmanager
async def _reporting(outlet: Outlet | None = None, *, private: bool = False) -> AsyncIterator[None]:
    """Turn a failure into one sentence for whoever waits at `outlet`, or else into a line of the log."""
    try:
        yield
        return
    except Undeliverable as error:
        log.warning("The platform refused a message: %s", error)
        return
    except QuothError as error:
        sentence = str(error)
        if outlet is None or error.__cause__:
            log.warning("%s", error)
    except Exception as error:
        sentence = phrases.FAILED
        # An exception's own message may repeat what someone wrote, so only its type and stack are logged.
        log.error("Unexpected %s\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    if outlet is not None:
        async with _reporting():
            await tell(outlet, sentence, private=private)
