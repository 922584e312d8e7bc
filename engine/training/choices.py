"""What the selection heads learn from: a conversation, and candidates of which some are right."""

import math
import random
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from engine.dialogue import Turn
from engine.encoder import Encoder
from engine.errors import QuothError
from engine.knowledge.terms import terms
from engine.selection.texts import Encode, encode
from engine.training.memo import Memo


@dataclass(frozen=True)
class Choice:
    context: tuple[str, ...]
    """Newest first."""
    candidates: tuple[str, ...]
    right: frozenset[int] = frozenset({0})
    said: tuple[str, ...] = ()
    """Sentences that earlier turns used. They are no candidates, as in a reply."""
    document: tuple[str, ...] = ()
    """Sentences or facts."""
    used: frozenset[int] = frozenset()
    """Those of them that the right reply uses."""
    goals: tuple[str, ...] = ()
    covered: frozenset[int] = frozenset()
    own: Sequence[int] = range(1, 64, 2)
    """The places in the context where the bot spoke."""

    @property
    def turns(self) -> list[Turn]:
        """Oldest first."""
        return [Turn("bot" if age in self.own else "user", text) for age, text in enumerate(self.context)][::-1]

    def among(self, count: int) -> "Choice":
        """With one right candidate and a draw of wrong ones, by torch's generator, which the trainer seeds."""
        order = torch.randperm(len(self.candidates)).tolist()
        kept = [next(at for at in order if at in self.right), *(at for at in order if at not in self.right)][:count]
        return replace(self, candidates=tuple(self.candidates[at] for at in kept), right=frozenset({0}))


def read_groups(paths: Sequence[Path], keys: str) -> Iterator[list[dict[str, list[str]]]]:
    """Written text: groups between `---` lines, of blocks between blank lines, of `KEY text | other text` lines."""
    for path in paths:
        try:
            text = path.read_text(encoding="utf-8")
        except (OSError, UnicodeError) as error:
            raise QuothError(f"I can't read {path} as UTF-8 text.") from error
        for group in text.split("\n---\n"):
            blocks = []
            for lines in group.strip().split("\n\n"):
                block: dict[str, list[str]] = {key: [] for key in keys}
                for key, _, texts in (line.partition(" ") for line in lines.strip().splitlines()):
                    if key not in block:
                        raise QuothError(
                            f"A line of {path} starts with {key!r}. Start it with one of: {' '.join(keys)}"
                        )
                    block[key] += texts.split(" | ")
                blocks.append(block)
            yield blocks


def frozen_features(encoder: Encoder, path: Path, choices: Iterable[Choice]) -> Encode:
    memo = Memo(partial(encode, encoder), path)
    texts = {text for each in choices for text in (*each.context, *each.candidates, *each.document, *each.goals)}
    memo(sorted(texts, key=lambda text: (len(text), text)))
    return memo


def with_drawn_replies(choices: Sequence[Choice], count: int, seed: int) -> list[Choice]:
    """Each has its one right reply. The others' replies make its candidates up to `count`."""
    chance, replies = random.Random(seed), [each.candidates[0] for each in choices]
    drawn = (dict.fromkeys([own, *chance.sample(replies, min(2 * count, len(replies)))]) for own in replies)
    return [replace(each, candidates=tuple(own)[:count]) for each, own in zip(choices, drawn, strict=True)]


def marks(places: Sequence[Iterable[int]], size: int) -> Tensor:
    """[batch, size], true at each row's places."""
    table = torch.zeros(len(places), size, dtype=torch.bool)
    for row, own in enumerate(places):
        table[row, list(own)] = True
    return table


def choice_loss(scores: Tensor, right: Sequence[Iterable[int]]) -> Tensor:
    """-log P(any right candidate): the selection term of eq. 3.1."""
    return (scores.logsumexp(1) - scores.masked_fill(~marks(right, scores.shape[1]), -1e4).logsumexp(1)).mean()


class TfIdf:
    def __init__(self, texts: Iterable[str]) -> None:
        held = [set(terms(text)) for text in set(texts)]
        self._total, self._counts = len(held), Counter(term for own in held for term in own)
        self._vectors: dict[str, dict[int, float]] = {}

    def __call__(self, text: str, others: Sequence[str]) -> list[float]:
        """Cosines."""
        own = self._vector(text)
        return [sum(own[term] * other[term] for term in own.keys() & other) for other in map(self._vector, others)]

    def source(self, reply: str, sentences: Sequence[str], threshold: float) -> int | None:
        """Eq. 3.30: the sentence that a reply drew on, if any."""
        scores = self(reply, sentences)
        return scores.index(max(scores)) if max(scores) > threshold else None

    def _vector(self, text: str) -> dict[int, float]:
        if text not in self._vectors:
            counts = Counter(terms(text)).items()
            weights = {term: n * (1 + math.log((1 + self._total) / (1 + self._counts[term]))) for term, n in counts}
            length = math.hypot(*weights.values())
            self._vectors[text] = {term: weight / length for term, weight in weights.items()}
        return self._vectors[text]
