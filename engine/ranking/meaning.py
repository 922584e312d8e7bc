"""The multilingual encoder, which puts a sentence and its translations in one place."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import torch
from torch import Tensor
from torch.nn.functional import max_pool1d, normalize

from engine.encoder import Encoder, mean_pool
from engine.knowledge.documents import Passage
from engine.knowledge.sentences import split_sentences
from engine.knowledge.terms import units
from engine.ranking.languages import ENGLISH, Language, is_asked

_TEXTS_KEPT = 256
_WINDOW = 64  # Tokens. Without one, a long passage would have a match for everything.
_COURTEOUS_WORDS = 8
_COURTEOUS = 0.8
_PLAINLY_COURTEOUS = 0.88
_COURTESIES = {
    phrase: kind
    for kind, listed in {
        "greeting": "Hello|Hi everyone|Good morning|Good evening|How are you?|Hello, how are you?",
        "thanks": "Thanks|Thank you|Thank you very much|Thank you for your help|Thanks for the answer",
        "farewell": "Goodbye|See you later|See you tomorrow|Good night",
        "acknowledgement": "Yes|No|OK|I understand|Great",
        "identity": "Who are you?|What can you do?",
    }.items()
    for phrase in listed.split("|")
}


@dataclass(frozen=True)
class Gist:
    """A question, as this encoder reads it."""

    vector: Tensor  # [width]
    tokens: Tensor  # [tokens, width]
    weights: Tensor
    """[tokens]: each one's share of the letters outside small words."""


@dataclass(frozen=True)
class Match:
    sentences: list[float]
    """The cosine of each of the passage's sentences to the question."""
    aligned: float
    """The mean cosine of the question's tokens to their nearest in one stretch: shared words, in any language."""


class Meaning:
    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder
        self._read = lru_cache(_TEXTS_KEPT)(self._read_sentences)

    def gist(self, question: str, language: Language) -> Gist:
        (encoding,) = self.encoder.tokenize([question])
        ((batch, output),) = self.encoder.run([encoding])
        content = language.content(question)
        letters = torch.tensor([float(sum(map(str.isalnum, content[start:end]))) for start, end in encoding.offsets])
        tokens = normalize(output.last_hidden_state[0, : len(encoding)].float().cpu())
        return Gist(mean_pool(output.last_hidden_state, batch.mask)[0].cpu(), tokens, normalize(letters, p=1, dim=0))

    def match(self, gist: Gist, passage: Passage) -> Match:
        vectors, tokens = self._read(passage.text)
        nearest = max_pool1d(gist.tokens @ tokens.float().T, min(_WINDOW, len(tokens)), stride=1)  # [tokens, windows]
        if label := " ".join(filter(None, (passage.title.strip(), passage.heading))):
            nearest = nearest.maximum((gist.tokens @ self._read(label)[1].float().T).amax(1, keepdim=True))
        return Match((vectors @ gist.vector).tolist(), float((gist.weights @ nearest).max()))

    def courtesy(self, text: str, language: Language) -> str | None:
        """Which one the text means, in whatever language and wording."""
        if len(units(text)) > _COURTEOUS_WORDS:
            return None
        cosine, nearest = (self._courtesies @ self.encoder.embed([text])[0]).max(0)
        least = _PLAINLY_COURTEOUS if is_asked(text) or (language is ENGLISH and text.isascii()) else _COURTEOUS
        return list(_COURTESIES.values())[nearest] if cosine > least else None

    def _read_sentences(self, text: str) -> tuple[Tensor, Tensor]:
        """Unit vectors of the sentences, and of all their tokens."""
        encodings = self.encoder.tokenize(split_sentences(text) or [text])
        vectors, tokens = torch.zeros(len(encodings), self.encoder.model.config.hidden_size), {}
        for batch, output in self.encoder.run(encodings):
            vectors[batch.rows] = mean_pool(output.last_hidden_state, batch.mask).cpu()
            for row, states in zip(batch.rows, output.last_hidden_state, strict=True):
                tokens[row] = states[: len(encodings[row])]
        return vectors, normalize(torch.cat([tokens[row] for row in sorted(tokens)]).float()).half().cpu()

    @cached_property
    def _courtesies(self) -> Tensor:
        return self.encoder.embed(list(_COURTESIES))


def side_by_side(english: Tensor | None, multilingual: Tensor | None) -> Tensor:
    """A passage's stored vector holds both encoders'. A query fills one half, and so meets only that half."""
    blank = torch.zeros_like(next(half for half in (english, multilingual) if half is not None))
    return torch.cat([blank if half is None else half for half in (english, multilingual)], dim=1)
