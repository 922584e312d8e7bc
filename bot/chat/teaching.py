"""/learn and /documents."""

import hashlib
import json
from collections.abc import Sequence

import regex

from bot.chat import phrases
from bot.chat.call import Call, Services, scope_of
from bot.chat.events import Attachment, Message, Place
from bot.chat.links import links_in
from bot.chat.standing import may_store_words_of
from engine.errors import QuothError
from engine.knowledge.documents import Shelf
from engine.knowledge.limits import MAX_FILE_BYTES
from engine.knowledge.sources import Outcome, Source

_TITLE_CHARACTERS = 60


async def learn(services: Services, call: Call) -> None:
    place = call.invocation.place
    async with call.outlet.typing():
        outcomes = await _learn(services, call, Shelf(place.space, place.audience))
    await call.show(phrases.learned(outcomes, restricted=place.restricted))


async def manage_documents(services: Services, call: Call) -> None:
    place = call.invocation.place
    found = [source for source in await services.engine.library.sources(place.space) if _is_theirs(source, place)]
    verb, rest = call.verb_and_rest
    if verb == "remove":
        chosen = next((source for source in found if str(source.id) == rest), None)
        if chosen is None:
            raise QuothError(phrases.NO_SUCH_DOCUMENT)
        await services.engine.library.remove(chosen)
        await call.show(phrases.learned([Outcome(chosen.name, "removed")], restricted=False))
        return
    words = call.invocation.argument.casefold().split()
    found = [source for source in found if all(word in source.name.casefold() for word in words)]
    if not found:
        raise QuothError(phrases.NO_DOCUMENT_MATCHES if words else phrases.NO_DOCUMENTS)
    await call.show(phrases.documents(found[::-1]))


def _is_theirs(source: Source, place: Place) -> bool:
    """What the operator added, even to this space, is the operator's."""
    from_chat = source.origin.kind in ("upload", "link") or place.platform == "terminal"
    return from_chat and source.origin.shelf.audience in {"", *scope_of(place).audiences}


async def _learn(services: Services, call: Call, shelf: Shelf) -> list[Outcome]:
    invocation, library = call.invocation, services.engine.library
    target, (verb, _) = invocation.target, call.verb_and_rest
    if invocation.attachment:
        return await _learn_file(services, invocation.attachment, shelf)
    if links := links_in(invocation.argument):
        if len(links) > 1:
            raise QuothError(phrases.ONE_LINK)
        return await library.learn_link(links[0], shelf)
    if verb in ("pins", "thread"):
        return await _learn_transcript(services, call, shelf, pins=verb == "pins")
    if target is None:
        raise QuothError(phrases.NO_ATTACHMENT)
    if not await may_store_words_of(services, invocation.place, target.author.id):
        raise QuothError(phrases.AUTHOR_NOT_STORED)
    if files := [*target.attachments, *filter(None, [target.paste])]:
        return [outcome for file in files for outcome in await _learn_file(services, file, shelf)]
    title, key = _opening(target), f"{invocation.place.conversation} {target.id}"
    return await _learn_rows(services, title, key, [_row(title, [target])], shelf)


async def _learn_file(services: Services, attachment: Attachment, shelf: Shelf) -> list[Outcome]:
    if (attachment.size or 0) > MAX_FILE_BYTES:
        raise QuothError(phrases.FILE_TOO_LARGE)
    return await services.engine.library.learn_upload(attachment.name, await attachment.read(), shelf)


async def _learn_transcript(services: Services, call: Call, shelf: Shelf, *, pins: bool) -> list[Outcome]:
    """Each pin is a document, and so is a whole thread. Nobody's name is kept."""
    invocation = call.invocation
    read = invocation.read_pins if pins else invocation.read_thread
    if read is None:
        raise QuothError(phrases.NO_PINS_HERE if pins else phrases.NO_THREAD_HERE)
    transcript = await read()
    authors = {*transcript.titled_by, *(each.author.id for each in transcript.messages)}
    storable = {author for author in authors if await may_store_words_of(services, invocation.place, author)}
    said = [each for each in transcript.messages if each.text and each.author.id in storable]
    if not said:
        raise QuothError(phrases.NO_MESSAGES_TO_LEARN)
    name = transcript.title if storable.issuperset(transcript.titled_by) else ""
    title = phrases.PINS_TITLE.format(channel=name or phrases.UNNAMED_THREAD) if pins else name or _opening(said[0])
    rows = [_row(_opening(each), [each]) for each in said] if pins else [_row(title, said)]
    key = f"{invocation.place.conversation} {'pins' if pins else 'thread'}"
    return await _learn_rows(services, title, key, rows, shelf)


async def _learn_rows(services: Services, title: str, key: str, rows: Sequence[str], shelf: Shelf) -> list[Outcome]:
    """It replaces the copy with the same `key`, whose title an edit or a renaming may have made different."""
    library, ending = services.engine.library, f" ({hashlib.blake2b(key.encode(), digest_size=5).hexdigest()}).jsonl"
    name = regex.sub(r"[/\\:]", " ", title) + ending  # It must not read as a path.
    outcomes = await library.learn_upload(name, "\n".join(rows).encode(), shelf)
    if any(outcome.state == "failed" for outcome in outcomes):
        return outcomes
    for source in await library.sources(shelf.space):
        origin = source.origin
        if (origin.shelf, origin.kind) == (shelf, "upload") and source.name.endswith(ending) and source.name != name:
            await library.remove(source)
    return outcomes


def _row(title: str, messages: Sequence[Message]) -> str:
    first, text = messages[0], "\n\n".join(message.text for message in messages)
    return json.dumps({"id": f"message-{first.id}", "title": title, "text": text, "link": first.link})


def _opening(message: Message) -> str:
    if not message.text.strip():
        raise QuothError(phrases.QUOTE_NEEDS_TEXT)
    return phrases.clip(message.text.strip().splitlines()[0], _TITLE_CHARACTERS)
