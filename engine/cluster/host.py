"""A replica's side of a call: a request goes to its engine, and frames come back."""

import logging
import traceback
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from typing import TYPE_CHECKING

from engine.cluster import wire
from engine.errors import QuothError
from engine.knowledge.documents import Encoding, Wording
from engine.quotes.quote import Quote

if TYPE_CHECKING:
    from engine.local import LocalEngine

log = logging.getLogger(__name__)

FAILED = "Something went wrong in the engine. Please try again."


class Host:
    def __init__(self, engine: "LocalEngine") -> None:
        self._engine = engine

    async def call(self, name: str, request: bytes) -> AsyncGenerator[bytes, None]:
        try:
            method = wire.method(name)
            work = getattr(self if hasattr(self, name) else self._engine, name)(**method.arguments(request))
            if method.streams:
                async with aclosing(work):
                    async for value in work:
                        yield wire.write_frame("value", method.result.pack(value))
            else:
                yield wire.write_frame("value", method.result.pack(await work))
        except QuothError as error:
            yield wire.write_frame("fault", str(error))
        except Exception as error:
            # Ray would log the exception's own message, which may repeat what someone wrote.
            log.error(
                "%s failed: %s\n%s", name, type(error).__name__, "".join(traceback.format_tb(error.__traceback__))
            )
            yield wire.write_frame("fault", FAILED)
        else:
            yield wire.write_frame("end")

    async def encode_passages(self, encoder: str, wordings: Sequence[Wording]) -> list[Encoding]:
        _check_same(encoder, self._engine.passage_encoder.name)
        return await self._engine.passage_encoder.encode(wordings)

    async def encode_quotes(self, encoder: str, quotes: Sequence[Quote]) -> list[bytes]:
        _check_same(encoder, self._engine.quote_encoder.name)
        return await self._engine.quote_encoder.encode(quotes)


def _check_same(theirs: str, ours: str) -> None:
    """The caller stores the encodings under its own encoder's name."""
    if theirs != ours:
        raise QuothError(
            "The engine uses another encoder than I expect. "
            "Both must have the same version of Quoth, QUOTH_WEIGHTS and QUOTH_MULTILINGUAL."
        )
