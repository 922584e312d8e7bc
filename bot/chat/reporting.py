"""Failures, as people and the log are told of them."""

import logging
import traceback
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from bot.chat import phrases
from bot.chat.delivery import tell
from bot.chat.outlet import Outlet, Undeliverable
from engine.errors import QuothError

log = logging.getLogger(__name__)


@asynccontextmanager
async def reporting(outlet: Outlet | None = None, *, private: bool = False) -> AsyncIterator[None]:
    """Turn a failure into one sentence for whoever waits at `outlet`, or else into a line of the log."""
    try:
        yield
        return
    except Undeliverable as error:
        log.warning("The platform refused a message: %s", error)
        return
    except QuothError as error:
        sentence = str(error)
        if outlet is None or error.__cause__:
            log.warning("%s", error)
    except Exception as error:
        sentence = phrases.FAILED
        # An exception's own message may repeat what someone wrote, so only its type and stack are logged.
        log.error("Unexpected %s\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    if outlet is not None:
        async with reporting():
            await tell(outlet, sentence, private=private)
