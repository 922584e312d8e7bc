"""Step 4 of a reply: whether the best passages answer the message."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from engine.knowledge.terms import words
from engine.ranking.passage_encoding import full_text
from engine.ranking.ranker import Ranked, Ranking
from engine.ranking.reader import Span

SpanReader = Callable[[Sequence[tuple[str, str]]], list[Span]]

_CONTENDERS = 2
_CONTESTED = 0.3
_OPENERS = (
    {"who", "whom", "whose", "when", "where", "which", "many", "much"},
    {"what"},
    {"why", "how", "explain", "describe", "tell"},
)
_YES_OR_NO = {"is", "are", "was", "were", "do", "does", "did", "can", "could", "should", "will", "would", "has", "have"}
_FEATURES = 44


@dataclass(frozen=True)
class Contender:
    """A passage that holds real probability."""

    ranked: Ranked
    span: Span


def read_contenders(reader: SpanReader, question: str, ranking: Ranking) -> list[Contender]:
    least = _CONTESTED * ranking.ranked[0].probability
    best = [ranked for ranked in ranking.ranked[:_CONTENDERS] if ranked.probability >= least]
    spans = reader([(question, full_text(ranked.passage)) for ranked in best])
    return [Contender(ranked, span) for ranked, span in zip(best, spans, strict=True)]


def verdict_features(question: str, ranking: Ranking, contenders: Sequence[Contender]) -> Tensor:
    top, said = ranking.ranked[0], words(question)
    span = max((contender.span for contender in contenders), key=lambda span: span.margin)
    crosses = sorted((ranked.cross for ranked in ranking.ranked if ranked.probability), reverse=True)
    scalars = [
        top.probability,
        top.cross / 5,
        crosses[0] / 5,
        crosses[min(2, len(crosses) - 1)] / 5,
        span.margin / 8,
        contenders[0].span.margin / 8,
        span.certainty,
        math.log1p(len(span.text.split())) / 2,
        len(top.signals) > 1,
        not _YES_OR_NO.isdisjoint(said[:1]),
        *(not opener.isdisjoint(said) for opener in _OPENERS),
        math.tanh(span.margin / 3),
    ]
    history = top.signals[1:].amax(0) if len(top.signals) > 1 else torch.zeros_like(top.signals[0])
    return torch.cat([torch.tensor(scalars), ranking.traits, top.signals[0], history])


class Verdict(nn.Module):
    """The log-odds that the sources answer, with even priors."""

    def __init__(self) -> None:
        super().__init__()
        self.direct = nn.Linear(_FEATURES, 1)
        self.hidden = nn.Sequential(nn.Linear(_FEATURES, 32), nn.Tanh(), nn.Dropout(0.2), nn.Linear(32, 1))

    def forward(self, features: Tensor) -> Tensor:
        logits: Tensor = self.direct(features) + self.hidden(features)
        return logits[..., 0]
