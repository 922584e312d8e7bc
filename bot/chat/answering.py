"""A question becomes a streamed, cited and stored reply."""

from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import replace

import regex

from bot.chat import phrases
from bot.chat.call import Question, Services, scope_of
from bot.chat.delivery import Delivery
from bot.chat.events import Message
from bot.chat.guiding import attended_tour, carry_on, steer
from bot.chat.history import as_turns
from bot.chat.markup import parse
from bot.chat.outlet import Outlet, Post
from bot.chat.persisting import persist
from bot.chat.rating import VOTE_BUTTONS
from bot.chat.sharing import documents_in, take_documents
from bot.chat.splitting import text_of
from engine.dialogue import MAX_MESSAGE_CHARACTERS, Reply, Scope, Turn

JOINING_CONFIDENCE = 0.9

_QUESTION = regex.compile(
    r"[?？؟](?!\w+=)|^\W*(?:who|what|when|where|why|how|which|does|is there|can i|any(?:one|body) know)\b",
    regex.IGNORECASE,
)


def looks_like_a_question(message: Message) -> bool:
    return not message.author.is_bot and bool(_QUESTION.search(message.text))


def objection(text: str) -> str | None:
    """Why this text cannot be a turn."""
    if len(text) > MAX_MESSAGE_CHARACTERS:
        return phrases.TOO_LONG
    return None if text.strip() else phrases.EMPTY_MESSAGE


def question_of(message: Message, mark: int, *, stored: bool) -> Question:
    return Question(place=message.place, mark=mark, unstored=None if stored else message)


async def respond(
    services: Services,
    message: Message,
    mark: int,
    outlet: Outlet,
    *,
    stored: bool,
    target: Message | None = None,
    repeat: bool = False,
) -> bool:
    """Reads a message's documents and answers it, as it now stands. False, having said nothing, when it is gone."""
    if (current := services.revisions.current(message)) is None:
        return False
    question = question_of(current, mark, stored=stored)
    if current.addressed and documents_in(current):
        if not await _turns(services, question):
            return False
        if not await take_documents(services, current, question, outlet):
            return True
        if stored and target is None:
            await services.inbox.begin_answer(mark)
    return await answer(services, question, outlet, target=target, repeat=repeat)


async def answer(
    services: Services,
    question: Question,
    outlet: Outlet,
    *,
    target: Message | None = None,
    repeat: bool = False,
    begun: Sequence[str] = (),
) -> bool:
    """Returns False, having said nothing, when the question has been erased. `begun` are messages to write over."""
    turns = await _turns(services, question)
    if not turns:
        return False
    *earlier, asked = turns
    tour = await attended_tour(services, question)
    if tour and not _QUESTION.search(asked.text) and await steer(services, question, tour, asked.text, outlet):
        return True
    if target and asked.reply_to is None and not objection(target.text):
        # The bot never saw the target, as under Telegram's privacy mode. It is read now, and not stored.
        asked = replace(asked, reply_to=len(earlier))
        earlier.append(Turn("user", target.text, target.author.name, target.time))
    delivery = Delivery(outlet, replacing=begun, heading=phrases.question(asked.text) if repeat else ())
    reply = await delivery.stream(services.engine.reply([*earlier, asked], await _scope(services, question)))
    if text_of(parse(reply.text)).strip():
        await _conclude(services, question, reply, delivery)
    else:
        await delivery.show(Post(parse(phrases.NO_REPLY)))
    if tour:
        await carry_on(services, question, outlet)
    return True


async def join_in(services: Services, question: Question, outlet: Outlet) -> None:
    """Nobody asked the bot, so it shows nothing, not even typing, until it has a cited or an approved answer."""
    turns, scope = await _turns(services, question), await _scope(services, question)
    if not turns:
        return
    if approved := await services.engine.approved(turns, scope):
        await _conclude(services, question, approved, Delivery(outlet))
        return
    if (await services.engine.search(turns, scope, count=1)).confidence < JOINING_CONFIDENCE:
        return
    async with aclosing(services.engine.reply(turns, scope)) as events:
        replies = [event async for event in events if isinstance(event, Reply)]
    if replies and replies[-1].status == "grounded":
        await _conclude(services, question, replies[-1], Delivery(outlet))


async def _turns(services: Services, question: Question) -> list[Turn]:
    if (message := question.unstored) is None:
        return as_turns(await services.history.context(question.place.conversation, question.mark))
    earlier = as_turns(await services.history.recent(question.place.conversation, question.mark))
    return [*earlier, Turn("user", message.words, message.author.name, message.time)]


async def _scope(services: Services, question: Question) -> Scope:
    place = question.place
    return scope_of(place, (await services.rules.of(place.space)).persona)


async def _conclude(services: Services, question: Question, reply: Reply, delivery: Delivery) -> None:
    place = question.place
    rated = question.stored and reply.status == "grounded" and place.platform != "terminal"
    await delivery.show(Post(phrases.answer(reply), VOTE_BUTTONS if rated else ()))
    if question.stored:
        await persist(lambda: services.history.record_reply(place, question.mark, reply, delivery.message_ids))
