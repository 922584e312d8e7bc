"""Step 4 of a reply: whether the best passages answer the message."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from engine.knowledge.terms import words
from engine.ranking.answer_ranker import FACTOID
from engine.ranking.candidates import SIGNALS
from engine.ranking.passage_encoding import full_text
from engine.ranking.ranker import CrossScorer, Ranked
from engine.ranking.reader import Span

SpanReader = Callable[[Sequence[tuple[str, str]]], list[Span]]

_CONTENDERS = 2
_CONTESTED = 0.3
_POINTED = {"who", "whom", "whose", "when", "where", "many", "much", "old", "year"}
_YES_OR_NO = {"is", "are", "was", "were", "do", "does", "did", "can", "could", "should", "will", "would", "has", "have"}
_PERSONAL = {"i", "me", "my", "we", "you"}
_PRIOR = 0.5  # Log-odds: more questions have an answer than not.


@dataclass(frozen=True)
class Contender:
    """A passage that holds real probability."""

    ranked: Ranked
    span: Span


def read_contenders(reader: SpanReader, question: str, ranking: Sequence[Ranked]) -> list[Contender]:
    least = _CONTESTED * ranking[0].probability
    best = [ranked for ranked in ranking[:_CONTENDERS] if ranked.probability >= least]
    spans = reader([(question, full_text(ranked.passage)) for ranked in best])
    return [Contender(ranked, span) for ranked, span in zip(best, spans, strict=True)]


def lacks_the_fact(question: str, contenders: Sequence[Contender]) -> bool:
    """The question wants a name, a place, a date or a number, and the reader finds none."""
    wants_one = not _POINTED.isdisjoint(words(question)[:3])
    return wants_one and bool(contenders) and all(contender.span.margin < 0 for contender in contenders)


def verdict_features(
    cross: CrossScorer, question: str, previous: str, ranking: Sequence[Ranked], contenders: Sequence[Contender]
) -> Tensor:
    """The reader can be trusted on an impersonal question that stands alone, and less on the rest of conversation.

    So the two kinds have separate features. The first value tells which kind this is.
    """
    top, said = ranking[0], words(question)
    relevance = max(ranked.cross for ranked in ranking if ranked.probability)
    margin = max(contender.span.margin for contender in contenders) / 8
    cosine = float(top.signals[0, SIGNALS.index("cosine")])
    is_open = _YES_OR_NO.isdisjoint(said[:1])
    if not previous and is_open and _PERSONAL.isdisjoint(said):
        return torch.tensor([0, relevance / 5, margin, cosine, 0, 0, 0, 0])
    if previous:
        relevance = max(relevance, float(cross([(f"{previous} {question}", full_text(top.passage))])))
    wants_span = is_open and not FACTOID.isdisjoint(said)
    return torch.tensor([1, 0, 0, 0, relevance / 5, margin * wants_span, cosine, top.probability])


class Verdict(nn.Module):
    """Logistic regression, fitted with even priors."""

    def __init__(self) -> None:
        super().__init__()
        self.weigh = nn.Linear(8, 1)

    def forward(self, features: Tensor) -> Tensor:
        logits: Tensor = self.weigh(features)
        return logits[..., 0]

    def confidence(self, features: Tensor) -> float:
        return float(torch.sigmoid(self(features) + _PRIOR))
