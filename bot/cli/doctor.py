"""`quoth doctor`. It changes nothing, loads no model, and may run beside the bot."""

import asyncio
import logging
from collections.abc import Iterator

import click

from bot.cli.doctor_finding import Finding
from bot.cli.process import RedactingFormatter
from engine.settings import Settings


class _Redacting(RedactingFormatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        return record.message


@click.command()
def doctor() -> None:
    """Check the tokens, the models, the machine and the data, and say how to fix what is wrong."""
    from bot.cli.screen import one_line

    settings = Settings.load()
    redacting, faulty = _Redacting(settings), False
    logging.disable()  # The platforms' libraries log addresses that hold a token.
    try:
        for finding in _examine(settings):
            faulty |= finding.level == "fault"
            text = redacting.format(logging.makeLogRecord({"msg": finding.text}))
            click.echo(f"{finding.level:<8} {finding.subject:<9} {one_line(text)}")
    finally:
        logging.disable(logging.NOTSET)
    if faulty:
        raise SystemExit(1)


def _examine(settings: Settings) -> Iterator[Finding]:
    from bot.cli.doctor_data import check_data
    from bot.cli.doctor_platforms import check_platforms

    yield from asyncio.run(check_platforms(settings))
    yield from check_data(settings)

    if settings.engine_url:
        yield Finding("ok", "Engine", "The models run at QUOTH_ENGINE_URL. Run the doctor there to check them.")
        return

    from bot.cli.doctor_machine import check_machine  # Torch is slow to import, so the rest is shown first.

    yield from check_machine(settings)
