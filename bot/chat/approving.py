"""/approve and /approved."""

import regex

from bot.chat import phrases
from bot.chat.call import Call, Services, taught_scope
from bot.chat.events import Invocation
from bot.chat.standing import may_store_words_of
from engine.dialogue import Citation
from engine.errors import QuothError
from engine.knowledge.terms import terms

MAX_QUESTION_CHARACTERS = 300
MAX_ANSWER_CHARACTERS = 2_000

_BAR = regex.compile(r"`[^`]*`(*SKIP)(*FAIL)|\|")
_ANSWER_WITHOUT_BAR = regex.compile(r"\?\s+[^?]+$")


async def approve(services: Services, call: Call) -> None:
    invocation, place = call.invocation, call.invocation.place
    question, *typed = (part.strip() for part in _BAR.split(invocation.argument, maxsplit=1))
    citations: tuple[Citation, ...] = ()
    if typed:
        reply = typed[0]
    elif _ANSWER_WITHOUT_BAR.search(question):
        raise QuothError(phrases.APPROVE_USAGE)
    else:
        asked, reply, citations = await _pointed_at(services, invocation)
        question = question or asked
    if not reply.strip():
        raise QuothError(phrases.APPROVE_USAGE)
    if not terms(question):
        raise QuothError(phrases.APPROVE_NEEDS_QUESTION)
    if len(question) > MAX_QUESTION_CHARACTERS or len(reply) > MAX_ANSWER_CHARACTERS:
        limits = {"question": MAX_QUESTION_CHARACTERS, "answer": MAX_ANSWER_CHARACTERS}
        raise QuothError(phrases.APPROVAL_TOO_LONG.format(**limits))
    approval = await services.approvals.add(taught_scope(place), place.audience, question, reply, citations)
    await call.show(phrases.approved(approval))


async def manage_approvals(services: Services, call: Call) -> None:
    store, scope = services.approvals, taught_scope(call.invocation.place)
    found = [each for each in reversed(await store.readable(scope)) if each.shelf.space == scope.space]
    verb, rest = call.verb_and_rest
    if verb == "remove":
        if (chosen := next((each for each in found if str(each.id) == rest), None)) is None:
            raise QuothError(phrases.NO_SUCH_APPROVAL)
        await store.remove(chosen)
        await call.say(phrases.APPROVAL_REMOVED)
        return
    words = call.invocation.argument.casefold().split()
    found = [each for each in found if all(word in f"{each.question} {each.reply}".casefold() for word in words)]
    if not found:
        raise QuothError(phrases.NO_APPROVAL_MATCHES if words else f"{phrases.NO_APPROVALS} {phrases.APPROVE_USAGE}")
    paused = [each for each in found if await store.passages(each, scope) is None]
    await call.show(phrases.approvals(found, paused))


async def _pointed_at(services: Services, invocation: Invocation) -> tuple[str, str, tuple[Citation, ...]]:
    """The question, if it is known, the answer and its citations."""
    history, conversation, target = services.history, invocation.place.conversation, invocation.target
    citations: tuple[Citation, ...] = ()
    entry = await history.cited(conversation, target.id if target else None, steps=False)
    if entry and (target or not await history.has_abstained_since(conversation, entry)):
        reply, citations = entry.text, entry.citations
    elif target is None or target.author.is_bot:
        raise QuothError(f"{phrases.NOTHING_TO_APPROVE} {phrases.APPROVE_USAGE}")
    elif not await may_store_words_of(services, invocation.place, target.author.id):
        raise QuothError(phrases.AUTHOR_NOT_STORED)
    else:
        entry, reply = await history.said(conversation, target.id), target.text
    return await history.question_before(conversation, entry) if entry else "", reply, citations
