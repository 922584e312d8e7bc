"""Scores a passage's sentences, by the selector that QUOTH_SELECTOR names."""

from collections.abc import Callable, Sequence
from pathlib import Path

import torch

from engine.encoder import Encoder
from engine.selection.selectors import Selector, build_selector
from engine.selection.texts import Encode, Texts
from engine.shipped import load_weights

SentenceScorer = Callable[[Sequence[str], Sequence[str]], list[float]]
"""Takes the conversation's texts, newest first, and the sentences. Gives a logit for each sentence."""


def cross_scorer(cross: Encoder) -> SentenceScorer:
    """It reads the newest text alone."""
    return lambda context, sentences: cross.classify([(context[0], text) for text in sentences])[:, 0].tolist()


def head_scorer(head: Selector, encode: Encode) -> SentenceScorer:
    @torch.no_grad()
    def score(context: Sequence[str], sentences: Sequence[str]) -> list[float]:
        turns = context[: head.turns]
        found = encode([*turns, *sentences])
        scores = head(Texts([found[: len(turns)]], head.turns), Texts([found[len(turns) :]]))
        return list(scores[0, : len(sentences)].tolist())

    return score


def load_selector(name: str, folder: Path | None) -> Selector:
    return load_weights(build_selector(name), f"selector-{name}", folder)
