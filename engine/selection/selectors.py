"""The sentence selectors of chapter 3, and GLKS. Contexts come newest first; scores are [batch, sentences]."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from engine.selection.texts import WIDTH, Texts
from engine.selection.tokens import (
    MATCH_FEATURES,
    Attended,
    KnowledgeGated,
    Salience,
    States,
    TokenMatch,
    Words,
    closest,
)
from engine.selection.vectors import (
    ABSENT,
    MATCHES,
    NARROW,
    Average,
    Convolved,
    Narrow,
    Recurrent,
    Say,
    cosines,
    feed_forward,
)

TURNS = 4


class Selector(nn.Module):
    """Each turn's cosine with the sentence, weighted by age and by the kind of message, plus a variant's own term."""

    turns = TURNS
    reads_tokens = False

    def __init__(self) -> None:
        super().__init__()
        self.ages = nn.Parameter(0.6 ** torch.arange(TURNS))
        self.look_back = nn.Parameter(torch.zeros(WIDTH, TURNS))
        self.say = Say()

    def forward(self, context: Texts, sentences: Texts) -> Tensor:
        weights = self.ages + context.vectors[:, :1] @ self.look_back  # [batch, 1, TURNS]
        prior = 10 * (cosines(context.vectors[:, :TURNS], sentences.vectors) * weights).sum(-1)
        scores: Tensor = prior + self.say(self.term(context, sentences))
        return scores.masked_fill(~sentences.present, ABSENT)

    def term(self, context: Texts, sentences: Texts) -> Tensor:
        raise NotImplementedError


class ReduceMatch(Selector):
    """§3.2.2"""

    def __init__(self, reduce: nn.Module, match: nn.Module) -> None:
        super().__init__()
        self.turn, self.sentence, self.reduce, self.match = Narrow(), Narrow(), reduce, match

    def term(self, context: Texts, sentences: Texts) -> Tensor:
        whole = self.reduce(self.turn(context.vectors), context.present)  # [batch, NARROW]
        scores: Tensor = self.match(whole[:, None], self.sentence(sentences.vectors))
        return scores


class MatchReduce(Selector):
    """§3.2.3"""

    def __init__(self, match: nn.Module, reduce: nn.Module) -> None:
        super().__init__()
        self.match, self.reduce, self.score = match, reduce, feed_forward(NARROW)
        self.reads_tokens = isinstance(match, TokenMatch)

    def term(self, context: Texts, sentences: Texts) -> Tensor:
        matches = self.match(context, sentences)  # [batch, sentences, turns, features]
        scores: Tensor = self.score(self.reduce(matches, context.present[:, None]))  # Eq. 3.15, 3.29
        return scores[..., 0]


class Shallow(nn.Module):
    """Eq. 3.7 to 3.11 for each turn, beside the frozen vectors' cosine."""

    def __init__(self, match: nn.Module) -> None:
        super().__init__()
        self.turn, self.sentence, self.match = Narrow(), Narrow(), match

    def forward(self, context: Texts, sentences: Texts) -> Tensor:
        learned = self.match(self.turn(context.vectors)[:, None], self.sentence(sentences.vectors)[:, :, None])
        return torch.stack([learned, 4 * cosines(context.vectors, sentences.vectors)], -1)


class Glks(Selector):
    """A global look at all the sentences finds where the talk should go; each sentence is then matched with that."""

    turns = 20
    reads_tokens = True

    def __init__(self) -> None:
        super().__init__()
        self.turn, self.sentence, self.reduce = Narrow(), Narrow(), Recurrent(NARROW)
        self.salience = Salience()
        self.globally = feed_forward(TURNS + 4)
        self.locally = feed_forward(TURNS + 6)
        self.transition = nn.Linear(2 * NARROW, NARROW)

    def term(self, context: Texts, sentences: Texts) -> Tensor:
        near = cosines(context.vectors, sentences.vectors)  # [batch, sentences, turns]
        said = torch.einsum("btslv,bsl->bstv", closest(sentences, context), self.salience(sentences)).amax(2)
        signs = 4 * torch.cat([near[..., :TURNS], near.amax(-1, keepdim=True), said, said[..., :1] ** 4], -1)
        attention = self.globally(signs).masked_fill(~sentences.present[..., None], ABSENT).softmax(1).mT
        units = self.sentence(sentences.vectors)  # [batch, sentences, NARROW]
        state = self.reduce(self.turn(context.vectors[:, :TURNS]), context.present[:, :TURNS])
        transition = self.transition(torch.cat([state[:, None], attention @ units], -1))  # h(X→K), [batch, 1, NARROW]
        toward = [
            cosines(transition, units) / NARROW**0.5,
            4 * cosines(attention @ sentences.vectors, sentences.vectors),
        ]
        scores: Tensor = self.locally(torch.cat([signs, *toward], -1))
        return scores[..., 0]


_DEEP: dict[str, Callable[[], Selector]] = {
    "smn": lambda: MatchReduce(TokenMatch([Words(), States()]), Recurrent(MATCH_FEATURES)),
    "dam": lambda: MatchReduce(
        TokenMatch([Words(), States(), Attended(across=False), Attended(across=True)]), Convolved(MATCH_FEATURES)
    ),
    "kehnn": lambda: MatchReduce(TokenMatch([Words(), States(), KnowledgeGated()]), Recurrent(MATCH_FEATURES)),
    "glks": Glks,
}


def build_selector(name: str) -> Selector:
    if name in _DEEP:
        return _DEEP[name]()
    kind, _, function = name.partition("-")
    match = MATCHES[function]()
    if kind == "shallow":
        return MatchReduce(Shallow(match), Recurrent(2))
    return ReduceMatch(Recurrent(NARROW) if kind == "gru" else Average(), match)
