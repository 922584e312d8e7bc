"""/quote: suggestions, and the buttons under them."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from secrets import token_hex

from bot.chat import phrases
from bot.chat.call import Call, Services, scope_of
from bot.chat.delivery import Delivery
from bot.chat.events import Place, Press
from bot.chat.history import Entry, as_turns
from bot.chat.markup import parse
from bot.chat.offers import Offer
from bot.chat.outlet import Button, Outlet, Post, Undeliverable
from bot.chat.splitting import text_of
from bot.chat.standing import may_store_words_of
from engine.dialogue import MAX_MESSAGE_CHARACTERS, Turn
from engine.errors import QuothError
from engine.quotes.quote import Quote

_SUGGESTIONS = 3
_RECENT_TURNS = 12
_MORE, _CARD = "more", "card"


async def suggest(services: Services, call: Call) -> None:
    invocation = call.invocation
    topic = invocation.argument.strip()
    if topic.lower().startswith("about "):
        topic = topic.split(maxsplit=1)[1]
    offer = Offer(
        id=token_hex(8),
        conversation=invocation.place.conversation,
        person=invocation.author.id,
        mark=call.mark,
        topic=topic,
    )
    if (target := invocation.target) and not topic:
        if not target.text.strip():
            raise QuothError(phrases.QUOTE_NEEDS_TEXT)
        topic = target.text[:MAX_MESSAGE_CHARACTERS]
        offer = replace(offer, topic=topic, target=target.id, target_author=target.author.id)
    async with call.outlet.typing():
        offer, post = await _next_page(services, invocation.place, offer)
    author = offer.target_author
    if call.stored and (not author or await may_store_words_of(services, invocation.place, author)):
        await services.offers.add(offer)
    else:
        post = replace(post, buttons=())  # Buttons need the topic stored.
    await Delivery(call.outlet).show(post)


async def choose(services: Services, press: Press, outlet: Outlet) -> None:
    offer_id, _, choice = press.data.partition(":")
    offer = await services.offers.find(press.place.conversation, offer_id) if offer_id.isascii() else None
    if offer and offer.person != press.author.id:
        raise QuothError(phrases.NOT_YOURS)
    if offer is None or offer.closed:
        raise QuothError(phrases.OFFER_EXPIRED)
    if choice == _MORE:
        offer, post = await _next_page(services, press.place, offer)
        await services.offers.update(offer)
    else:
        post = Post(parse(await _send(services, press, offer, choice, outlet)), private=True)
    await Delivery(outlet, replacing=[press.message_id]).show(post)


async def _send(services: Services, press: Press, offer: Offer, choice: str, outlet: Outlet) -> str:
    """Returns what to tell the sender."""
    quote_id = {str(index): shown for index, shown in enumerate(offer.shown)}.get(choice.removeprefix(_CARD))
    if quote_id is None:
        raise QuothError(phrases.OFFER_EXPIRED)
    quote = await services.engine.quote(quote_id, scope_of(press.place))
    if quote is None:
        raise QuothError(phrases.QUOTE_GONE)
    spans = phrases.quotation(quote)
    wants_card = choice.startswith(_CARD)
    card = await asyncio.to_thread(_card, quote) if wants_card else None
    delivery = Delivery(outlet)
    try:
        await delivery.show(Post(spans, image=card))
    except Undeliverable as error:
        raise QuothError(phrases.QUOTE_REFUSED) from error
    await services.offers.update(replace(offer, closed=True))
    await services.history.record_quote(press.place, offer.person, quote.id, text_of(spans), delivery.message_ids)
    return phrases.SENT_WITHOUT_CARD if wants_card and card is None else phrases.QUOTE_SENT


def _card(quote: Quote) -> bytes | None:
    from bot.chat.card import draw_card

    return draw_card(quote)


async def _next_page(services: Services, place: Place, offer: Offer) -> tuple[Offer, Post]:
    """Raises `QuothError`, with a kind sentence, when there is nothing to offer."""
    if offer.topic:
        turns = [Turn("user", offer.topic)]
    else:
        turns = _moment(await services.history.recent(offer.conversation, offer.mark), offer.mark)
    if not turns:
        raise QuothError(phrases.QUOTE_NEEDS_TOPIC)
    used = await services.offers.used(offer.conversation)
    found = await services.engine.quotes(turns, scope_of(place), count=_SUGGESTIONS, exclude=used)
    if found.distress:
        raise QuothError(phrases.DISTRESS)
    if not (found.fits and found.ranked):
        raise QuothError(phrases.NO_MORE_QUOTES if offer.shown else phrases.NO_QUOTE_FITS)
    quotes = [suggestion.quote for suggestion in found.ranked]
    post = Post(
        phrases.suggestions(quotes), _buttons(offer, len(quotes), cards=place.platform != "terminal"), private=True
    )
    return replace(offer, shown=(*offer.shown, *(quote.id for quote in quotes))), post


def _moment(entries: Sequence[Entry], mark: int) -> list[Turn]:
    """What people said, with the bot's cited answers between; its small talk and apologies describe no situation."""
    kept = [entry for entry in entries if entry.speaker == "user" or (entry.citations and entry.id <= mark)]
    while kept and kept[-1].speaker == "bot":
        kept.pop()
    return as_turns(kept[-_RECENT_TURNS:])


def _buttons(offer: Offer, count: int, *, cards: bool) -> tuple[Button, ...]:
    """A button names a position in the offer, so that a forged one can reach no other quote."""

    def numbered(label: str, kind: str, row: int) -> list[Button]:
        first = len(offer.shown)
        return [Button(label.format(number=at + 1), f"{offer.id}:{kind}{first + at}", row) for at in range(count)]

    more = Button(phrases.MORE_BUTTON, f"{offer.id}:{_MORE}", row=1)
    return (*numbered(phrases.SEND_BUTTON, "", 0), *(numbered(phrases.CARD_BUTTON, _CARD, 1) if cards else ()), more)
