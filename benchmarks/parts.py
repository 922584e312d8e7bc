"""The speed and cost of each part, beside a plain way of doing the same."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from statistics import fmean, median

import click
import torch

from benchmarks.peers import LlamaCpp
from benchmarks.stock import DATA, passages_of
from engine.evaluation.metrics import contains, percent
from engine.evaluation.suites import sample
from engine.generation import prompts
from engine.generation.backbone import Branch, Feed
from engine.generation.decoder import Decoder, Job
from engine.generation.generator import load_generator
from engine.generation.llama import Llama
from engine.generation.llama_weights import Checkpoint
from engine.generation.prompts import MAX_REPLY_TOKENS
from engine.generation.template import Template
from engine.generation.writing import MAX_PROMPT_TOKENS
from engine.hub import model_folder
from engine.knowledge.documents import Passage
from engine.knowledge.sentences import split_sentences
from engine.models import Models
from engine.ranking.passage_encoding import full_text
from engine.ranking.ranker import Ranked
from engine.ranking.selector import select_answers
from engine.ranking.verdict import read_contenders
from engine.settings import DEFAULT_ENCODER, DEFAULT_MODEL, Settings
from engine.training.conversations import read_corpus

CPU = torch.device("cpu")


def timed(work: Callable[..., object], *arguments: object, **options: object) -> float:
    start = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - start


def squad_jobs(template: Template, count: int) -> list[tuple[list[int], tuple[str, ...]]]:
    """Prompts of the usual size, each with the sentence that holds the gold answer, and those answers."""
    passages, found = passages_of(DATA / "suites" / "squad" / "corpus.jsonl"), []
    for case in sample(DATA / "suites" / "squad" / "dev.jsonl", count, answerable=True):
        sentences = [each for document, text in passages if document in case.relevant for each in split_sentences(text)]
        evidence = next((each for each in sentences if contains(each, case.answers)), sentences[0])
        found.append((template.prompt(prompts.request(case.turns[-1].text, evidence), MAX_PROMPT_TOKENS), case.answers))
    return found


def generate(decoder: Decoder, job: Job) -> list[int]:
    while not job.finished:
        decoder.step([job])
    decoder.release(job)
    return [token.id for token in job.tokens]


@click.group(chain=True)
def main() -> None:
    """The speed and cost of each part, beside a plain way of doing the same."""
    torch.set_grad_enabled(False)


@main.command()
@click.option("--cases", default=30, show_default=True)
def generation(cases: int) -> None:
    """Our decoder and llama.cpp on the very same prompts. Both keep the shared prefix."""
    generator = load_generator(DEFAULT_MODEL, CPU)
    peers = {f"llama.cpp, flash attention {flash}": LlamaCpp(flash_attention=flash) for flash in (False, True)}
    seconds: dict[str, list[float]] = {name: [] for name in ("quoth", *peers)}
    for prompt, _ in squad_jobs(generator.template, cases + 1):
        seconds["quoth"].append(timed(generate, generator.decoder, Job([prompt], [1.0], MAX_REPLY_TOKENS)))
        for name, peer in peers.items():
            seconds[name].append(timed(peer.complete, generator.template.prefix + prompt, MAX_REPLY_TOKENS))
    print({name: f"median {median(times[1:]):.2f} s, mean {fmean(times[1:]):.2f} s" for name, times in seconds.items()})


@main.command()
@click.option("--cases", default=50, show_default=True)
def quantization(cases: int) -> None:
    """int8 against bfloat16: KL on the tokens of the bfloat16 replies, and how often each holds the answer."""
    generator = load_generator(DEFAULT_MODEL, CPU)
    template = generator.template
    checkpoint = Checkpoint(model_folder(DEFAULT_MODEL), CPU, torch.bfloat16, quantized=False)
    exact = Decoder(Llama(checkpoint, template.prefix, capacity=1024, cache=torch.bfloat16), template.stops)
    divergences, right = [], []
    for prompt, answers in squad_jobs(template, cases):
        replies = [generate(decoder, Job([prompt], [1.0], MAX_REPLY_TOKENS)) for decoder in (exact, generator.decoder)]
        right.append([contains(template.decode(reply), answers) for reply in replies])
        logs = []
        for backbone in (exact.backbone, generator.decoder.backbone):
            feed = Feed(Branch(), prompt + replies[0], len(replies[0]) + 1)
            logs.append(backbone.forward([feed])[0].log_softmax(1))
            backbone.rewind(feed.branch, 0)
        divergences += (logs[0].exp() * (logs[0] - logs[1])).sum(1).tolist()
    print(f"mean KL {fmean(divergences):.4f}; containment, bfloat16 and int8:", *map(percent, zip(*right, strict=True)))


@main.command()
@click.option("--cases", default=60, show_default=True)
def selection(cases: int) -> None:
    """What the model writes from the selected sentences of the right passage, and from all of it."""
    models, found = Models(Settings.load()), {"selected": [], "whole": []}
    template, corpus = models.generator.template, read_corpus(DATA / "suites" / "squad" / "corpus.jsonl")
    for case in sample(DATA / "suites" / "squad" / "dev.jsonl", cases, answerable=True):
        document, question = next(each for each in corpus if each.id in case.relevant), case.turns[-1].text
        passage = Passage(0, document.id, document.title, document.sections[0].text)
        contenders = read_contenders(models.reader, question, [Ranked(passage, 1.0, 0.0, torch.zeros(0))])
        (evidence,) = select_answers(partial(models.answer_scorer, [question]), contenders)
        for way, source in {"selected": evidence.source, "whole": full_text(passage)}.items():
            prompt = template.prompt(
                prompts.request(f"{question}\n{prompts.KEEP_TO_SOURCE}" if way == "selected" else question, source),
                MAX_PROMPT_TOKENS,
            )
            reply = generate(models.generator.decoder, Job([prompt], [1.0], MAX_REPLY_TOKENS))
            found[way].append((len(prompt), contains(template.decode(reply), case.answers)))
    for way, rows in found.items():
        print(f"{way}: {fmean(size for size, _ in rows):.0f} tokens, containment {percent(right for _, right in rows)}")


@main.command()
def learning() -> None:
    """The whole `quoth learn` command, start included, against `encode` alone."""
    from sentence_transformers import SentenceTransformer

    corpus = DATA / "wikipedia-vital.jsonl"
    with tempfile.TemporaryDirectory() as home:
        environment = {**os.environ, "QUOTH_HOME": home}
        ours = timed(subprocess.run, [sys.executable, "-m", "bot.cli", "learn", corpus], env=environment, check=True)
    theirs = timed(SentenceTransformer(DEFAULT_ENCODER).encode, [text for _, text in passages_of(corpus)])
    print(f"quoth learn {ours:.0f} s, sentence-transformers {theirs:.0f} s")


@main.command()
def starting() -> None:
    """A terminal chat that loads every model and finds its input empty, against loading the generator alone."""
    folder = str(model_folder(DEFAULT_MODEL))
    plain = f"import torch, transformers; transformers.AutoModelForCausalLM.from_pretrained({folder!r})"
    with tempfile.TemporaryDirectory() as home:
        options = {"env": {**os.environ, "QUOTH_HOME": home}, "stdin": subprocess.DEVNULL, "check": True}
        for name, command in {"quoth": ["-m", "bot.cli", "chat"], "transformers": ["-c", plain]}.items():
            print(name, f"{min(timed(subprocess.run, [sys.executable, *command], **options) for _ in range(2)):.1f} s")


if __name__ == "__main__":
    main()
