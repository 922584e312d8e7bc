"""The engine as the bot sees it."""

from collections.abc import AsyncGenerator, Collection, Sequence
from typing import Protocol

from engine.dialogue import Findings, Goal, GuideStep, Reply, ReplyEvent, Scope, Turn
from engine.knowledge.library import Library
from engine.quotes.quote import Quote, Suggestions
from engine.quotes.store import QuoteStore


class Engine(Protocol):
    """Implemented by `engine.local.LocalEngine`, and by a scripted engine in tests. Faults are `QuothError`s."""

    @property
    def library(self) -> Library:
        """Learns, lists and removes documents."""

    @property
    def quote_store(self) -> QuoteStore:
        """Adds, lists and removes communities' own quotes."""

    def reply(self, turns: Sequence[Turn], scope: Scope) -> AsyncGenerator[ReplyEvent, None]:
        """Answer the last turn. Closing the generator cancels the work."""

    async def approved(self, turns: Sequence[Turn], scope: Scope) -> Reply | None:
        """The approved answer that `reply` would give, if any."""

    async def guide(
        self, turns: Sequence[Turn], scope: Scope, goals: Sequence[Goal], *, done: Collection[int] = ()
    ) -> GuideStep:
        """`turns` are a newcomer's own since their guide began, and `done` the places of the goals behind them."""

    async def search(self, turns: Sequence[Turn], scope: Scope, *, count: int = 10) -> Findings: ...

    async def quotes(
        self, turns: Sequence[Turn], scope: Scope | None, *, count: int = 3, exclude: Collection[str] = ()
    ) -> Suggestions:
        """Rank the quotes that `scope` may read, less the ids in `exclude`. Without a scope, the built-in bank."""

    async def quote(self, quote_id: str, scope: Scope | None) -> Quote | None: ...

    async def group(self, texts: Sequence[str]) -> list[list[int]]:
        """The texts' indexes, grouped by meaning, the largest group first."""
