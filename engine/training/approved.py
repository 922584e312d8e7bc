"""Trains CSN to tell whether an approved answer fits a conversation."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from engine.encoder import Encoder
from engine.generation.support import load_entailment
from engine.ranking.reader import Reader
from engine.selection.approved import Approved, Fit, opinions
from engine.selection.texts import Encode
from engine.settings import DEFAULT_ENCODER
from engine.training.choices import frozen_features, read_groups
from engine.training.memo import Memo
from engine.training.trainer import Plan, train

_FOLDS = 3

Opinions = Callable[[Sequence[tuple[str, Approved]]], Sequence[Tensor]]


@dataclass(frozen=True)
class Trial:
    context: tuple[str, ...]
    """Newest first."""
    answer: Approved
    fits: bool


def read_spaces(paths: Sequence[Path]) -> Iterator[list[Trial]]:
    """Lines are Q, A and S (an answer's question, reply and source), + (messages that it fits) and - (near misses).

    `>>` parts the turns of a conversation.
    """
    for space in read_groups(paths, "QAS+-"):
        yield [
            Trial(tuple(reversed(text.split(" >> "))), Approved(*(" ".join(block[key]) for key in "AQS")), sign == "+")
            for block in space
            for sign in "+-"
            for text in block[sign]
        ]


def frozen_models(device: torch.device, work: Path) -> tuple[Encode, Opinions]:
    entailment, reader = load_entailment(device), Reader(device)
    hear = Memo[tuple[str, Approved], Tensor](
        lambda pairs: list(map(Tensor.clone, opinions(entailment, reader, pairs))), work / "opinions.pickle"
    )
    return frozen_features(Encoder(DEFAULT_ENCODER, device), work / "approved.pickle", ()), hear


def train_approval(
    spaces: Sequence[Sequence[Trial]],
    encode: Encode,
    hear: Opinions,
    out: Path,
    work: Path,
    *,
    seed: int,
) -> list[tuple[Trial, float]]:
    """The verdict learns from scores that CSN gave to spaces that it had not seen. Returns its logits on those."""
    chance = random.Random(seed)
    varied = [_vary(space, chance) for space in spaces]
    held: list[tuple[Trial, Tensor]] = []
    for fold in range(min(_FOLDS, len(spaces))):
        seen = [trial for place, space in enumerate(varied) if place % _FOLDS != fold for trial in space]
        fit = _train_fit(seen, encode, work / f"csn-{fold}.safetensors", seed)
        with torch.no_grad():
            for space in spaces[fold::_FOLDS]:
                trials = [*space, *_word_for_word(space), *map(_unasked, space)]
                held += zip(trials, _fits(fit, encode, trials), strict=True)

    fit = _train_fit([trial for space in varied for trial in space], encode, work / "csn.safetensors", seed)
    trials, fits = [trial for trial, _ in held], torch.stack([own for _, own in held])
    heard = torch.stack(list(hear([(trial.context[0], trial.answer) for trial in trials])))

    def verdicts(places: list[int]) -> Tensor:
        return fit.decide(fits[places], heard[places], [trials[place].answer for place in places])

    def loss(places: list[int]) -> Tensor:
        return _loss(verdicts(places), [trials[place] for place in places])

    every = list(range(len(trials)))
    train(fit, every, loss, Plan(epochs=30, batch=64, rate=3e-2, decay=0.02, seed=seed), out / "csn.safetensors")
    return list(zip(trials, verdicts(every).tolist(), strict=True))


def _train_fit(trials: Sequence[Trial], encode: Encode, target: Path, seed: int) -> Fit:
    torch.manual_seed(seed)
    fit, plan = Fit(), Plan(epochs=2, batch=16, rate=6e-3, seed=seed)
    train(fit, trials, lambda batch: _loss(_fits(fit, encode, batch)[:, 0], batch), plan, target)
    return fit


def _fits(fit: Fit, encode: Encode, trials: Sequence[Trial]) -> Tensor:
    logits: Tensor = fit(encode, [trial.context for trial in trials], [trial.answer for trial in trials])
    return logits


def _loss(logits: Tensor, trials: Sequence[Trial]) -> Tensor:
    return binary_cross_entropy_with_logits(logits, torch.tensor([float(trial.fits) for trial in trials]))


def _word_for_word(space: Sequence[Trial]) -> list[Trial]:
    return [Trial((answer.key,), answer, True) for answer in dict.fromkeys(trial.answer for trial in space)]


def _unasked(trial: Trial) -> Trial:
    return replace(trial, answer=replace(trial.answer, question=""))


def _vary(space: Sequence[Trial], chance: random.Random) -> list[Trial]:
    """Adds each question word for word, the wrong answer, answers without their question, and earlier exchanges."""
    answers = list(dict.fromkeys(trial.answer for trial in space))
    trials = [*space, *_word_for_word(space)]
    for trial in chance.sample(space, len(space) // 4):
        if (other := chance.choice(answers)) != trial.answer:
            trials.append(Trial(trial.context, other, False))
    trials += map(_unasked, chance.sample(space, len(space) // 2))
    for place, trial in enumerate(trials):
        if chance.random() < 0.5:
            earlier = chance.choice([trial.answer, *answers])
            trials[place] = replace(trial, context=(*trial.context, earlier.reply, earlier.key))
    return trials
