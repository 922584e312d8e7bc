"""The engine in this process. Opening it is cheap: torch and the models load when something first needs them."""

from collections.abc import AsyncGenerator, AsyncIterator, Callable, Collection, Sequence
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Generic, TypeVar

from engine import phrases
from engine.approvals.store import Approvals
from engine.database import Database
from engine.dialogue import MAX_MESSAGE_CHARACTERS, Findings, Goal, GuideStep, Reply, ReplyEvent, Scope, Turn
from engine.errors import QuothError
from engine.knowledge.documents import Encoding, Wording
from engine.knowledge.library import Library
from engine.quotes.quote import Quote, Suggestions
from engine.quotes.store import QuoteStore
from engine.settings import DEFAULT_ENCODER, Settings
from engine.shipped import fingerprint
from engine.worker import Worker

if TYPE_CHECKING:
    from engine.approving import ApprovedReplier
    from engine.guiding import Guider
    from engine.models import Models
    from engine.quoting import Quoter
    from engine.replying import Replier

Item = TypeVar("Item")
Encoded = TypeVar("Encoded")

PASSAGE_FORMAT = 1
"""Raise this with any change to terms, keys or sketches: stored passages are then encoded again."""
MAX_WAITING_REPLIES = 64

_ENCODED_AT_ONCE = 24


@dataclass(frozen=True)
class _Parts:
    models: "Models"
    replier: "Replier"
    quoter: "Quoter"
    approved: "ApprovedReplier"
    guider: "Guider"


@dataclass(frozen=True)
class _Encoder(Generic[Item, Encoded]):
    """Encodes a few items of like size at a time, so that a large `learn` holds up no reply."""

    named: Callable[[], str]
    worker: Worker
    size: Callable[[Item], int]
    compute: Callable[[Sequence[Item]], list[Encoded]]

    @cached_property
    def name(self) -> str:
        return self.named()

    async def encode(self, items: Sequence[Item], /) -> list[Encoded]:
        order = sorted(range(len(items)), key=lambda place: self.size(items[place]))
        encoded: dict[int, Encoded] = {}
        for start in range(0, len(order), _ENCODED_AT_ONCE):
            places = order[start : start + _ENCODED_AT_ONCE]
            encoded.update(zip(places, await self.worker(self.compute, [items[at] for at in places]), strict=True))
        return [encoded[place] for place in range(len(items))]


class LocalEngine:
    def __init__(self, settings: Settings, database: Database, worker: Worker) -> None:
        self._settings = settings
        self._worker = worker
        self._replying = 0
        self._approvals = Approvals(database)
        self.quote_encoder = _Encoder[Quote, bytes](
            lambda: fingerprint("cagar", settings.weights),
            worker,
            lambda quote: len(quote.text),
            lambda quotes: self._parts.models.recommender.encode(quotes),
        )
        self.passage_encoder = _Encoder[Wording, Encoding](
            lambda: _passage_encoder_name(settings),
            worker,
            lambda wording: len(wording.text),
            lambda wordings: self._parts.models.encode_passages(wordings),
        )
        self.library = Library(database, self.passage_encoder)
        self.quote_store = QuoteStore(database, self.quote_encoder)

    async def warm_up(self, *, quotes: bool = True) -> None:
        """Load every model, and the operator's indexes."""
        parts = await self._loaded()
        await parts.replier.load_writer()  # First, as the one that an operator may have misnamed.
        await self._worker(parts.models.load_for_replies)
        if quotes:
            await self._worker(lambda: parts.models.recommender.builtin)
        await parts.replier.catalog.indexes(Scope())

    async def reply(self, turns: Sequence[Turn], scope: Scope) -> AsyncGenerator[ReplyEvent, None]:
        turns = _checked(turns)
        if self._replying >= MAX_WAITING_REPLIES:
            raise QuothError(phrases.BUSY)
        self._replying += 1
        try:
            parts = await self._loaded()
            if approved := await parts.approved.reply(turns, scope):
                yield approved
                return
            async with aclosing(parts.replier.reply(turns, scope)) as events:
                async for event in events:
                    yield event
        finally:
            self._replying -= 1

    async def approved(self, turns: Sequence[Turn], scope: Scope) -> Reply | None:
        turns = _checked(turns)
        return await (await self._loaded()).approved.reply(turns, scope)

    async def guide(
        self, turns: Sequence[Turn], scope: Scope, goals: Sequence[Goal], *, done: Collection[int] = ()
    ) -> GuideStep:
        return await (await self._loaded()).guider.step(turns, scope, goals, done)

    async def search(self, turns: Sequence[Turn], scope: Scope, *, count: int = 10) -> Findings:
        turns = _checked(turns)
        return await (await self._loaded()).replier.search(turns, scope, count)

    async def quotes(
        self, turns: Sequence[Turn], scope: Scope | None, *, count: int = 3, exclude: Collection[str] = ()
    ) -> Suggestions:
        turns = _checked(turns)
        return await (await self._loaded()).quoter.suggest(turns, scope, count, exclude)

    async def quote(self, quote_id: str, scope: Scope | None) -> Quote | None:
        return (await (await self._loaded()).quoter.get([quote_id], scope)).get(quote_id)

    async def group(self, texts: Sequence[str]) -> list[list[int]]:
        models = (await self._loaded()).models
        return await self._worker(models.group, texts)

    async def replace_bank(self, quotes: Sequence[Quote]) -> None:
        """From now on rank these quotes and no others. Nothing is stored."""
        (await self._loaded()).quoter.replace_bank(quotes, await self.quote_encoder.encode(quotes))

    async def _loaded(self) -> _Parts:
        return self._parts if "_parts" in vars(self) else await self._worker(lambda: self._parts)

    @cached_property
    def _parts(self) -> _Parts:
        from engine.approving import ApprovedReplier
        from engine.guiding import Guider
        from engine.models import Models
        from engine.quoting import Quoter
        from engine.replying import Replier

        models = Models(self._settings)
        replier = Replier(models, self.library, self._worker, self._settings)
        return _Parts(
            models,
            replier,
            Quoter(models, self.quote_store, self._worker),
            ApprovedReplier(models, self._approvals, self._worker),
            Guider(models, replier.finder, self._worker),
        )


@asynccontextmanager
async def open_engine(settings: Settings, database: Database) -> AsyncIterator[LocalEngine]:
    worker = Worker()
    try:
        yield LocalEngine(settings, database, worker)
    finally:
        worker.close()


def _passage_encoder_name(settings: Settings) -> str:
    from engine.ranking.languages import MULTILINGUAL_ENCODER

    second = f"+{MULTILINGUAL_ENCODER}" if settings.multilingual else ""
    return f"{DEFAULT_ENCODER}{second}#{PASSAGE_FORMAT}"


def _checked(turns: Sequence[Turn]) -> Sequence[Turn]:
    """The last turn must be within the limit. Earlier ones are only context, and are cut to it."""
    if not turns or not turns[-1].text.strip():
        raise QuothError(phrases.EMPTY)
    if len(turns[-1].text) > MAX_MESSAGE_CHARACTERS:
        raise QuothError(phrases.TOO_LONG)
    return [replace(turn, text=turn.text[:MAX_MESSAGE_CHARACTERS]) for turn in turns]
