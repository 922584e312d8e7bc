"""A question becomes a streamed, cited and stored reply."""

from dataclasses import replace

from bot.chat import phrases
from bot.chat.call import Services, scope_of
from bot.chat.delivery import Delivery
from bot.chat.events import Message, Place
from bot.chat.history import as_turns
from bot.chat.markup import parse
from bot.chat.outlet import Outlet, Post
from bot.chat.splitting import text_of
from engine.dialogue import MAX_MESSAGE_CHARACTERS, Turn


def objection(text: str) -> str | None:
    """Why this text cannot be a turn."""
    if len(text) > MAX_MESSAGE_CHARACTERS:
        return phrases.TOO_LONG
    return None if text.strip() else phrases.EMPTY_MESSAGE


async def answer(
    services: Services,
    place: Place,
    question: int,
    outlet: Outlet,
    *,
    target: Message | None = None,
    repeat: bool = False,
) -> bool:
    """Returns False, having said nothing, when the question has been erased."""
    context = await services.history.context(place.conversation, question)
    if not context:
        return False
    *earlier, asked = as_turns(context)
    if target and asked.reply_to is None and not objection(target.text):
        # The bot never saw the target, as under Telegram's privacy mode. It is read now, and not stored.
        asked = replace(asked, reply_to=len(earlier))
        earlier.append(Turn("user", target.text, target.author.name, target.time))
    delivery = Delivery(outlet, heading=phrases.question(asked.text) if repeat else ())
    reply = await delivery.stream(services.engine.reply([*earlier, asked], scope_of(place)))
    if text_of(parse(reply.text)).strip():
        await delivery.show(Post(phrases.answer(reply.text, reply.citations)))
        await services.history.record_reply(question, reply, delivery.message_ids)
    else:
        await delivery.show(Post(parse(phrases.NO_REPLY)))
    return True
