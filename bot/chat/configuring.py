"""/settings."""

from collections.abc import Sequence

from bot.chat import phrases
from bot.chat.call import Call, Services
from bot.chat.events import Invocation, Subject
from bot.chat.markup import parse
from bot.chat.outlet import Span
from bot.chat.rules import Policy, Rule
from engine.errors import QuothError

MAX_PERSONA_CHARACTERS = 300
MAX_RULES = 500

_THREADED_MODES = ("thread", "forum")


async def configure(services: Services, call: Call) -> None:
    invocation, space = call.invocation, call.invocation.place.space
    verb, rest = call.verb_and_rest
    policy = await services.rules.of(space)
    if not verb:
        await call.show((*_summary(policy, invocation), *parse(f"\n\n{phrases.SETTINGS_USAGE}")))
        return
    if verb == "unlist":
        await services.rules.drop(space, _listed(policy, invocation, rest))
    else:
        new = _new_rules(invocation, verb, rest)
        if len({(rule.kind, rule.subject) for rule in (*policy.rules, *new)}) > MAX_RULES:
            raise QuothError(phrases.TOO_MANY_RULES.format(limit=MAX_RULES))
        for rule in new:
            await services.rules.put(space, rule)
    await call.show((Span(f"{phrases.SETTINGS_SAVED}\n"), *_summary(await services.rules.of(space), invocation)))


def _new_rules(invocation: Invocation, verb: str, rest: str) -> list[Rule]:
    if verb == "mode":
        return _modes(invocation, *rest.lower().split(maxsplit=1))
    if verb in ("allow", "block"):
        return [Rule(subject.kind, subject.key, verb, subject.name) for subject in _subjects(invocation, rest)]
    if verb != "persona" or not rest:
        raise QuothError(phrases.SETTINGS_USAGE)
    if len(rest) > MAX_PERSONA_CHARACTERS:
        raise QuothError(phrases.PERSONA_TOO_LONG.format(limit=MAX_PERSONA_CHARACTERS))
    return [Rule("persona", "", "", "" if rest.lower() == "off" else " ".join(rest.split()))]


def _modes(invocation: Invocation, mode: str = "", where: str = "") -> list[Rule]:
    place = invocation.place
    if mode not in phrases.MODES:
        raise QuothError(phrases.MODES_USAGE)
    if mode in _THREADED_MODES and (place.platform != "discord" or place.direct):
        raise QuothError(phrases.MODE_NEEDS_SERVER)
    channels = [subject for subject in invocation.subjects if subject.kind == "channel"]
    if not channels and where not in ("", "here"):
        raise QuothError(phrases.NO_SUBJECT)
    # A command cannot be used in a forum itself, only in one of its posts.
    here = place.channels[-1] if mode in _THREADED_MODES else place.conversation
    return [Rule("mode", key, mode, "") for key in [channel.key for channel in channels] or [here]]


def _subjects(invocation: Invocation, rest: str) -> Sequence[Subject]:
    if invocation.subjects:
        return invocation.subjects
    if rest.lower() == "here":
        return [Subject("channel", invocation.place.conversation, "")]
    if invocation.target and not rest:
        return [Subject("user", invocation.target.author.id, invocation.target.author.name)]
    raise QuothError(phrases.NO_SUBJECT)


def _listed(policy: Policy, invocation: Invocation, rest: str) -> list[Rule]:
    listed = [rule for rule in policy.rules if rule.value in ("allow", "block")]
    if rest.lower() == "all":
        return listed
    # By its id too, since one who has left can no longer be mentioned.
    if by_id := [rule for rule in listed if _id(rule) == rest]:
        return by_id
    keys = {subject.key for subject in _subjects(invocation, rest)}
    return [rule for rule in listed if rule.subject in keys]


def _summary(policy: Policy, invocation: Invocation) -> tuple[Span, ...]:
    def names(value: str) -> str:
        listed = (rule for rule in policy.rules if rule.value == value)
        return ", ".join(f"{rule.words or rule.kind} ({_id(rule)})" for rule in listed)

    mode = policy.mode(invocation.place)
    return phrases.settings(mode, policy.persona, allowed=names("allow"), blocked=names("block"))


def _id(rule: Rule) -> str:
    return rule.subject.rpartition(":")[2]
