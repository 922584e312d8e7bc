"""Approved answers: which saved reply, if any, fits the conversation well enough to be sent as it is."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from engine.dialogue import Turn
from engine.encoder import Encoder
from engine.knowledge.sentences import split_sentences
from engine.knowledge.terms import terms
from engine.ranking.cues import split_thread
from engine.ranking.reader import Reader
from engine.selection.csn import TURNS, Csn
from engine.selection.texts import Encode, Recent, Texts
from engine.selection.tokens import Salience, closest
from engine.selection.vectors import NARROW, cosines

OPINIONS = 7

_SHORTLIST = 4
_NEAR = 0.35
_PLAUSIBLE = -1.5
_SURE = 2.0
_SOURCE_SENTENCES = 8
_REMEMBERED = 50_000  # Under 1 kB each.


@dataclass(frozen=True)
class Approved:
    reply: str
    question: str = ""
    """The message that it first answered."""
    source: str = ""
    """The excerpt that it rested on."""

    @property
    def is_asked(self) -> bool:
        """False too for a question such as "how much is it?", which says nothing without its conversation."""
        return bool(terms(self.question))

    @property
    def key(self) -> str:
        return self.question if self.is_asked else self.reply

    @property
    def document(self) -> list[str]:
        return split_sentences(self.source or self.reply)[:_SOURCE_SENTENCES]


class Fit(nn.Module):
    """Logits, [batch]. CSN takes an answer's question and its reply as two responses, and its source as the document.

    Answers with a question and those without have a column each in the last layers.
    """

    def __init__(self) -> None:
        super().__init__()
        self.csn, self.salience = Csn("word"), Salience()
        self.matched = nn.Sequential(nn.Dropout(0.3), nn.Linear(2 * 2 * NARROW, 2))
        self.direct = nn.Linear(2 * 9, 2)
        self.verdict = nn.Linear(1 + OPINIONS, 2)

    def forward(self, encode: Encode, contexts: Sequence[Sequence[str]], answers: Sequence[Approved]) -> Tensor:
        context, document = Texts.of(encode, contexts, TURNS), Texts.of(encode, [each.document for each in answers])
        responses, message = Texts.of(encode, [(each.key, each.reply) for each in answers]), context.first(1)
        direct = [
            cosines(message.vectors, responses.vectors),  # [batch, 2, 1]
            self._coverage(message, responses)[:, :, 0],
            self._coverage(responses, message)[:, 0],
        ]
        logits = self.direct(8 * (torch.cat(direct, -1).flatten(1) - 0.5))
        return _own(logits + self.matched(self.csn(context, document, responses).flatten(1)), answers)

    def decide(self, fits: Tensor, opinions: Tensor, answers: Sequence[Approved]) -> Tensor:
        return _own(self.verdict(torch.cat([fits[:, None], opinions], 1)), answers)

    def _coverage(self, left: Texts, right: Texts) -> Tensor:
        """[batch, right, left, 4]: how well the left tokens are matched, on average and at the worst that matters."""
        found, weights = closest(left, right), self.salience(left)[:, None, ..., None]
        worst = ((1 - found) * weights / weights.amax(3, keepdim=True)).amax(3)
        return torch.cat([(found * weights).sum(3), worst], -1)


def opinions(entailment: Encoder, reader: Reader, pairs: Sequence[tuple[str, Approved]]) -> Tensor:
    """[pairs, OPINIONS]: whether message and question entail each other, and whether the reply answers the message.

    Vectors put "turn it on" beside "turn it off". These models tell them apart.
    """
    both = [pair for message, answer in pairs for pair in ((message, answer.key), (answer.key, message))]
    spans = reader([(message, f"{answer.question} {answer.reply}".strip()) for message, answer in pairs])
    entailed = entailment.classify(both).log_softmax(1).view(len(pairs), -1)
    return torch.cat([entailed / 3, torch.tensor([[span.margin / 5] for span in spans])], 1)


class Approver:
    def __init__(self, fit: Fit, encode: Encode, entailment: Encoder, reader: Reader) -> None:
        self._fit, self._encode, self._entailment, self._reader = fit, encode, entailment, reader
        self._vectors = Recent[NDArray[np.float16]](lambda texts: [each.vector for each in encode(texts)], _REMEMBERED)

    def prepare(self, answers: Sequence[Approved]) -> None:
        """Encodes answers ahead of the first message that needs them."""
        self._vectors([answer.key for answer in answers])

    @torch.no_grad()
    def __call__(self, turns: Sequence[Turn], answers: Sequence[Approved]) -> int | None:
        """The place of the answer that fits the last turn."""
        if not turns or not answers or not turns[-1].text.strip():
            return None
        context = [turn.text for turn in reversed(split_thread(turns)[0])]
        keys = torch.from_numpy(np.stack(self._vectors([answer.key for answer in answers]))).float()
        near = (keys @ torch.from_numpy(self._encode(context[:1])[0].vector).float()).topk(min(_SHORTLIST, len(keys)))
        places: list[int] = near.indices[near.values > _NEAR].tolist()
        if not places:
            return None
        fits = self._fit(self._encode, [context] * len(places), [answers[place] for place in places])
        if fits.max() < _PLAUSIBLE:
            return None
        best = places[int(fits.argmax())]
        heard = opinions(self._entailment, self._reader, [(context[0], answers[best])])
        return best if self._fit.decide(fits.max()[None], heard, [answers[best]]) > _SURE else None


def _own(logits: Tensor, answers: Sequence[Approved]) -> Tensor:
    return torch.where(torch.tensor([answer.is_asked for answer in answers]), logits[:, 0], logits[:, 1])
