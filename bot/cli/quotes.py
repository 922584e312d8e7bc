"""`quoth quotes`: a community's own quotes."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from bot.cli.opening import opened
from engine.dialogue import OPERATOR_SPACE
from engine.errors import QuothError
from engine.quotes.export import WRITERS
from engine.quotes.quote import Quote

if TYPE_CHECKING:
    from engine.quotes.store import QuoteStore

_space = click.option("--space", default=OPERATOR_SPACE, show_default=True, help="A name that `quoth spaces` lists.")
_json = click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")


@click.group()
def quotes() -> None:
    """Add, find, remove and export a community's own quotes."""


@quotes.command("import")
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@_space
def import_quotes(files: tuple[Path, ...], space: str) -> None:
    """Add the quotes in CSV, TSV, XLSX, JSON, JSON Lines or fortune files."""
    if not asyncio.run(_import(files, space)):
        raise SystemExit(1)


@quotes.command()
@click.argument("text")
@click.option("--author")
@click.option("--source", help="The work that it comes from.")
@click.option("--meaning", help="One line in plain words.")
@click.option("--situation", "situations", multiple=True, help="A message that it would suit. May be repeated.")
@_space
def add(
    text: str, author: str | None, source: str | None, meaning: str | None, situations: tuple[str, ...], space: str
) -> None:
    """Add one quote."""
    asyncio.run(_add_one(Quote("", text.strip(), author, source, meaning, situations), space))


@quotes.command("list")
@_space
@_json
def list_quotes(space: str, as_json: bool) -> None:
    """Show a space's quotes with their ids."""
    _show(asyncio.run(_find(space)), as_json=as_json)


@quotes.command()
@click.argument("words", nargs=-1, required=True)
@_space
@_json
def search(words: tuple[str, ...], space: str, as_json: bool) -> None:
    """Show the quotes whose text, author, source or meaning holds all the words."""
    _show(asyncio.run(_find(space, " ".join(words))), as_json=as_json)


@quotes.command()
@click.argument("ids", nargs=-1, required=True, metavar="ID...")
@_space
def remove(ids: tuple[str, ...], space: str) -> None:
    """Remove quotes by the ids that `quoth quotes list` shows."""
    asyncio.run(_remove(list(dict.fromkeys(ids)), space))


@quotes.command()
@click.argument("file", required=False, type=click.Path(path_type=Path))
@click.option("--format", "kind", type=click.Choice(list(WRITERS)), help="By default FILE's suffix, or else jsonl.")
@_space
def export(file: Path | None, kind: str | None, space: str) -> None:
    """Write a space's quotes to a new FILE, or to standard output, in a form that `import` reads."""
    kind = kind or (file.suffix.lower().removeprefix(".") if file else "jsonl")
    if kind not in WRITERS:
        raise QuothError("End the file's name with .csv, .json or .jsonl, or choose a --format.")
    found = asyncio.run(_find(space))
    if not found:
        raise QuothError(f"The space {space!r} has no quotes of its own. `quoth spaces` lists the spaces.")
    data = WRITERS[kind](found)
    if file is None:
        click.echo(data, nl=False)
        return
    try:
        with file.open("xb") as output:
            output.write(data)
    except OSError as error:
        raise QuothError(f"I can't write {file}: {error.strerror}. Choose another name.") from error
    click.echo(f"{len(found):,} exported to {file}.", err=True)


@asynccontextmanager
async def _open(*, adding_to: str | None = None) -> AsyncIterator["QuoteStore"]:
    from bot.chat.cipher import unlock

    async with opened() as installation:
        store = installation.engine.quote_store
        store.unlock(await unlock(installation.settings, installation.database))
        if adding_to is not None and not await installation.has_space(adding_to):
            click.echo(f"No server or chat has the space {adding_to!r} yet. Check it with `quoth spaces`.", err=True)
        yield store


async def _import(files: Sequence[Path], space: str) -> bool:
    """Whether every file held a quote."""
    from bot.cli.progress import progress_bar
    from bot.cli.screen import one_line
    from engine.quotes.formats import read_quotes

    succeeded = True
    async with _open(adding_to=space) as store:
        for file in files:
            try:
                found = read_quotes(file)
            except QuothError as error:
                click.echo(one_line(str(error)), err=True)
                succeeded = False
                continue
            with progress_bar("Adding", "quotes") as show:
                added = await store.add(space, found.quotes, progress=show)
            for quote in added.duplicates:
                click.echo(one_line(f"duplicate {quote.id}: {quote.text}"))
            for row in found.skipped:
                click.echo(one_line(f"skipped {row.place}: {row.reason}"))
            tally = f"{len(added.quotes):,} added, {len(added.duplicates):,} duplicate, {len(found.skipped):,} skipped"
            click.echo(one_line(f"{file}: {tally}."))
            succeeded &= bool(found.quotes)
    return succeeded


async def _add_one(quote: Quote, space: str) -> None:
    async with _open(adding_to=space) as store:
        added = await store.add(space, [quote])
    if not added.quotes:
        raise QuothError("The space already has that quote. To change it, remove it first.")
    _show(added.quotes, as_json=False)


async def _find(space: str, words: str | None = None) -> list[Quote]:
    async with _open() as store:
        return await (store.all(space) if words is None else store.find(space, words))


async def _remove(ids: Sequence[str], space: str) -> None:
    async with _open() as store:
        known = {quote.id for quote in await store.get(ids, [space])}
        if missing := [each for each in ids if each not in known]:
            raise QuothError(f"The space {space!r} has no quote {missing[0]!r}, so nothing was removed.")
        for each in ids:
            await store.remove(space, each)
            click.echo(f"removed {each}")


def _show(found: Sequence[Quote], *, as_json: bool) -> None:
    from bot.chat.phrases import quotation
    from bot.chat.splitting import text_of
    from bot.cli.screen import one_line

    if as_json:
        click.echo(WRITERS["jsonl"](found), nl=False)
    elif found:
        click.echo("\n".join(f"{quote.id}  {one_line(text_of(quotation(quote)))}" for quote in found))
    else:
        click.echo("No quotes found. Add some with `quoth quotes add` or `quoth quotes import`.", err=True)
