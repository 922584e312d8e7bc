"""The speed and cost of each part, beside a plain way of doing the same."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from statistics import fmean, median

import click
import numpy as np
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
from engine.knowledge.index_vectors import VectorIndex
from engine.knowledge.sentences import split_sentences
from engine.settings import DEFAULT_ENCODER, DEFAULT_MODEL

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


@main.command()
def scale() -> None:
    """The vector index on synthetic vectors that cluster as topics do."""
    chance = np.random.default_rng(0)
    topics = chance.standard_normal((5000, 384), dtype=np.float32)

    def draw(count: int) -> np.ndarray:
        vectors = topics[chance.integers(len(topics), size=count)] + chance.standard_normal((count, 384), np.float32)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    queries = draw(100)
    for size in (10_000, 1_000_000):
        vectors = draw(size)
        index = VectorIndex(vectors)
        index.add(range(size), vectors)
        exact = np.argpartition(-queries @ vectors.T, 10)[:, :10]
        recall = fmean(
            len(set(found) & set(true)) / 10 for found, true in zip(index.search(queries, 10), exact, strict=True)
        )
        seconds = median(timed(index.search, query[None], 40) for query in queries)
        print(f"{size:,}: {1000 * seconds:.1f} ms, recall@10 {recall:.3f}")


if __name__ == "__main__":
    main()
