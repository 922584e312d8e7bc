"""What a command has to work with."""

from dataclasses import dataclass

from bot.chat.access import Access
from bot.chat.delivery import Delivery, tell
from bot.chat.events import Invocation, Place
from bot.chat.history import History
from bot.chat.offers import Offers
from bot.chat.outlet import Outlet, Post, Span
from engine.dialogue import Scope
from engine.facade import Engine


@dataclass(frozen=True)
class Services:
    engine: Engine
    history: History
    access: Access
    offers: Offers


@dataclass(frozen=True, kw_only=True)
class Call:
    invocation: Invocation
    outlet: Outlet
    private: bool
    allowed: bool
    """Whether the bot serves this place."""
    mark: int
    """The newest turn when the command arrived: for a question, its own."""

    async def say(self, sentence: str) -> None:
        await tell(self.outlet, sentence, private=self.private)

    async def show(self, spans: tuple[Span, ...]) -> None:
        await Delivery(self.outlet).show(Post(spans, private=self.private))


def scope_of(place: Place) -> Scope:
    return Scope(place.space, frozenset(filter(None, [place.conversation, place.parent])))
