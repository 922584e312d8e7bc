"""How the bot treats one person in one place."""

from dataclasses import dataclass, replace

from bot.chat import phrases
from bot.chat.call import Services
from bot.chat.events import Person, Place


@dataclass(frozen=True, kw_only=True)
class Standing:
    allowed: bool
    """Whether the bot serves the space."""
    mode: str = "off"
    refusal: str | None
    """Why it neither listens nor answers."""
    stored: bool = False
    """Whether their words may be stored."""


async def is_listening(services: Services, place: Place) -> bool:
    """What can be told of a place without a person."""
    served = place.platform == "terminal" or await services.access.serves(place.space)
    return served and (await services.rules.of(place.space)).mode(place) != "off"


async def may_store_words_of(services: Services, place: Place, author: str) -> bool:
    """For a message that someone else points at, which on Discord comes without its author's roles."""
    blocked = (await services.rules.of(place.space)).blocks_by_name(author)
    return not (blocked or await services.privacy.has_opted_out(author))


async def standing_of(services: Services, place: Place, person: Person, *, seen: float | None = None) -> Standing:
    """`seen` is when they wrote there, which shows that the bot had not left the space."""
    record = await services.records.of(place, person)
    opted_out, policy = record.opted_out, record.policy
    if seen is not None and record.left is not None and record.left <= seen:
        await services.departures.cancel(place.space, seen=seen)
    # The title of someone's direct messages is their name.
    noted = replace(place, title="") if opted_out and place.direct else place
    if not await services.access.allows(noted, person, record.space):
        return Standing(allowed=False, refusal=phrases.NOT_ADMITTED)
    mode = policy.mode(place)
    refusal = phrases.SWITCHED_OFF if mode == "off" else None if await policy.admits(person) else phrases.BLOCKED
    return Standing(allowed=True, mode=mode, refusal=refusal, stored=not (opted_out or refusal))
