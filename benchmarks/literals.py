"""Whether replies copy commands, links, numbers and code whole, with RefNet's choice and without it.

The documents are the descriptions of installed packages. The questions in howto.tsv are model-written.
"""

import asyncio
import json
import tempfile
from collections import Counter
from collections.abc import AsyncGenerator, Iterable, Sequence
from contextlib import aclosing
from dataclasses import replace
from importlib.metadata import metadata
from pathlib import Path

import click
import regex
from tqdm import tqdm

from engine.database import open_database
from engine.dialogue import Reply, Scope, Turn
from engine.evaluation.suites import learn_all
from engine.generation.decoder import Decoder
from engine.generation.generator import Generator
from engine.generation.prompts import Prompt, Sentence
from engine.generation.writing import Writer
from engine.local import open_engine
from engine.models import Models
from engine.replying import Replier
from engine.settings import DEFAULT_MODEL, Settings
from engine.worker import Worker

QUESTIONS = Path(__file__).with_name("howto.tsv")

# Deliberately not the support check's own patterns: code, or any word with a digit or a technical mark in it.
_PIECE = regex.compile(r"(?s)`+(?P<it>.+?)`+|[(\"“']*(?P<it>[^\s`]+?)(?:['’]s)?[.,;:!?)\"”']*(?=[\s`]|$)")
_TECHNICAL = regex.compile(r"`|[\d_/=$@\\]|\w\w\.\w|^--?\w")


class Overheard(Writer):
    """Keeps what the model wrote, before the support check has seen it."""

    def __init__(self, generator: Generator, worker: Worker) -> None:
        super().__init__(generator, worker)
        self.said: list[str] = []
        self.evidence = ""

    async def write(self, prompt: Prompt) -> AsyncGenerator[Sentence, None]:
        self.evidence = " ".join(prompt.sources)
        async with aclosing(super().write(prompt)) as sentences:
            async for sentence in sentences:
                if sentence.is_whole:
                    self.said.append(sentence.text)
                yield sentence


def literals_in(text: str) -> list[str]:
    return [" ".join(piece["it"].split()) for piece in _PIECE.finditer(text) if _TECHNICAL.search(piece[0])]


def altered(text: str, source: str) -> list[str]:
    source = " ".join(source.split())
    return [it for it in literals_in(text) if not regex.search(rf"(?<!\w){regex.escape(it)}(?!\w|[./-]\w)", source)]


def write_descriptions(packages: Iterable[str], folder: Path) -> None:
    folder.mkdir()
    for package in packages:
        fields = metadata(package).json
        suffix = "md" if "markdown" in fields.get("description_content_type", "") else "rst"
        (folder / f"{package}.{suffix}").write_text(str(fields["description"]), encoding="utf-8")


async def tally(replier: Replier, writer: Overheard, questions: Sequence[str], *, show: bool) -> Counter[str]:
    counts: Counter[str] = Counter()
    for question in tqdm(questions, mininterval=5):
        writer.said.clear()
        *_, reply = [event async for event in replier.reply([Turn("user", question)], Scope())]
        assert isinstance(reply, Reply)
        grounded, draft = reply.status == "grounded", " ".join(writer.said)
        cited = " ".join(f"{each.title} {each.location} {each.excerpt}" for each in reply.citations)
        outcomes = {
            "answered": grounded,
            "generated": bool(draft),
            "held a literal": grounded and bool(literals_in(reply.text)),
            "held a literal in the model's words": grounded and not reply.verbatim and bool(literals_in(reply.text)),
            "altered before the check": bool(altered(draft, writer.evidence)),
            "fell back": bool(draft) and reply.verbatim,
            "altered in the reply": grounded and bool(altered(reply.text, cited)),
        }
        counts.update({name: int(happened) for name, happened in outcomes.items()})
        if show:
            marks = [name for name, happened in outcomes.items() if happened]
            print(json.dumps({"question": question, "model": draft, "reply": reply.text, "outcomes": marks}))
    return counts


async def run(settings: Settings, *, show: bool) -> None:
    packages, questions = zip(*(line.split("\t") for line in QUESTIONS.read_text("utf-8").splitlines()), strict=True)
    write_descriptions(set(packages), settings.home / "packages")
    async with open_database(settings) as database, open_engine(settings, database) as engine:
        await learn_all(engine, [settings.home / "packages"])
        models, worker = Models(settings), Worker()
        generator = await worker(lambda: models.generator)
        for refers in (False, True):
            decoder = Decoder(generator.decoder.backbone, generator.template.stops, refers=refers)
            replier = Replier(models, engine.library, worker, settings)
            replier._writer = writer = Overheard(replace(generator, decoder=decoder), worker)
            counts = await tally(replier, writer, questions, show=show)
            print(f"{len(questions)} questions, {'with' if refers else 'without'} the choice:", dict(counts))


@click.command(help=__doc__)
@click.option("--model", default=DEFAULT_MODEL, show_default=True)
@click.option("--show", is_flag=True, help="Print each reply.")
def main(model: str, show: bool) -> None:
    with tempfile.TemporaryDirectory() as home:
        asyncio.run(run(Settings(home=Path(home), model=model), show=show))


if __name__ == "__main__":
    main()
