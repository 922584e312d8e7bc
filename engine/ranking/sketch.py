"""A text as the matching layers see it: one vector, its first tokens and its salient tokens."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from tokenizers import Encoding
from torch import Tensor

from engine.encoder import Encoder, mean_pool
from engine.knowledge.terms import STOPWORDS

LEADING_TOKENS = 16
SALIENT_TOKENS = 96


@dataclass(frozen=True)
class Sketch:
    leading: Tensor
    """[tokens, width]"""
    salient: Tensor
    """[tokens, width]"""

    def pack(self) -> bytes:
        """Signs alone are kept: a bit a dimension."""
        return bytes([len(self.leading)]) + np.packbits(torch.cat([self.leading, self.salient]).numpy() > 0).tobytes()

    @classmethod
    def unpack(cls, data: bytes, width: int) -> Self:
        bits = torch.from_numpy(np.unpackbits(np.frombuffer(data, np.uint8, offset=1))).view(-1, width)
        states = (bits * 2.0 - 1) / width**0.5
        return cls(states[: data[0]], states[data[0] :])


class Sketcher:
    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder
        pieces = {token: piece.strip("#▁Ġ").lower() for piece, token in encoder.tokenizer.get_vocab().items()}
        self._content = {token for token, piece in pieces.items() if piece.isalnum() and piece not in STOPWORDS}

    def __call__(self, texts: Sequence[str], *, max_tokens: int = 256) -> tuple[Tensor, list[Sketch]]:
        """Unit vectors, [texts, width], and sketches, all on the CPU."""
        encodings = self.encoder.tokenize(texts)
        for encoding in encodings:
            encoding.truncate(max_tokens)
        vectors = torch.zeros(len(texts), self.encoder.model.config.hidden_size)
        sketches: dict[int, Sketch] = {}
        for batch, output in self.encoder.run(encodings):
            vectors[batch.rows] = mean_pool(output.last_hidden_state, batch.mask).cpu()
            for row, states in zip(batch.rows, output.last_hidden_state.float().cpu(), strict=True):
                sketches[row] = self.sketch(texts[row], encodings[row], states)
        return vectors, [sketches[row] for row in range(len(texts))]

    def sketch(self, text: str, encoding: Encoding, states: Tensor) -> Sketch:
        return Sketch(states[: min(len(encoding), LEADING_TOKENS)].clone(), states[self._salient(text, encoding)])

    def _salient(self, text: str, encoding: Encoding) -> Tensor:
        """The salient-token checker (§4.2.2): the first use of each content word, and names such as "US"."""
        first: dict[int, int] = {}
        for place, (token, (start, end)) in enumerate(zip(encoding.ids, encoding.offsets, strict=True)):
            if token in self._content or (end - start > 1 and text[start:end].isupper()):
                first.setdefault(token, place)
        return torch.tensor(list(first.values())[:SALIENT_TOKENS], dtype=torch.long)
