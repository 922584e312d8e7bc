"""Logs and signals, for the commands that keep running."""

import asyncio
import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from urllib.parse import quote

from engine.settings import Settings

_EXIT_SECONDS = 1.0

log = logging.getLogger(__name__)


class RedactingFormatter(logging.Formatter):
    """Works on the finished line, so that arguments and tracebacks are covered too."""

    def __init__(self, settings: Settings) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s", "%Y-%m-%d %H:%M:%S")
        tokens = (settings.discord_token, settings.telegram_token, settings.engine_token, settings.model_key)
        secrets = filter(None, [*tokens, settings.secret_key, settings.telegram_webhook_url])
        self._spellings = [
            spelling for secret in secrets for spelling in (secret, quote(secret, errors="replace"), repr(secret)[1:-1])
        ]

    def format(self, record: logging.LogRecord) -> str:
        line = super().format(record)
        for spelling in self._spellings:
            line = line.replace(spelling, "[redacted]")
        return line


def log_to_stderr(settings: Settings, *, level: int) -> None:
    """`level` is for Quoth's own lines. Below WARNING, the platforms' libraries log what people wrote."""
    handler = logging.StreamHandler()
    handler.setFormatter(RedactingFormatter(settings))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    for package in ("bot", "engine"):
        logging.getLogger(package).setLevel(level)
    sys.excepthook = lambda _kind, error, _stack: log.critical("Quoth crashed.", exc_info=error)
    threading.excepthook = lambda crash: log.critical("A thread crashed.", exc_info=crash.exc_value)


@contextmanager
def until_signalled(*, then: Callable[[], None]) -> Iterator[None]:
    """SIGTERM or Ctrl-C cancels the block, and the task goes on with `then`. A second signal ends the process."""
    task = asyncio.current_task()
    assert task is not None
    signalled = False

    def stop(number: int, _frame: object) -> None:
        nonlocal signalled
        signalled = True
        signal.signal(number, signal.SIG_DFL)
        task.get_loop().call_soon_threadsafe(task.cancel)

    previous = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    except asyncio.CancelledError:
        if not signalled:
            raise
        task.uncancel()
        then()
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def exit_soon() -> None:
    """Python waits at exit for the thread that downloads or loads a model. Call this once the database is closed."""
    sys.stdout.flush()
    timer = threading.Timer(_EXIT_SECONDS, os._exit, [0])
    timer.daemon = True
    timer.start()
