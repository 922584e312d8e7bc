"""The `quoth` command. A subcommand imports what it needs when it runs, so that `--help` is instant."""

import asyncio
import sys
from typing import Any

import click

from bot.cli.asking import ask, quote, search
from bot.cli.backup import backup, restore
from bot.cli.doctor import doctor
from bot.cli.learn import learn, sources
from bot.cli.quotes import quotes
from bot.cli.serve import serve
from bot.cli.spaces import invite, spaces
from bot.cli.training import evaluate, train
from bot.cli.transfer import transfer
from engine.errors import QuothError
from engine.settings import Settings


class _Quoth(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except QuothError as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=_Quoth, invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="quoth")
@click.pass_context
def main(context: click.Context) -> None:
    """A chatbot that answers from your documents.

    By itself it runs every platform whose token is set (DISCORD_TOKEN, TELEGRAM_TOKEN), or else the terminal chat.
    """
    # A character that the terminal's encoding lacks must not cost the whole answer.
    getattr(sys.stdout, "reconfigure", dict)(errors="replace")
    if context.invoked_subcommand is None:
        from bot.cli.run import run

        asyncio.run(run(Settings.load()))


@main.command()
def chat() -> None:
    """Chat in the terminal."""
    from bot.cli.terminal import converse

    asyncio.run(converse(Settings.load()))


for command in (
    ask,
    search,
    quote,
    learn,
    sources,
    quotes,
    spaces,
    invite,
    doctor,
    backup,
    restore,
    transfer,
    serve,
    train,
    evaluate,
):
    main.add_command(command)
