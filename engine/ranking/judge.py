"""A second opinion for step 4, from the language model: it knows that "money back" is a refund, as encoders do not.

The model is not asked. A linear probe reads its state, two thirds of the way up, where its reply would begin.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.functional import layer_norm

from engine.errors import QuothError
from engine.generation import prompts
from engine.generation.generator import Generator
from engine.generation.llama import Llama
from engine.ranking.ranker import Ranked
from engine.ranking.selector import Evidence, Score, select_answers, whole_if_short
from engine.ranking.verdict import Contender
from engine.shipped import load_weights, weights_file

DOUBTFUL = (0.01, 0.85)
"""Outside these confidences the first verdict stands, unless the reader misses a fact that was asked for."""
CLUES = 3

_DEPTH = 2 / 3
_HEARD = 2
_PRIOR = 0.5  # Log-odds: more questions have an answer than not.

_MAX_PROMPT_TOKENS = 240


@dataclass(frozen=True)
class Hearing:
    """One passage, as the judge is given it."""

    evidence: Evidence
    request: str
    clues: tuple[float, ...]
    """What the small models made of it."""


def weights_name(model: str) -> str:
    """A probe fits one language model, with the instruction and examples that it was trained behind."""
    return f"judge-{PurePath(model).name.lower()}"


def hearings(
    score: Score,
    question: str,
    previous: str,
    ranking: Sequence[Ranked],
    contenders: Sequence[Contender],
    confidence: float,
) -> Iterator[Hearing]:
    """Best first. A long passage is heard only if the reader has read it, and then only the sentences that matter."""
    first_verdict = math.log((confidence + 1e-3) / (1 - confidence + 1e-3))
    for place, ranked in enumerate(ranking[:_HEARD]):
        read = contenders[place : place + 1]
        for evidence in whole_if_short(ranked.passage) or (select_answers(score, read) if read else []):
            clues = first_verdict / 2, math.log(ranked.probability + 1e-3), ranked.cross / 5
            yield Hearing(evidence, prompts.request(question, evidence.source, earlier=previous), clues)


def sense(generator: Generator, request: str) -> Tensor:
    if not isinstance(backbone := generator.decoder.backbone, Llama):
        raise QuothError("The judge needs a plain Llama model as QUOTH_MODEL.")
    state = backbone.glance(generator.template.prompt(request, _MAX_PROMPT_TOKENS), _DEPTH).float().cpu()
    return layer_norm(state, state.shape)


class Probe(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.centre = nn.Buffer(torch.zeros(width))
        self.spread = nn.Buffer(torch.ones(width))
        self.state = nn.Linear(width, 1)
        self.clues = nn.Linear(CLUES, 1, bias=False)

    def forward(self, states: Tensor, clues: Tensor) -> Tensor:
        """The log-odds that the passage answers, with even priors."""
        logits: Tensor = self.state((states - self.centre) / self.spread / states.shape[-1] ** 0.5) + self.clues(clues)
        return logits[..., 0]

    def confidence(self, state: Tensor, clues: Sequence[float]) -> float:
        return float(torch.sigmoid(self(state, torch.tensor(clues)) + _PRIOR))


def load_probe(model: str, folder: Path | None) -> Probe | None:
    """None if no probe has been trained for this language model."""
    if not (path := weights_file(weights_name(model), folder)).is_file():
        return None
    return load_weights(Probe(len(load_file(path)["centre"])), weights_name(model), folder)
