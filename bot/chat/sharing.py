"""The main document: a file or a link that someone shares with the bot becomes that conversation's topic."""

from dataclasses import replace

from bot.chat import phrases
from bot.chat.call import Question, Services
from bot.chat.delivery import Delivery, tell
from bot.chat.events import Attachment, Message
from bot.chat.links import links_in, without_links
from bot.chat.outlet import Outlet, Post
from bot.chat.shares import shared_shelf
from engine.dialogue import MAX_MESSAGE_CHARACTERS
from engine.errors import QuothError
from engine.knowledge.documents import Shelf
from engine.knowledge.limits import MEGABYTE
from engine.knowledge.sources import Outcome

MAX_SHARED_DOCUMENTS = 10
MAX_SHARED_BYTES = 20 * MEGABYTE

_BYTES_A_CHARACTER = 4


async def with_paste(message: Message) -> Message:
    """A paste is part of the text. One that is too long for a message is a document."""
    if (paste := message.paste) is None:
        return message
    if (paste.size or 0) <= _BYTES_A_CHARACTER * MAX_MESSAGE_CHARACTERS:
        text = f"{message.text}\n{(await paste.read()).decode('utf-8-sig', errors='replace')}".strip()
        if len(text) <= MAX_MESSAGE_CHARACTERS:
            return replace(message, text=text)
    return replace(message, paste=None, attachments=(*message.attachments, paste))


def documents_in(message: Message) -> list[Attachment | str]:
    links = [] if message.paste else links_in(message.text)  # Those in a pasted log are not meant for reading.
    return [*message.attachments, *links]


async def take_documents(services: Services, message: Message, question: Question, outlet: Outlet) -> bool:
    """Returns whether the message also holds words to answer."""
    if question.stored:
        await _learn_all(services, question, documents_in(message), outlet)
    else:
        await tell(outlet, phrases.SHARE_OPTED_OUT, private=False)
    return any(map(str.isalnum, without_links(message.text)))


async def _learn_all(services: Services, question: Question, offered: list[Attachment | str], outlet: Outlet) -> None:
    shelf = shared_shelf(question.place)
    titles, failures = [], []
    async with outlet.typing(), services.shares.filling(shelf):
        for item in offered[: MAX_SHARED_DOCUMENTS + 1]:
            outcomes = await _learn(services, item, shelf)
            failures += [outcome for outcome in outcomes if outcome.state == "failed"]
            for name in {outcome.name for outcome in outcomes if outcome.state != "failed"}:
                if title := await services.shares.tie(shelf, name, question.mark):
                    titles.append(phrases.clip(title))
    if titles:
        await services.history.entitle(question.mark, titles)
    await Delivery(outlet).show(Post(phrases.shared(titles, failures)))


async def _learn(services: Services, item: Attachment | str, shelf: Shelf) -> list[Outcome]:
    library, name = services.engine.library, item if isinstance(item, str) else item.name
    held = {source.name for source in await library.sources(shelf.space) if source.origin.shelf == shelf}
    if len(held - {name}) >= MAX_SHARED_DOCUMENTS:
        return [Outcome(name, "failed", phrases.TOO_MANY_SHARES.format(limit=MAX_SHARED_DOCUMENTS))]
    if isinstance(item, str):
        return await library.learn_link(item, shelf)
    if (item.size or 0) > MAX_SHARED_BYTES:
        return [Outcome(name, "failed", phrases.SHARE_TOO_LARGE.format(limit=MAX_SHARED_BYTES // MEGABYTE))]
    try:
        return await library.learn_upload(name, await item.read(), shelf)
    except QuothError as error:
        return [Outcome(name, "failed", str(error))]
