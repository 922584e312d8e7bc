"""Texts as the heads see them: a vector, and a few narrow tokens."""

from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Generic, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import normalize

from engine.encoder import Encoder, mean_pool

WIDTH = 384
TOKEN_WIDTH = 128
TOKENS = 24

_READ_TOKENS = 96
_REMEMBERED = 2048  # At most 13 kB each.

Value = TypeVar("Value")


@dataclass(frozen=True)
class Encoded:
    vector: NDArray[np.float16]
    """[WIDTH], of unit length."""
    tokens: NDArray[np.float16]
    """[2, tokens, TOKEN_WIDTH]: word embeddings, then the last layer's states, each of unit length."""
    ids: NDArray[np.int64]


Encode = Callable[[Sequence[str]], Sequence[Encoded]]


def encode(encoder: Encoder, texts: Sequence[str]) -> list[Encoded]:
    """A long text keeps its rarest tokens, in order. Vocabularies list their pieces from common to rare."""
    encodings = encoder.tokenize(texts)
    for encoding in encodings:
        encoding.truncate(_READ_TOKENS)
    found: dict[int, Encoded] = {}
    for batch, output in encoder.run(encodings):
        vectors = mean_pool(output.last_hidden_state, batch.mask).half().cpu().numpy()
        layers = torch.stack([encoder.model.get_input_embeddings()(batch.inputs["input_ids"]), output[0]], 1)
        tokens = normalize(layers[..., :TOKEN_WIDTH].float(), dim=-1).half().cpu().numpy()
        for place, row in enumerate(batch.rows):
            ids = np.array(encodings[row].ids)
            ordinary = np.flatnonzero(np.logical_not(encodings[row].special_tokens_mask))
            kept = np.sort(ordinary[np.argsort(-ids[ordinary], kind="stable")[:TOKENS]]) if len(ordinary) else [0]
            found[row] = Encoded(vectors[place].copy(), tokens[place][:, kept], ids[kept])
    return [found[row] for row in range(len(texts))]


class Recent(Generic[Value]):
    """Computes only for texts that it has not met lately. It belongs to the worker thread."""

    def __init__(self, compute: Callable[[Sequence[str]], Sequence[Value]], size: int) -> None:
        self._compute, self._size = compute, size
        self._known: OrderedDict[str, Value] = OrderedDict()

    def __call__(self, texts: Sequence[str]) -> list[Value]:
        if missing := [text for text in dict.fromkeys(texts) if text not in self._known]:
            self._known.update(zip(missing, self._compute(missing), strict=True))
        found = [self._known[text] for text in texts]
        for text in texts:
            self._known.move_to_end(text)
        while len(self._known) > self._size:
            self._known.popitem(last=False)
        return found


def remembering(encoder: Encoder) -> Encode:
    return Recent(partial(encode, encoder), _REMEMBERED)


class Texts:
    """A batch of lists of texts, padded with zeros. Tokens are gathered only if a head asks for them."""

    def __init__(self, rows: Sequence[Sequence[Encoded]], size: int | None = None) -> None:
        self._rows = [row[:size] for row in rows]
        self._shape = (len(rows), size or max(1, *map(len, rows)))
        self._cells = [(row, place, text) for row, texts in enumerate(self._rows) for place, text in enumerate(texts)]
        self.present = torch.arange(self._shape[1]) < torch.tensor([len(row) for row in self._rows])[:, None]

    @classmethod
    def of(cls, encode: Encode, rows: Sequence[Sequence[str]], size: int | None = None) -> "Texts":
        found = iter(encode([text for row in rows for text in row[:size]]))
        return cls([[next(found) for _ in row[:size]] for row in rows], size)

    def first(self, size: int) -> "Texts":
        return Texts(self._rows, size)

    def pick(self, places: Tensor) -> "Texts":
        """`places` is [batch, size], with any that point at padding last."""
        chosen = zip(self._rows, places.tolist(), strict=True)
        return Texts([[row[place] for place in own if place < len(row)] for row, own in chosen], places.shape[1])

    @cached_property
    def vectors(self) -> Tensor:
        """[batch, texts, WIDTH]"""
        table = np.zeros((*self._shape, WIDTH), np.float16)
        for row, place, text in self._cells:
            table[row, place] = text.vector
        return torch.from_numpy(table).float()

    @cached_property
    def ids(self) -> Tensor:
        """[batch, texts, TOKENS], -1 where there is no token."""
        table = np.full((*self._shape, TOKENS), -1)
        for row, place, text in self._cells:
            table[row, place, : len(text.ids)] = text.ids
        return torch.from_numpy(table)

    @property
    def words(self) -> Tensor:
        """[batch, texts, TOKENS, TOKEN_WIDTH]"""
        return self._tokens[0]

    @property
    def states(self) -> Tensor:
        """[batch, texts, TOKENS, TOKEN_WIDTH]"""
        return self._tokens[1]

    @cached_property
    def _tokens(self) -> Tensor:
        table = np.zeros((2, *self._shape, TOKENS, TOKEN_WIDTH), np.float16)
        for row, place, text in self._cells:
            table[:, row, place, : len(text.ids)] = text.tokens
        return torch.from_numpy(table).float()
