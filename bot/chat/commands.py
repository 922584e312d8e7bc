"""Every command, written once. Adapters register them from `COMMANDS`."""

from collections.abc import Awaitable, Callable
from dataclasses import KW_ONLY, dataclass
from typing import Literal

from bot.chat import phrases
from bot.chat.answering import respond
from bot.chat.approving import approve, manage_approvals
from bot.chat.call import Call, Services
from bot.chat.collecting import add_quote, export_quotes, find_quotes, remove_quote
from bot.chat.configuring import configure
from bot.chat.forgetting import forget, privacy, reset
from bot.chat.guiding import guide
from bot.chat.outlet import Span
from bot.chat.planning import manage_goals
from bot.chat.quoting import suggest
from bot.chat.rating import show_gaps
from bot.chat.teaching import learn, manage_documents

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
    exempt: bool = False
    """No mode or list shuts it out, as none does a moderators' command."""
    vital: bool = False
    """No rate limit declines it, and it never goes stale."""
    spoken: bool = False
    """Its argument is a turn of the conversation."""
    queues: tuple[Queue, ...] = ("replies",)
    """Where it waits for the conversation's earlier events."""
    after_own_question: bool = False
    """It waits for any answer that its caller is owed here."""


async def _ask(services: Services, call: Call) -> None:
    message, target = call.invocation.as_message(), call.invocation.target
    unseen = message.place.platform == "discord"  # The channel is not shown a slash command's arguments.
    if not await respond(services, message, call.mark, call.outlet, stored=call.stored, target=target, repeat=unseen):
        await call.say(phrases.WITHDRAWN)


async def _sources(services: Services, call: Call) -> None:
    target = call.invocation.target
    if entry := await services.history.cited(call.invocation.place.conversation, target.id if target else None):
        caveat = "" if call.stored or target else f"{phrases.SOURCES_OPTED_OUT}\n"
        await call.show((Span(caveat), *phrases.excerpts(entry.citations, approved=entry.approved)))
    else:
        await call.say(phrases.NO_SOURCES_FOR_MESSAGE if target else phrases.NO_SOURCES)


async def _help(_services: Services, call: Call) -> None:
    lines = [f"/{command.name} — {command.description}" for command in COMMANDS if command.name in _EVERYDAY]
    others = [command for command in COMMANDS if command.name not in _EVERYDAY]
    for heading, moderators in ((phrases.HELP_MORE, False), (phrases.HELP_MODERATORS, True)):
        lines.append(" ".join([heading, *(f"/{each.name}" for each in others if each.moderators == moderators)]))
    await call.say("\n".join([phrases.INTRODUCTION, "", *lines]))


async def _admit(services: Services, call: Call) -> None:
    invocation, place = call.invocation, call.invocation.place
    # A member's direct chat is served without being admitted, and only while they are a member.
    needs_code = place.direct and place.platform != "terminal" and not services.access.is_open
    if not invocation.argument.strip():
        await call.say(phrases.ALREADY_ADMITTED if call.allowed else phrases.NOT_ADMITTED)
    elif call.allowed and (not needs_code or await services.access.is_admitted(place.space)):
        await call.say(phrases.ALREADY_ADMITTED)
    else:
        await services.access.admit(place, invocation.author, invocation.argument)
        # A Telegram command is an ordinary message, which the whole group reads.
        exposed = place.platform == "telegram" and not place.direct
        await call.say(phrases.ADMITTED_IN_PUBLIC if exposed else phrases.ADMITTED)


def _argument(name: str, *, required: bool) -> Argument:
    return Argument(name, phrases.ARGUMENT_DESCRIPTIONS[name], required)


_EVERYDAY = ("ask", "sources", "guide", "quote", "learn", "reset", "forget", "privacy")
_ABOUT = phrases.COMMAND_DESCRIPTIONS
_QUOTES: tuple[Queue, ...] = ("quotes",)
_BOTH: tuple[Queue, ...] = ("replies", "quotes")

ASK = Command("ask", _ABOUT["ask"], _argument("question", required=True), run=_ask, private=False, spoken=True)
COMMANDS = (
    ASK,
    Command("quote", _ABOUT["quote"], _argument("about", required=False), run=suggest, queues=_QUOTES),
    Command("addquote", _ABOUT["addquote"], _argument("quote", required=False), run=add_quote, queues=_QUOTES),
    Command("findquote", _ABOUT["findquote"], _argument("words", required=False), run=find_quotes, queues=_QUOTES),
    Command("removequote", _ABOUT["removequote"], _argument("id", required=True), run=remove_quote, queues=_QUOTES),
    Command("exportquotes", _ABOUT["exportquotes"], run=export_quotes, queues=_QUOTES),
    Command("sources", _ABOUT["sources"], run=_sources, queues=(), after_own_question=True),
    Command("guide", _ABOUT["guide"], _argument("step", required=False), run=guide, private=False),
    Command("learn", _ABOUT["learn"], _argument("what", required=False), run=learn, attachment=True, moderators=True),
    Command(
        "documents", _ABOUT["documents"], _argument("which", required=False), run=manage_documents, moderators=True
    ),
    Command(
        "settings",
        _ABOUT["settings"],
        _argument("change", required=False),
        run=configure,
        moderators=True,
        vital=True,
        queues=("intake",),
    ),
    Command("gaps", _ABOUT["gaps"], run=show_gaps, moderators=True),
    Command("approve", _ABOUT["approve"], _argument("answer", required=False), run=approve, moderators=True),
    Command("approved", _ABOUT["approved"], _argument("search", required=False), run=manage_approvals, moderators=True),
    Command("goals", _ABOUT["goals"], _argument("plan", required=False), run=manage_goals, moderators=True),
    Command("reset", _ABOUT["reset"], run=reset, private=False, queues=_BOTH),
    Command("forget", _ABOUT["forget"], run=forget, strangers=True, exempt=True, vital=True, queues=_BOTH),
    Command(
        "privacy",
        _ABOUT["privacy"],
        _argument("choice", required=False),
        run=privacy,
        strangers=True,
        exempt=True,
        vital=True,
        queues=_BOTH,
    ),
    Command("help", _ABOUT["help"], run=_help, exempt=True, queues=()),
    Command("admit", _ABOUT["admit"], _argument("code", required=True), run=_admit, strangers=True),
)


def is_private(name: str) -> bool:
    command = command_named(name)
    return command is None or command.private


def command_named(name: str) -> Command | None:
    return next((command for command in COMMANDS if command.name == name), None)
