"""Word-by-word matching, shared by SMN, DAM, KEHNN, CSN and KPN. They differ in their views of the tokens.

A view takes M left and N right texts, and gives both sides' tokens as [batch, N or 1, M or 1, TOKENS, width].
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool2d, normalize

from engine.selection.texts import TOKEN_WIDTH, TOKENS, Texts
from engine.selection.vectors import ABSENT, NARROW, Narrow

_FILTERS = 8
MATCH_FEATURES = 2 * _FILTERS

Sides = tuple[Tensor, Tensor]


def _crossed(left: Tensor, right: Tensor) -> Sides:
    return left[:, None], right[:, :, None]


def _grid(left: Tensor, right: Tensor) -> Tensor:
    """[batch, N, M, left tokens, right tokens]"""
    return torch.einsum("bnmid,bnmjd->bnmij", left, right)


def closest(left: Texts, right: Texts) -> Tensor:
    """[batch, N, M, TOKENS, 2]: each left token's best cosine in each right text, by word and by state."""
    views = ((left.words, right.words), (left.states, right.states))
    return torch.stack([_grid(*_crossed(*view)).amax(-1) for view in views], -1).relu()


class Words(nn.Module):
    def forward(self, left: Texts, right: Texts) -> Sides:
        return _crossed(left.words, right.words)  # Eq. 3.12, 3.25


class States(nn.Module):
    def forward(self, left: Texts, right: Texts) -> Sides:
        return _crossed(left.states, right.states)  # Eq. 3.13, 3.26


class Projected(nn.Module):
    """The talk's bilinear match, u A r, with A of low rank."""

    def __init__(self) -> None:
        super().__init__()
        self.left, self.right = Narrow(TOKEN_WIDTH, dropout=0), Narrow(TOKEN_WIDTH, dropout=0)

    def forward(self, left: Texts, right: Texts) -> Sides:
        return _crossed(self.left(left.states) / NARROW, self.right(right.states))


class _Attentive(nn.Module):
    """A Transformer layer, whose keys may be another text's."""

    def __init__(self) -> None:
        super().__init__()
        self.query = nn.Linear(NARROW, NARROW)
        self.forth = nn.Sequential(nn.Linear(NARROW, NARROW), nn.ReLU(), nn.Linear(NARROW, NARROW))

    def forward(self, tokens: Tensor, keys: Tensor, ids: Tensor) -> Tensor:
        attention = (_grid(self.query(tokens), keys) + ABSENT * (ids < 0)[..., None, :]).softmax(-1)
        tokens = tokens + torch.einsum("bnmij,bnmjd->bnmid", attention, keys)
        return normalize(tokens + self.forth(tokens), dim=-1)


class Attended(nn.Module):
    """Each side after it attends to itself (eq. 3.16, 3.18, 3.19) or to the other (eq. 3.17, 3.20, 3.21)."""

    def __init__(self, *, across: bool) -> None:
        super().__init__()
        self.across = across
        self.narrow, self.attend = Narrow(TOKEN_WIDTH, dropout=0), _Attentive()

    def forward(self, left: Texts, right: Texts) -> Sides:
        tokens = _crossed(self.narrow(left.states), self.narrow(right.states))
        ids, key = _crossed(left.ids, right.ids), int(self.across)
        return self.attend(tokens[0], tokens[key], ids[key]), self.attend(tokens[1], tokens[1 - key], ids[1 - key])


class KnowledgeGated(nn.Module):
    """KEHNN's words, each mixed with its text's topic. The text's own vector stands for the topic."""

    def __init__(self) -> None:
        super().__init__()
        self.word, self.topic = Narrow(TOKEN_WIDTH, dropout=0), Narrow()
        self.word_gate, self.topic_gate = nn.Linear(NARROW, NARROW), nn.Linear(NARROW, NARROW)

    def forward(self, left: Texts, right: Texts) -> Sides:
        return _crossed(self._enhanced(left), self._enhanced(right))  # Eq. 3.27

    def _enhanced(self, texts: Texts) -> Tensor:
        words, topic = self.word(texts.words), self.topic(texts.vectors)[:, :, None]
        gate = torch.sigmoid(self.word_gate(words) + self.topic_gate(topic))  # Eq. 3.24
        return normalize(gate * words + (1 - gate) * topic, dim=-1)  # Eq. 3.23


class Salience(nn.Module):
    """How much each token counts in its text, [batch, texts, TOKENS]. At first, rarer tokens count for more."""

    def __init__(self) -> None:
        super().__init__()
        self.rarity = nn.Parameter(torch.tensor(0.2))
        self.meaning = nn.Parameter(torch.zeros(TOKEN_WIDTH))

    def forward(self, texts: Texts) -> Tensor:
        logits = 4 * (self.rarity * texts.ids.clamp(min=1).log() + texts.states @ self.meaning)
        return logits.masked_fill(texts.ids < 0, ABSENT).softmax(-1) * texts.present[..., None]


class TokenMatch(nn.Module):
    """A matrix for each view, then convolution and pooling (eq. 3.14, 3.22, 3.28)."""

    def __init__(self, views: Sequence[nn.Module]) -> None:
        super().__init__()
        self.views = nn.ModuleList(views)
        self.salience = Salience()
        self.convolve = nn.Conv2d(len(views), _FILTERS, 3, padding=1)
        nn.init.dirac_(self.convolve.weight[: len(views)])  # The first filters pass their matrix on as it is.

    def forward(self, left: Texts, right: Texts, gates: Tensor | None = None) -> Tensor:
        """[batch, N, M, MATCH_FEATURES]. `gates`, [batch, M, TOKENS or 1], scale the left tokens."""
        rows, columns = _crossed((left.ids >= 0) * (1.0 if gates is None else gates), right.ids >= 0)
        scale = rows[..., None] * columns[..., None, :]
        grids = torch.stack([_grid(*view(left, right)) * scale for view in self.views], -1)
        found = self.convolve(grids.flatten(0, 2).permute(0, 3, 1, 2))  # [pairs, filters, TOKENS, TOKENS]
        features = [
            (max_pool2d(found, window).flatten(2).unflatten(0, grids.shape[:3]).relu() * weights[..., None, :]).sum(-1)
            for window, weights in zip(
                ((1, TOKENS), (TOKENS, 1)), _crossed(self.salience(left), self.salience(right)), strict=True
            )
        ]
        return 4 * torch.cat(features, -1)
