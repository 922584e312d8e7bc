"""The content selection network: keeps the part of a document that the talk is about, and matches replies with both."""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from engine.selection.texts import TOKEN_WIDTH, Texts
from engine.selection.tokens import MATCH_FEATURES, Attended, Projected, States, TokenMatch, Words
from engine.selection.vectors import ABSENT, NARROW, Gist, Recurrent, Say, cosines, feed_forward

Level = Literal["sentence", "word"]

TURNS = 8
_CLOSE_TURNS = 3
_CLOSE_SENTENCES = 5


class ContentSelection(nn.Module):
    """Gates between 0 and 1. Those under γ are 0."""

    def __init__(self, gamma: float, eta: float) -> None:
        super().__init__()
        self.gamma = gamma
        self.decay = nn.Buffer(eta ** torch.arange(TURNS), persistent=False)
        self.fuse_sentences, self.fuse_words = nn.Linear(TURNS, 1), nn.Linear(_CLOSE_TURNS, 1)
        for fuse in (self.fuse_sentences, self.fuse_words):
            nn.init.constant_(fuse.weight, 0.5 / fuse.in_features)
            nn.init.zeros_(fuse.bias)
        self.bilinear = nn.Parameter(torch.eye(TOKEN_WIDTH))

    def sentences(self, context: Texts, document: Texts) -> Tensor:
        """[batch, sentences]"""
        near = cosines(context.vectors, document.vectors) * self.decay  # A_i η^(n-i)
        return self._gate(self.fuse_sentences(8 * near)) * document.present

    def words(self, context: Texts, document: Texts) -> Tensor:
        """[batch, sentences, TOKENS]"""
        near = torch.einsum("bsid,btjd->bsitj", document.states @ self.bilinear, context.states).tanh()  # B
        return self._gate(self.fuse_words(8 * near.amax(-1) * self.decay[:_CLOSE_TURNS]))

    def _gate(self, scores: Tensor) -> Tensor:
        gates = scores[..., 0].sigmoid()
        return gates * (gates >= self.gamma)  # S' = S × (σ(S) ≥ γ)


class Csn(nn.Module):
    """Contexts are TURNS long, newest first."""

    def __init__(self, level: Level, *, gamma: float = 0.3, eta: float = 0.9) -> None:
        super().__init__()
        self.level = level
        self.select = ContentSelection(gamma, eta)
        self.match = TokenMatch([Words(), States(), Projected(), Attended(across=False), Attended(across=True)])
        self.over_turns, self.over_sentences = Recurrent(MATCH_FEATURES), Recurrent(MATCH_FEATURES)

    def forward(self, context: Texts, document: Texts, replies: Texts) -> Tensor:
        """h1 ⊕ h2, [batch, replies, 2 × NARROW]. Words are matched in the last turns and the likeliest sentences."""
        gates = self.select.sentences(context, document) - 1.0 * ~document.present
        gates, places = gates.topk(min(_CLOSE_SENTENCES, gates.shape[1]))
        context, document = context.first(_CLOSE_TURNS), document.pick(places)
        gates = self.select.words(context, document) if self.level == "word" else gates[..., None].relu()
        with_context = self.over_turns(self.match(context, replies), context.present[:, None])  # M^cr → h1
        with_document = self.over_sentences(
            self.match(document, replies, gates), document.present[:, None]
        )  # M^dr → h2
        return torch.cat([with_context, with_document], -1)


class ReplyRanker(nn.Module):
    """g(c, d, r) as a logit, [batch, replies]: a score from whole texts' vectors, which CSN's matching corrects."""

    def __init__(self, csn: Csn, rank: int = 128) -> None:
        super().__init__()
        self.csn = csn
        self.gist = Gist([0.6, 0.3, 0.5, 0.2], rank)
        self.echo = feed_forward(TURNS + 2)
        self.score, self.say = feed_forward(2 * NARROW), Say()

    def forward(self, context: Texts, document: Texts, replies: Texts) -> Tensor:
        fine = self.say(self.score(self.csn(context, document, replies))[..., 0])
        return torch.masked_fill(self.coarse(context, document, replies) + fine, ~replies.present, ABSENT)

    def coarse(self, context: Texts, document: Texts, replies: Texts) -> Tensor:
        """`replies` may be one row that the whole batch shares."""
        turns, gates = context.vectors, self.csn.select.sentences(context, document)
        wholes = normalize(torch.cat([turns.sum(1, keepdim=True), gates[:, None] @ document.vectors], 1), dim=-1)
        grounded = (cosines(document.vectors, replies.vectors) * gates[:, None]).amax(-1, keepdim=True)
        near = cosines(turns, replies.vectors)
        echo = self.echo(4 * torch.cat([near, near.amax(-1, keepdim=True), 2 * grounded], -1))
        scores: Tensor = self.gist(torch.cat([turns[:, :2], wholes], 1), replies.vectors)
        return torch.add(scores, 4 * (echo + grounded)[..., 0])
