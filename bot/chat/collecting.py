"""The commands for a community's own quotes."""

import asyncio

import regex

from bot.chat import phrases
from bot.chat.call import Call, Services
from bot.chat.outlet import Span, Upload
from bot.chat.standing import may_store_words_of
from engine.errors import QuothError
from engine.quotes.export import as_csv
from engine.quotes.quote import Quote
from engine.quotes.store import Contribution

# A dash also occurs within quotes, so it starts a credit only after a closing mark, or before what looks like a name.
_TYPED = (
    regex.compile(r"""["“](?P<text>[^"“”]+)["”](?:\s*(?:--?|[–—])\s*(?P<author>.+))?""", regex.DOTALL),
    regex.compile(
        r"(?P<text>.+\S)\s+(?:--|[–—]) ?(?P<author>(?!\p{Ll})\S+(?: \S+){0,5})(?<![!?]|\p{Ll}{3}\.)", regex.S
    ),
)


async def add_quote(services: Services, call: Call) -> None:
    invocation = call.invocation
    place, target, adder = invocation.place, invocation.target, invocation.author.id
    if invocation.argument.strip():
        quote, contribution = _typed(invocation.argument), Contribution(adder)
    elif target is None:
        raise QuothError(phrases.ADD_NEEDS_TEXT)
    elif place.restricted:
        raise QuothError(phrases.SAVE_RESTRICTED)
    elif not await may_store_words_of(services, place, target.author.id):
        raise QuothError(phrases.AUTHOR_NOT_STORED)
    else:
        quote, contribution = Quote("", target.text, target.author.name), Contribution(adder, target.author.id)
    # What the operator types is no platform's data, and `quoth quote` must read it without the key.
    added = await services.engine.quote_store.add(
        place.space, [quote], contribution=None if place.platform == "terminal" else contribution
    )
    if not added.quotes:
        raise QuothError(phrases.QUOTE_DUPLICATE)
    await call.show((Span(phrases.QUOTE_ADDED.format(id=added.quotes[0].id)), *phrases.quotation(quote)))


async def find_quotes(services: Services, call: Call) -> None:
    store, space = services.engine.quote_store, call.invocation.place.space
    words = call.invocation.argument.strip()
    found = await (store.find(space, words) if words else store.all(space))
    if not found:
        raise QuothError(phrases.NO_QUOTE_MATCHES if words else phrases.NO_OWN_QUOTES)
    await call.show(phrases.found_quotes(found[::-1]))


async def remove_quote(services: Services, call: Call) -> None:
    store, invocation = services.engine.quote_store, call.invocation
    quote_id = "q" + invocation.argument.strip().lower().removeprefix("q")
    if not await store.get([quote_id], [invocation.place.space]):
        raise QuothError(phrases.NO_SUCH_QUOTE)
    person = None if await invocation.author.is_moderator() else invocation.author.id
    if not await store.remove(invocation.place.space, quote_id, person=person):
        raise QuothError(phrases.QUOTE_NOT_YOURS)
    await services.history.erase_quotes([quote_id])
    await call.say(phrases.QUOTE_REMOVED)


async def export_quotes(services: Services, call: Call) -> None:
    place = call.invocation.place
    quotes = await services.engine.quote_store.all(place.space)
    if not quotes:
        raise QuothError(phrases.NO_OWN_QUOTES)
    upload = Upload("quotes.csv", await asyncio.to_thread(as_csv, quotes))
    await call.send_file(upload, phrases.EXPORTED, too_large=phrases.EXPORT_TOO_LARGE)


def _typed(argument: str) -> Quote:
    words, _, meaning = (part.strip() for part in argument.partition(" | "))
    match = next(filter(None, (pattern.fullmatch(words) for pattern in _TYPED)), None)
    text, author = (match["text"].strip(), match["author"]) if match else (words, None)
    return Quote("", text, author, meaning=meaning or None)
