"""`quoth transfer`."""

import asyncio
from pathlib import Path

import click

from engine.settings import Settings


@click.command()
@click.option("--from", "file", type=click.Path(path_type=Path), help="A SQLite file other than the one in QUOTH_HOME.")
def transfer(file: Path | None) -> None:
    """Copy the SQLite database to the empty PostgreSQL one in QUOTH_DATABASE_URL. Stop the bot first."""
    from bot.cli.transfer_rows import copy_home

    settings = Settings.load()
    counts = asyncio.run(copy_home(settings, file))
    key = "QUOTH_SECRET_KEY" if settings.secret_key else "the key file in QUOTH_HOME"
    click.echo(
        f"Copied {sum(counts.values()):,} rows in {len(counts)} tables. The SQLite file is kept, and no longer used. "
        f"Every process that uses this database needs {key}."
    )
