"""What a command or a question has to work with."""

from dataclasses import dataclass

from bot.chat import phrases
from bot.chat.access import Access
from bot.chat.delivery import Delivery, tell
from bot.chat.departures import Departures
from bot.chat.events import Invocation, Message, Place
from bot.chat.feedback import Feedback
from bot.chat.guides import Guides
from bot.chat.history import History
from bot.chat.inbox import Inbox
from bot.chat.limits import Limits
from bot.chat.markup import parse
from bot.chat.offers import Offers
from bot.chat.outlet import MAX_UPLOAD_BYTES, Outlet, Post, Span, Undeliverable, Upload
from bot.chat.privacy import Privacy
from bot.chat.records import Records
from bot.chat.revisions import Revisions
from bot.chat.rules import Rules
from bot.chat.shares import Shares, shared_shelf
from engine.approvals.store import Approvals
from engine.dialogue import Scope
from engine.errors import QuothError
from engine.facade import Engine
from engine.settings import Settings


@dataclass(frozen=True, kw_only=True)
class Services:
    settings: Settings
    engine: Engine
    history: History
    access: Access
    offers: Offers
    rules: Rules
    records: Records
    shares: Shares
    feedback: Feedback
    privacy: Privacy
    departures: Departures
    inbox: Inbox
    limits: Limits
    revisions: Revisions
    approvals: Approvals
    guides: Guides


@dataclass(frozen=True, kw_only=True)
class Question:
    place: Place
    mark: int
    """Its own turn, or if it is not stored, the newest turn when it arrived."""
    unstored: Message | None = None
    """The message itself, when its author's words may not be stored."""

    @property
    def stored(self) -> bool:
        return self.unstored is None


@dataclass(frozen=True, kw_only=True)
class Call:
    invocation: Invocation
    outlet: Outlet
    private: bool
    allowed: bool
    """Whether the bot serves this place."""
    mark: int
    """The newest turn when the command arrived: for a question, its own."""
    stored: bool
    """Whether the caller's words may be stored."""

    @property
    def verb_and_rest(self) -> tuple[str, str]:
        verb, rest, *_ = (*self.invocation.argument.strip().split(maxsplit=1), "", "")
        return verb.lower(), rest

    async def say(self, sentence: str) -> None:
        await tell(self.outlet, sentence, private=self.private)

    async def show(self, spans: tuple[Span, ...]) -> None:
        await Delivery(self.outlet).show(Post(tuple(span for span in spans if span.text), private=self.private))

    async def send_file(self, upload: Upload, caption: str, *, too_large: str) -> None:
        """The terminal is shown its text."""
        if self.invocation.place.platform == "terminal":
            await self.show((Span(upload.data.decode("utf-8-sig").rstrip()),))
            return
        if len(upload.data) > MAX_UPLOAD_BYTES:
            raise QuothError(too_large)
        try:
            await Delivery(self.outlet).show(Post(parse(caption), file=upload, private=self.private))
        except Undeliverable as error:
            raise QuothError(phrases.EXPORT_REFUSED) from error


def scope_of(place: Place, persona: str | None = None) -> Scope:
    return Scope(place.space, frozenset([*place.channels, shared_shelf(place).audience]), persona)


def taught_scope(place: Place) -> Scope:
    """Without the documents that members shared, which nothing may outlast or pass off as the moderators'."""
    return Scope(place.space, frozenset(place.channels))
