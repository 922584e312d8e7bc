"""`quoth backup` and `quoth restore`."""

from pathlib import Path

import click

from engine.settings import Settings


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
def backup(file: Path) -> None:
    """Save the database and its key to a new file. The bot may be running."""
    from bot.cli.backup_archive import back_up

    settings = Settings.load()
    key_fits = back_up(settings, file)
    if not key_fits:
        advice = "It lacks the key to its history: you will need that in QUOTH_SECRET_KEY to restore it."
    elif settings.secret_key:
        advice = "It does not hold QUOTH_SECRET_KEY, which you will need to restore it."
    else:
        advice = "Keep it private: it holds your documents, and any history together with its key."
    click.echo(f"Saved {file}. {advice}")


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
def restore(file: Path) -> None:
    """Put a backup in place of the current data, which is kept. Stop the bot first."""
    from bot.cli.backup_archive import put_back

    kept = put_back(Settings.load(), file)
    click.echo(
        f"Restored {file}." + (f" What it replaced is in {kept}; delete that when you are sure." if kept else "")
    )
