"""The answer-oriented ranker (Nie's talk): of the relevant passages, it prefers those that hold an answer."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool1d, normalize, pad

from engine.knowledge.terms import words
from engine.ranking import tadm
from engine.ranking.ranker import Ranked
from engine.ranking.sketch import Sketch

_SPAN_TOKENS = 4
_WINDOW = 9
_HIDDEN = 8
FACTOID = {"who", "whom", "whose", "when", "where", "which", "what", "many", "much", "long"}


@dataclass(frozen=True)
class Slate:
    """One question and its candidates, or a padded batch of them."""

    question: Tensor  # [tokens, width]
    tokens: Tensor  # [candidates, tokens, width]: the signs of the salient tokens' states, zero in padding
    echo: Tensor  # [candidates, tokens]: each token's closest match in the question
    prior: Tensor  # [candidates]: the retriever's log-probabilities

    @classmethod
    def of(cls, question: Tensor, sketches: Sequence[Sketch], prior: Tensor) -> Self:
        """`question` holds the states of its leading tokens, which include the question word."""
        question = normalize(question.float(), dim=-1)
        states = tadm.pad([each.salient if len(each.salient) else each.leading for each in sketches]).sign()
        echo = (states @ question.T).amax(-1) / states.shape[-1] ** 0.5
        return cls(question, states.to(torch.int8), echo, prior.log_softmax(0))

    @classmethod
    def stack(cls, items: Sequence[Self]) -> Self:
        return cls(*(tadm.pad([getattr(item, field.name) for item in items]) for field in fields(cls)))

    @property
    def present(self) -> Tensor:
        return self.tokens[..., 0, 0] != 0


class TokenScorer(nn.Module):
    """d W q for each token, with a low-rank W, plus how closely the words around it echo the question."""

    def __init__(self, width: int, outputs: int) -> None:
        super().__init__()
        self.attend = nn.Linear(width, 1)
        self.question = nn.Sequential(nn.Dropout(0.2), nn.Linear(width, _HIDDEN))
        self.token = nn.Linear(width, _HIDDEN, bias=False)
        self.around = nn.Linear(_WINDOW, _HIDDEN)
        self.score = nn.Linear(2 * _HIDDEN, outputs)
        nn.init.zeros_(self.score.weight)  # Training starts from the retriever's order.

    def forward(self, slate: Slate) -> Tensor:
        """[batch, candidates, tokens, outputs]"""
        attention = self.attend(4 * slate.question).masked_fill(~slate.question.any(-1, keepdim=True), -1e4).softmax(1)
        question = self.question(4 * (attention * slate.question).sum(1))[:, None, None]
        tokens = self.token(slate.tokens.float()) * 4 / slate.tokens.shape[-1] ** 0.5
        around = self.around(4 * pad(slate.echo, (_WINDOW // 2,) * 2).unfold(-1, _WINDOW, 1))
        scores: Tensor = self.score(torch.cat([tokens * question, around.tanh()], -1))
        return scores.masked_fill(slate.tokens[..., :1] == 0, -1e4)


class Discriminator(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.tokens = TokenScorer(width, 1)
        self.prior = nn.Parameter(torch.tensor(0.5))

    def forward(self, slate: Slate) -> Tensor:
        """f(d, q) = max_j d_j W q, as logits: [batch, candidates]"""
        logits: Tensor = self.tokens(slate)[..., 0].amax(-1) + self.prior * slate.prior
        return logits


class AnswerRanker(nn.Module):
    """The generator, a lightweight reader. Its two discriminators serve training only."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.tokens = TokenScorer(width, 2)
        self.prior = nn.Parameter(torch.tensor(1.0))

    def forward(self, slate: Slate) -> Tensor:
        """log p(d | q), from each candidate's best span, max p_start p_end: [batch, candidates]"""
        starts, ends = self.tokens(slate).unbind(-1)
        best_end = max_pool1d(pad(ends, (0, _SPAN_TOKENS - 1), value=-1e4), _SPAN_TOKENS, stride=1)
        scores: Tensor = (starts + best_end).amax(-1) + self.prior * slate.prior
        return scores.log_softmax(-1)


def slate_of(question: Tensor, shortlist: Sequence[Ranked]) -> Slate:
    sketches = [Sketch.unpack(ranked.passage.sketch, question.shape[-1]) for ranked in shortlist]
    return Slate.of(question, sketches, torch.tensor([ranked.probability for ranked in shortlist]).log())


def prefer_answers(model: AnswerRanker, question: str, states: Tensor, ranking: Sequence[Ranked]) -> list[Ranked]:
    """Weighs the shortlist again, if the question asks for a fact. `states` are those of its leading tokens."""
    if FACTOID.isdisjoint(words(question)):
        return list(ranking)
    shortlist = [ranked for ranked in ranking if ranked.probability]
    odds = model(Slate.stack([slate_of(states, shortlist)]))[0].exp().tolist()
    weighed = [replace(ranked, probability=new) for ranked, new in zip(shortlist, odds, strict=True)]
    return [*sorted(weighed, key=lambda ranked: -ranked.probability), *ranking[len(shortlist) :]]
