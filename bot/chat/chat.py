"""The chat as adapters see it: every event enters here."""

import asyncio
import time
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial

from bot.chat import phrases
from bot.chat.access import Access
from bot.chat.answering import join_in, looks_like_a_question, objection, question_of, respond
from bot.chat.call import Call, Services
from bot.chat.cipher import unlock
from bot.chat.commands import ASK, Command, command_named, is_private
from bot.chat.delivery import tell
from bot.chat.departures import Departures
from bot.chat.events import Invocation, Message, Person, Place, Platform, Press
from bot.chat.feedback import Feedback
from bot.chat.guides import Guides
from bot.chat.guiding import is_guide_button, press_guide_button
from bot.chat.history import History
from bot.chat.inbox import Inbox, Request
from bot.chat.limits import Limits
from bot.chat.offers import Offers
from bot.chat.outlet import OpenThread, Outlet
from bot.chat.privacy import Privacy
from bot.chat.queues import Queues, Taken
from bot.chat.quoting import choose
from bot.chat.rating import is_vote, vote
from bot.chat.records import Records
from bot.chat.reporting import reporting
from bot.chat.resuming import resume
from bot.chat.revisions import Revisions
from bot.chat.rules import Rules
from bot.chat.shares import Shares
from bot.chat.sharing import documents_in, with_paste
from bot.chat.standing import Standing, is_listening, standing_of
from engine.approvals.store import Approvals
from engine.database import Database
from engine.dialogue import MAX_MESSAGE_CHARACTERS, Scope, Turn
from engine.errors import QuothError
from engine.facade import Engine
from engine.quotes.quote import Quote
from engine.settings import Settings

DRAIN_SECONDS = 5.0

_PRUNE_SECONDS = 3600
_INLINE_QUOTES = 10


class Chat:
    """No method raises for an ordinary failure: whoever was waiting reads one plain sentence."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._history = services.history
        self._access = services.access
        self._queues = Queues(services)
        self._memberships = asyncio.Lock()

    async def hear(
        self, message: Message, outlet: Outlet, open_thread: OpenThread | None = None, *, taken: Taken | None = None
    ) -> None:
        place, services = message.place, self._services
        asker = outlet if message.addressed else None
        async with reporting(asker):
            async with self._queues.intake(place, asker, taken):
                standing = await self._standing(message)
                if message.addressed and not standing.allowed and self._within_limits(message):
                    raise QuothError(phrases.NOT_ADMITTED)
                if standing.refusal:
                    return
                message = await with_paste(message)
                if not message.addressed and objection(message.text):
                    return
                threaded = standing.mode == "thread" and message.addressed and not objection(message.words)
                if thread := await open_thread() if threaded and open_thread else None:
                    message, outlet = replace(message, place=thread.place, reply_to=None), thread.outlet
                asks = message.addressed or (standing.mode == "forum" and message.opens_post)
                request = _request(message, standing, whole=not documents_in(message)) if asks else None
                take = partial(self._take, message, standing, request, written_in=place if thread else None)
                mark = await self._queues.store(place, take)
            if mark is None:
                return
            if request:
                work = partial(respond, services, message, mark, stored=standing.stored)
                await self._queues.serve(request, ASK, outlet, work)
            elif standing.mode == "confident" and looks_like_a_question(message) and self._within_limits(message):
                async with self._queues.turn_in("replies", place):
                    await join_in(services, question_of(message, mark, stored=standing.stored), outlet)

    async def invoke(self, invocation: Invocation, outlet: Outlet, *, taken: Taken | None = None) -> None:
        command, place = command_named(invocation.command), invocation.place
        private = is_private(invocation.command)
        async with reporting(outlet, private=private), self._queues.limiting_refusals(invocation, outlet):
            async with self._queues.intake(place, outlet, taken):
                if command is None:
                    raise QuothError(phrases.UNKNOWN_COMMAND)
                standing = await self._standing(invocation)
                whole = command.spoken and not (invocation.target or documents_in(invocation.as_message()))
                request = replace(
                    _request(invocation, standing, whole=whole), command=command.name, token=invocation.token
                )
                take = partial(self._take_command, command, invocation, standing, request)
                if (mark := await self._queues.store(place, take)) is None:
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
                    await self._run(replace(command, queues=()), request, call)
                    return
            await self._run(command, request, call)

    async def press(self, press: Press, outlet: Outlet) -> None:
        async with reporting(outlet, private=True):
            if refusal := self._services.limits.overload(press.place, press.author.id, time.time()):
                raise QuothError(refusal)
            async with self._queues.turn_in("replies" if is_guide_button(press) else "quotes", press.place):
                if refusal := (await standing_of(self._services, press.place, press.author)).refusal:
                    raise QuothError(refusal)
                if is_vote(press):
                    await tell(outlet, await vote(self._services, press), private=True)
                elif is_guide_button(press):
                    await press_guide_button(self._services, press, outlet)
                else:
                    await choose(self._services, press, outlet)

    async def unanswered(self, platform: Platform) -> list[Request]:
        """What an earlier run left. Resume each, in this order, before passing on any new event."""
        return await self._services.inbox.unanswered(platform)

    async def resume(self, request: Request, outlet: Outlet) -> None:
        command = command_named(request.command or ASK.name) or ASK
        async with reporting():
            work = partial(resume, self._services, request, command.private)
            await self._queues.serve(request, replace(command, queues=ASK.queues), outlet, work)

    async def drain(self) -> None:
        """Give the replies under way a few seconds. Questions are still taken, but wait for the next start."""
        await self._queues.drain(DRAIN_SECONDS)

    async def amend(self, place: Place, message_id: str, text: str, *, author: Person | None = None) -> None:
        """An edit that may not be stored erases the message. Only `author` tells of roles and allow lists."""

        async def is_welcome() -> bool:
            if not await is_listening(self._services, place):
                return False
            policy = await self._services.rules.of(place.space)
            if author:
                return await policy.admits(author)
            return not policy.blocks_by_name(await self._history.author(place.conversation, message_id))

        async with reporting(), self._queues.intake(place):
            if objection(text) or not await self._queues.store(place, is_welcome):
                await self._erase(place, [message_id])
            else:
                self._services.revisions.note(place, message_id, text)
                await self._queues.store(place, partial(self._history.amend, place.conversation, message_id, text))

    async def erase(self, place: Place, message_ids: Collection[str]) -> None:
        async with reporting(), self._queues.intake(place):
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
        """Safe to repeat: Telegram announces a migration in both chats.

        It waits for the old chat's queued requests, which would find neither their turns nor their documents after it.
        """
        if old_place.conversation == new_place.conversation:
            return

        async def move() -> None:
            await self._access.move(old_place.space, new_place.space)
            await self._history.move(old_place, new_place)
            await self._services.rules.move(old_place, new_place)
            await self._services.approvals.move_space(old_place.space, new_place.space)
            await self._services.guides.move_space(old_place.space, new_place.space)
            await self._services.engine.library.move_space(old_place.space, new_place.space)
            await self._services.engine.quote_store.move_space(old_place.space, new_place.space)

        async with (
            reporting(),
            self._queues.intake(new_place),
            self._queues.intake(old_place),
            self._queues.turn_in("replies", old_place),
            self._queues.turn_in("quotes", old_place),
        ):
            await self._queues.store(new_place, move)

    async def inline_quotes(self, person: Person, text: str) -> Sequence[Quote]:
        """Inline queries are Telegram's, where a person's id is also the space of their direct messages."""
        async with reporting():
            if not objection(text) and self._services.limits.allows_inline(person.id):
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
        look_up = partial(standing_of, self._services, event.place, event.author, seen=event.time)
        return await self._queues.store(event.place, look_up)

    def _within_limits(self, message: Message) -> bool:
        limits, place = self._services.limits, message.place
        return not (limits.overload(place, message.author.id, message.time) or limits.lateness(place, message.time))

    async def _erase(self, place: Place, message_ids: Collection[str]) -> None:
        for message_id in message_ids:
            self._services.revisions.note(place, message_id, "")
        await self._queues.store(place, partial(self._history.erase, place.conversation, message_ids))
        await self._services.shares.sweep()

    async def _take(
        self, message: Message, standing: Standing, request: Request | None, *, written_in: Place | None = None
    ) -> int | None:
        """Returns its mark, or None for a duplicate."""
        refusal = objection(message.words)
        if standing.stored and not refusal:
            owed = self._services.inbox.entry(request) if request else None
            return await self._history.record(message, written_in=written_in, owed=owed)
        mark = await self._history.acknowledge(message.place.conversation, message.id)
        if refusal and mark is not None:
            raise QuothError(refusal)
        return mark

    async def _take_command(
        self, command: Command, invocation: Invocation, standing: Standing, request: Request
    ) -> int | None:
        """Returns its mark, or None for a duplicate."""
        exempt = command.exempt or command.moderators if standing.allowed else command.strangers
        if standing.refusal and not exempt:
            raise QuothError(standing.refusal)
        if command.moderators and not await invocation.author.is_moderator():
            raise QuothError(phrases.MODERATORS_ONLY)
        if command.spoken:
            return await self._take(invocation.as_message(), standing, request)
        if len(invocation.argument) > MAX_MESSAGE_CHARACTERS:
            raise QuothError(phrases.TOO_LONG)
        if standing.refusal:
            return await self._history.mark()
        owed = self._services.inbox.entry(request)
        return await self._history.acknowledge(invocation.place.conversation, invocation.id, owed=owed)

    async def _run(self, command: Command, request: Request, call: Call) -> None:
        await self._queues.serve(
            request, command, call.outlet, lambda outlet: command.run(self._services, replace(call, outlet=outlet))
        )


def _request(event: Message | Invocation, standing: Standing, *, whole: bool) -> Request:
    """`whole` says that its turn holds all that answering it takes."""
    return Request(
        id=event.id,
        place=event.place,
        person=event.author.id,
        time=event.time,
        kept=standing.stored and event.place.platform != "terminal",
        answer_from=0 if whole else None,
    )


@asynccontextmanager
async def open_chat(settings: Settings, database: Database, engine: Engine) -> AsyncIterator[Chat]:
    cipher = await unlock(settings, database)
    engine.quote_store.unlock(cipher)
    access, rules = Access(database, cipher, settings), Rules(database, cipher)
    history = History(database, cipher, settings)
    services = Services(
        settings=settings,
        engine=engine,
        history=history,
        access=access,
        offers=Offers(database, cipher),
        rules=rules,
        records=Records(database, access, rules),
        shares=Shares(database),
        feedback=Feedback(database, cipher),
        privacy=Privacy(database, cipher, engine.quote_store),
        departures=Departures(database),
        inbox=Inbox(database, cipher),
        limits=Limits(),
        revisions=Revisions(),
        approvals=Approvals(database),
        guides=Guides(database, cipher, history),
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
