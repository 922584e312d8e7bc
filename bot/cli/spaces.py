"""`quoth spaces` and `quoth invite`."""

import asyncio
from typing import TYPE_CHECKING

import click

from bot.cli.opening import Installation, opened
from engine.dialogue import OPERATOR_SPACE
from engine.settings import Settings

if TYPE_CHECKING:
    from bot.chat.access import Access


@click.command()
@click.option("--expel", metavar="SPACE", help="Stop serving this space, and revoke the admission code.")
@click.option("--erase-history", is_flag=True, help="Erase every conversation and the code. It needs no key.")
def spaces(expel: str | None, erase_history: bool) -> None:
    """List the servers and chats that Quoth serves, by the names that --space takes."""
    settings = Settings.load()
    if erase_history:
        question = "Erase every stored conversation, and the quotes added in chat? Documents and admissions stay."
        click.confirm(question, abort=True, err=True)
        asyncio.run(_erase_history(settings))
    if expel:
        asyncio.run(_expel(settings, expel))
    if not (erase_history or expel):
        asyncio.run(_list(settings))


@click.command()
@click.option("--revoke", is_flag=True, help="Replace the code. Spaces that it admitted stay admitted.")
def invite(revoke: bool) -> None:
    """Show the code that admits a server or a chat."""
    code = asyncio.run(_invite(Settings.load(), revoke=revoke))
    click.echo(describe_code(code))


def describe_code(code: str | None) -> str:
    if code is None:
        return "Access is open: anyone who finds the bot may use it, and no code is needed."
    return f"To admit a server or a chat, send this there: /admit {code}"


async def _access(installation: Installation) -> "Access":
    from bot.chat.access import Access
    from bot.chat.cipher import unlock

    settings, database = installation.settings, installation.database
    return Access(database, await unlock(settings, database), settings)


async def _invite(settings: Settings, *, revoke: bool) -> str | None:
    async with opened(settings) as installation:
        access = await _access(installation)
        if revoke:
            await access.revoke()
        return await access.invitation()


async def _expel(settings: Settings, space: str) -> None:
    async with opened(settings) as installation:
        access = await _access(installation)
        await access.expel(space)
    click.echo(f"Expelled {space}; its documents stay. The code has changed: `quoth invite` shows the new one.")


async def _erase_history(settings: Settings) -> None:
    from bot.chat.cipher import erase_sealed

    async with opened(settings) as installation:
        await erase_sealed(installation.database)
    click.echo("Erased every stored conversation.")


async def _list(settings: Settings) -> None:
    from bot.cli.screen import one_line

    async with opened(settings) as installation:
        access = await _access(installation)
        known, documents = await access.spaces(), await installation.engine.library.counts()
    standings = dict.fromkeys(documents, ("not admitted", "")) | {OPERATOR_SPACE: ("operator", "Read by every space")}
    for space in known:
        standing = "admitted" if space.admitted else "member" if space.sponsor else "not admitted"
        standings[space.key] = ("open" if settings.open_access else standing, one_line(space.title))
    width = max(map(len, standings))
    click.echo(f"{'Space':<{width}}  Access        Documents  Name")
    for key, (standing, title) in sorted(standings.items()):
        click.echo(f"{key:<{width}}  {standing:<12}  {documents.get(key, 0):>9,}  {title}".rstrip())
