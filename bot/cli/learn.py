"""`quoth learn` and `quoth sources`."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import click

from bot.cli.opening import opened
from engine.dialogue import OPERATOR_SPACE
from engine.errors import QuothError
from engine.knowledge.documents import Shelf


@click.command()
@click.argument("locations", nargs=-1, required=True, metavar="PATH_OR_URL...")
@click.option("--space", default=OPERATOR_SPACE, show_default=True, help="A name that `quoth spaces` lists.")
def learn(locations: tuple[str, ...], space: str) -> None:
    """Add or refresh documents from files, folders, web pages or sitemaps."""
    if asyncio.run(_learn(locations, space))["failed"]:
        raise SystemExit(1)


@click.group(invoke_without_command=True)
@click.pass_context
def sources(context: click.Context) -> None:
    """List what Quoth has learned, or remove some of it."""
    if context.invoked_subcommand is None:
        context.invoke(list_sources)


@sources.command("list")
@click.option("--space", help="Only this space.")
def list_sources(space: str | None) -> None:
    """Show each source's number, space, documents and location."""
    asyncio.run(_list(space))


@sources.command()
@click.argument("names", nargs=-1, required=True, metavar="NUMBER_OR_LOCATION...")
@click.option("--space", help="Only from this space.")
def remove(names: tuple[str, ...], space: str | None) -> None:
    """Forget sources and their documents. The files themselves stay."""
    asyncio.run(_remove(names, space))


async def _learn(locations: Sequence[str], space: str) -> Counter[str]:
    from tqdm import tqdm

    from bot.cli.progress import progress_bar

    tally: Counter[str] = Counter()
    async with opened() as installation:
        if not await installation.has_space(space):
            click.echo(
                f"No server or chat has the space {space!r}, so nobody can ask about these documents yet. "
                "Check the name with `quoth spaces`, and undo this with `quoth sources remove`.",
                err=True,
            )
        for location in locations:
            with progress_bar("Learning", "passages") as show:
                async for outcome in installation.engine.library.learn(location, Shelf(space), progress=show):
                    tally[outcome.state] += 1
                    with tqdm.external_write_mode():
                        click.echo(f"{outcome.state:<9}  {outcome.name}{outcome.detail and ': '}{outcome.detail}")
    click.echo(", ".join(f"{number:,} {state}" for state, number in tally.items()) + ".")
    return tally


async def _list(space: str | None) -> None:
    from bot.cli.screen import one_line

    async with opened() as installation:
        found = await installation.engine.library.sources(space)
    if not found:
        click.echo("No sources yet. Add some with `quoth learn PATH_OR_URL`.")
        return
    places = ["/".join(filter(None, (source.origin.shelf.space, source.origin.shelf.audience))) for source in found]
    width = max(map(len, ["Space", *places]))
    click.echo(f"Number  {'Space':<{width}}  Documents  Location")
    for source, place in zip(found, places, strict=True):
        click.echo(f"{source.id:>6}  {place:<{width}}  {source.documents:>9,}  {one_line(source.origin.location)}")


async def _remove(names: Sequence[str], space: str | None) -> None:
    from bot.cli.screen import one_line

    async with opened() as installation:
        library = installation.engine.library
        known = await library.sources(space)
        chosen = []
        for name in names:
            spellings = (name, str(Path(name).resolve()))
            matches = [source for source in known if name == str(source.id) or source.origin.location in spellings]
            if len(matches) != 1:
                problem = "More than one source" if matches else "No source"
                raise QuothError(f"{problem} is called {name!r}. Give a number from `quoth sources`.")
            chosen += matches
        for source in chosen:
            await library.remove(source)
            click.echo(f"removed  {one_line(source.origin.location)}")
