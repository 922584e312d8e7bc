"""Every command, written once. Adapters register them from `COMMANDS`."""

from collections.abc import Awaitable, Callable
from dataclasses import KW_ONLY, dataclass
from typing import Literal

from bot.chat import phrases
from bot.chat.answering import answer
from bot.chat.call import Call, Services
from bot.chat.collecting import add_quote, export_quotes, find_quotes, remove_quote
from bot.chat.quoting import suggest
from engine.errors import QuothError
from engine.knowledge.documents import Shelf
from engine.knowledge.limits import MAX_FILE_BYTES

Queue = Literal["intake", "replies", "quotes"]


@dataclass(frozen=True)
class Argument:
    name: str
    description: str
    required: bool


@dataclass(frozen=True)
class Command:
    name: str
    description: str
    argument: Argument | None = None
    _: KW_ONLY
    run: Callable[[Services, Call], Awaitable[None]]
    attachment: bool = False
    moderators: bool = False
    private: bool = True
    """Its answers are for the caller's eyes only, where the platform can do that."""
    strangers: bool = False
    """It works in a space that has not been admitted."""
    spoken: bool = False
    """Its argument is a turn of the conversation."""
    queues: tuple[Queue, ...] = ("replies",)
    """Where it waits for the conversation's earlier events."""
    after_own_question: bool = False
    """It waits for any answer that its caller is owed here."""


async def _ask(services: Services, call: Call) -> None:
    place = call.invocation.place
    unseen = place.platform == "discord"  # The channel is not shown a slash command's arguments.
    if not await answer(services, place, call.mark, call.outlet, target=call.invocation.target, repeat=unseen):
        await call.say(phrases.WITHDRAWN)


async def _sources(services: Services, call: Call) -> None:
    target = call.invocation.target
    citations = await services.history.citations(call.invocation.place.conversation, target.id if target else None)
    if citations:
        await call.show(phrases.excerpts(citations))
    else:
        await call.say(phrases.NO_SOURCES_FOR_MESSAGE if target else phrases.NO_SOURCES)


async def _learn(services: Services, call: Call) -> None:
    attachment, place = call.invocation.attachment, call.invocation.place
    if attachment is None:
        raise QuothError(phrases.NO_ATTACHMENT)
    if (attachment.size or 0) > MAX_FILE_BYTES:
        raise QuothError(phrases.FILE_TOO_LARGE)
    shelf = Shelf(place.space, audience=place.conversation if place.restricted else "")
    async with call.outlet.typing():
        outcomes = await services.engine.library.learn_upload(attachment.name, await attachment.read(), shelf)
    await call.show(phrases.learned(outcomes, restricted=place.restricted))


async def _reset(services: Services, call: Call) -> None:
    await services.history.reset(call.invocation.place.conversation, call.mark)
    await call.say(phrases.RESET)


async def _forget(services: Services, call: Call) -> None:
    person = call.invocation.author.id
    await services.access.forget(person)
    await services.history.erase_quotes(await services.engine.quote_store.forget(person))
    await services.history.forget(person, call.mark)
    await call.say(phrases.FORGOTTEN)


async def _help(_services: Services, call: Call) -> None:
    lines = [f"/{command.name} — {command.description}" for command in COMMANDS]
    await call.say("\n".join([phrases.INTRODUCTION, "", *lines]))


async def _admit(services: Services, call: Call) -> None:
    invocation, place = call.invocation, call.invocation.place
    if call.allowed:
        await call.say(phrases.ALREADY_ADMITTED)
    elif not invocation.argument.strip():
        await call.say(phrases.NOT_ADMITTED)
    else:
        await services.access.admit(place, invocation.author, invocation.argument)
        # A Telegram command is an ordinary message, which the whole group reads.
        exposed = place.platform == "telegram" and not place.direct
        await call.say(phrases.ADMITTED_IN_PUBLIC if exposed else phrases.ADMITTED)


def _argument(name: str, *, required: bool) -> Argument:
    return Argument(name, phrases.ARGUMENT_DESCRIPTIONS[name], required)


_ABOUT = phrases.COMMAND_DESCRIPTIONS
_QUOTES: tuple[Queue, ...] = ("quotes",)
_BOTH: tuple[Queue, ...] = ("replies", "quotes")

COMMANDS = (
    Command("ask", _ABOUT["ask"], _argument("question", required=True), run=_ask, private=False, spoken=True),
    Command("quote", _ABOUT["quote"], _argument("about", required=False), run=suggest, queues=_QUOTES),
    Command("addquote", _ABOUT["addquote"], _argument("quote", required=False), run=add_quote, queues=_QUOTES),
    Command("findquote", _ABOUT["findquote"], _argument("words", required=False), run=find_quotes, queues=_QUOTES),
    Command("removequote", _ABOUT["removequote"], _argument("id", required=True), run=remove_quote, queues=_QUOTES),
    Command("exportquotes", _ABOUT["exportquotes"], run=export_quotes, queues=_QUOTES),
    Command("sources", _ABOUT["sources"], run=_sources, queues=(), after_own_question=True),
    Command("learn", _ABOUT["learn"], run=_learn, attachment=True, moderators=True),
    Command("reset", _ABOUT["reset"], run=_reset, private=False, queues=_BOTH),
    Command("forget", _ABOUT["forget"], run=_forget, strangers=True, queues=_BOTH),
    Command("help", _ABOUT["help"], run=_help, queues=()),
    Command("admit", _ABOUT["admit"], _argument("code", required=True), run=_admit, strangers=True),
)
