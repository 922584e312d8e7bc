"""Trains TADM without labels: through the RAG-Token likelihood of each case's reply (eq. 4.1, Algorithm 1)."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from engine.errors import QuothError
from engine.evaluation.metrics import bleu
from engine.generation import prompts
from engine.generation.backbone import Branch, Feed
from engine.generation.generator import Generator, load_generator
from engine.generation.writing import MAX_PROMPT_TOKENS
from engine.knowledge.terms import words
from engine.ranking.passage_encoding import full_text
from engine.training.conversations import Suite
from engine.training.memo import Memo
from engine.training.ranker import Example, Lesson, Workshop, fit, with_cross

_PASSAGES = 5
_REPLY_TOKENS = 40
_ALPHA = 0.7


def train_unlabelled(workshop: Workshop, suites: Iterable[Suite], model: str, out: Path, *, seed: int) -> None:
    examples = [example for suite in suites for example in workshop.varied_examples(suite) if example.case.answers]
    if not examples:
        raise QuothError('Training without labels needs cases that have "answers".')
    lessons = unlabelled_lessons(workshop, examples, model)
    scout = fit(lessons, workshop.folder / "unlabelled-shortlister.safetensors", workshop.device, seed=seed)
    fit(with_cross(workshop, scout, examples, lessons), out / "tadm.safetensors", workshop.device, seed=seed)


def unlabelled_lessons(workshop: Workshop, examples: Sequence[Example], model: str) -> list[Lesson]:
    """The generator is frozen, so its log-probabilities are computed once, for the passages nearest to each reply."""
    replies = [example.case.answers[0] for example in examples]
    frequencies = Counter(word for reply in replies for word in set(words(reply)))
    idf = {word: math.log(len(replies) / count) for word, count in frequencies.items()}
    nearest = [_nearest(example, reply, idf) for example, reply in zip(examples, replies, strict=True)]
    scorer = partial(_log_probabilities, load_generator(model, workshop.device))
    memo = Memo(scorer, workshop.folder / f"likelihood-{Path(model).name}.memo")
    pairs = [
        [(prompts.request(example.question, full_text(example.passages[at])), reply) for at in places]
        for example, reply, places in zip(examples, replies, nearest, strict=True)
    ]
    memo([pair for own in pairs for pair in own])

    lessons = []
    for example, reply, places, own in zip(examples, replies, nearest, pairs, strict=True):
        found = torch.stack(memo(own))
        # A passage that was not scored is taken to help no more than the least helpful that was.
        likelihood = found.amin(0).repeat(len(example.passages), 1).index_put((torch.tensor(places),), found)
        grounded = max(bleu([reply], [[example.passages[place].text]]) for place in places)
        lessons.append(Lesson(example.features, likelihood, math.sqrt(grounded * idf_weight(reply, idf)) + 1e-6))
    return lessons


def idf_weight(reply: str, idf: dict[str, float]) -> float:
    """Eq. 4.2, dividing by the length penalty as the text says."""
    said = words(reply)
    return sum(idf[word] for word in said) / math.pow((4 + len(said)) / 5, _ALPHA)


def _nearest(example: Example, reply: str, idf: dict[str, float]) -> list[int]:
    """Algorithm 1 retrieves with the conversation and the reply together."""
    said = set(words(reply))
    shared = [sum(idf[word] for word in said.intersection(words(each.text))) for each in example.passages]
    by_reply = sorted(range(len(shared)), key=lambda place: -shared[place])
    return list(dict.fromkeys([*by_reply[:2], *range(len(shared))]))[:_PASSAGES]


@torch.no_grad()
def _log_probabilities(generator: Generator, pairs: Sequence[tuple[str, str]]) -> list[Tensor]:
    backbone, found = generator.decoder.backbone, []
    for request, reply in pairs:
        tokens, branch = generator.template.encode(reply)[:_REPLY_TOKENS], Branch()
        prompt = generator.template.prompt(request, MAX_PROMPT_TOKENS)
        (logits,) = backbone.forward([Feed(branch, prompt + tokens[:-1], len(tokens))])
        backbone.rewind(branch, 0)
        found.append(logits.log_softmax(1)[torch.arange(len(tokens)), tokens].cpu())
    return found
