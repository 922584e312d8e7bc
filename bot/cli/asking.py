"""`quoth ask`, `quoth search` and `quoth quote`: one message, or a batch of conversations. They store nothing."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from bot.chat.markup import highlight
from bot.chat.outlet import Span
from bot.cli.opening import Installation, opened
from engine.cases import Case, read_cases
from engine.dialogue import OPERATOR_SPACE, Citation, Reply, Scope, Turn
from engine.errors import QuothError
from engine.knowledge.documents import Shelf

if TYPE_CHECKING:
    from engine.facade import Engine

Row = dict[str, Any]
Function = TypeVar("Function", bound=Callable[..., None])


@dataclass(frozen=True)
class _Input:
    text: tuple[str, ...]
    batch: Path | None
    as_json: bool
    space: str

    def cases(self) -> list[Case]:
        if bool(self.text) == bool(self.batch):
            raise click.UsageError("Give either TEXT or --batch FILE.")
        text = " ".join(self.text).encode(errors="replace").decode()
        return read_cases(self.batch) if self.batch else [Case(None, (Turn("user", text),))]


def _takes_input(command: Function) -> Function:
    for option in (
        click.option("--space", default=OPERATOR_SPACE, help="Answer as in this space; see `quoth spaces`."),
        click.option("--json", "as_json", is_flag=True, help="Print JSON."),
        click.option(
            "--batch", type=click.Path(path_type=Path), help="JSON Lines of {id, turns}; prints a line for each."
        ),
        click.argument("text", nargs=-1),
    ):
        command = option(command)
    return command


@click.command()
@_takes_input
def ask(**given: Any) -> None:
    """Answer from the documents, with sources."""

    async def prepare(installation: Installation) -> None:
        if given["batch"]:  # Loading is then no part of the first case's time.
            await installation.engine.warm_up(quotes=False)

    def refusal(message: str) -> Row:
        times = {"first_text_seconds": 0.0, "seconds": 0.0}
        return {"text": message, "status": "chat", "approved": False, "sources": [], **times}

    asyncio.run(_run(_Input(**given), answer_case, _show_answer, refusal, prepare))


@click.command()
@_takes_input
def search(**given: Any) -> None:
    """List the ten documents that best match."""
    asyncio.run(_run(_Input(**given), _search, _show_hits, lambda _: {"documents": [], "answerable": False}))


@click.command()
@_takes_input
@click.option("-n", "count", type=click.IntRange(min=1), default=3, show_default=True, help="How many quotes.")
@click.option("--bank", type=click.Path(path_type=Path), help="Rank this file's quotes in place of the stored ones.")
def quote(count: int, bank: Path | None, **given: Any) -> None:
    """Suggest the quotes that fit."""

    async def prepare(installation: Installation) -> None:
        from bot.chat.cipher import unlock
        from engine.quotes.formats import read_quotes

        engine = installation.engine
        if bank is None:
            if await engine.quote_store.revisions({OPERATOR_SPACE, given["space"]}):
                engine.quote_store.unlock(await unlock(installation.settings, installation.database))
            return
        file = read_quotes(bank)
        for skipped in file.skipped:
            click.echo(f"Skipped {skipped.place} of {bank}: {skipped.reason}", err=True)
        if not file.quotes or len({each.id for each in file.quotes}) < len(file.quotes):
            raise QuothError(f"{bank} must hold at least one quote, and no id twice.")
        await engine.replace_bank(file.quotes)

    handle = partial(_quotes, count=count)
    asyncio.run(_run(_Input(**given), handle, _show_quotes, lambda _: {"quotes": [], "fits": False}, prepare))


async def _run(
    given: _Input,
    handle: Callable[["Engine", Case, Scope], Awaitable[Row]],
    show: Callable[[Row], list[Span]],
    refusal: Callable[[str], Row],
    prepare: Callable[[Installation], Awaitable[None]] | None = None,
) -> None:
    """In a batch, a message that chat would refuse gets its line too, with the reason under `error`."""
    from bot.chat.answering import objection
    from bot.cli.screen import render

    cases = given.cases()
    if not given.batch and (reason := objection(cases[0].turns[-1].text)):
        raise QuothError(reason)
    async with opened() as installation:
        engine, space = installation.engine, given.space
        has_documents = await engine.library.revisions([Shelf(space)]) or await engine.library.archives([Shelf(space)])
        if not (has_documents or await engine.quote_store.revisions([space]) or await installation.has_space(space)):
            raise QuothError(f"There is no space called {space!r}. `quoth spaces` lists them.")
        if prepare:
            await prepare(installation)
        for case in cases:
            reason = objection(case.turns[-1].text)
            row = refusal(reason) | {"error": reason} if reason else await handle(engine, case, Scope(space))
            if given.batch:
                row.pop("passages", None)
                click.echo(json.dumps({"id": case.id, **row}))
            else:
                click.echo(json.dumps(row) if given.as_json else render(show(row)))


async def answer_case(engine: "Engine", case: Case, scope: Scope) -> Row:
    start, times, reply = time.perf_counter(), [], None
    async for event in engine.reply(case.turns, scope):
        times.append(round(time.perf_counter() - start, 4))
        reply = event
    assert isinstance(reply, Reply)
    sources = [_source(citation) for citation in reply.citations]
    return {
        "text": reply.text,
        "status": reply.status,
        "approved": reply.approved,
        "sources": sources,
        "first_text_seconds": times[0],
        "seconds": times[-1],
    }


async def _search(engine: "Engine", case: Case, scope: Scope) -> Row:
    found = await engine.search(case.turns, scope)
    documents = [hit.document for hit in found.hits]
    return {"documents": documents, "answerable": found.answerable, "passages": [_source(hit) for hit in found.hits]}


async def _quotes(engine: "Engine", case: Case, scope: Scope, *, count: int) -> Row:
    found = await engine.quotes(case.turns, scope, count=count)
    rows = [
        {"id": each.quote.id, "text": each.quote.text, "author": each.quote.author, "score": round(each.score, 4)}
        for each in found.ranked
    ]
    return {"quotes": rows, "fits": found.fits}


def _source(citation: Citation) -> Row:
    return dict(vars(citation))


def _label(source: Row) -> str:
    return ", ".join(filter(None, [source["title"] or source["document"], source["location"], source["link"]]))


def _show_answer(row: Row) -> list[Span]:
    from bot.chat.phrases import APPROVED_MARK

    spans = [Span(f"{row['text']}\n\n{APPROVED_MARK}" if row["approved"] else row["text"])]
    for number, each in enumerate(row["sources"], 1):
        spans += [Span(f"\n\n[{number}] {_label(each)}\n    "), *highlight([Span(each["excerpt"])], each["answer"])]
    return spans


def _show_hits(row: Row) -> list[Span]:
    if not row["passages"]:
        return [Span("There are no documents yet. Add some with `quoth learn PATH_OR_URL`.")]
    hits = [
        f"{number:>2}. {_label(each)}\n    {' '.join(each['excerpt'].split())[:110]}"
        for number, each in enumerate(row["passages"], 1)
    ]
    return [Span("\n".join(hits if row["answerable"] else ["None of these seems to answer that.", *hits]))]


def _show_quotes(row: Row) -> list[Span]:
    if not row["fits"]:
        return [Span("I have no quote that fits this moment.")]
    lines = (" — ".join(filter(None, [f"“{each['text']}”", each["author"]])) for each in row["quotes"])
    return [Span("\n".join(lines))]
