"""Approved answers: which saved reply, if any, fits the conversation well enough to be sent as it is."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from engine.approvals.store import gist
from engine.dialogue import Turn
from engine.encoder import Encoder
from engine.knowledge.sentences import split_sentences
from engine.knowledge.terms import terms, words
from engine.ranking.cues import split_thread
from engine.ranking.reader import Reader
from engine.selection.csn import TURNS, Csn
from engine.selection.texts import Encode, Recent, Texts
from engine.selection.tokens import Salience, closest
from engine.selection.vectors import NARROW, cosines

OPINIONS = 7

_SIGNS = 2 * 9 + 5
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
    """CSN takes an answer's question and its reply as two responses, and its source as the document.

    Answers with a question and those without have a column each in the last layers.
    """

    def __init__(self) -> None:
        super().__init__()
        self.csn, self.salience = Csn("word"), Salience().requires_grad_(False)
        self.matched = nn.Sequential(nn.Dropout(0.3), nn.Linear(2 * 2 * NARROW, 2))
        self.direct = nn.Linear(_SIGNS, 2)
        self.verdict = nn.Linear(1 + _SIGNS + OPINIONS, 2)

    def forward(self, encode: Encode, contexts: Sequence[Sequence[str]], answers: Sequence[Approved]) -> Tensor:
        """[batch, 1 + signs]: CSN's logit, then the plain signs of a match that it was given."""
        context, document = Texts.of(encode, contexts, TURNS), Texts.of(encode, [each.document for each in answers])
        responses, message = Texts.of(encode, [(each.key, each.reply) for each in answers]), context.first(1)
        near = [
            cosines(message.vectors, responses.vectors),  # [batch, 2, 1]
            self._coverage(message, responses)[:, :, 0],
            self._coverage(responses, message)[:, 0],
        ]
        wording = torch.tensor([_wording(own[0], answer) for own, answer in zip(contexts, answers, strict=True)])
        signs = torch.cat([4 * torch.cat(near, -1).flatten(1) - 2, 2 * wording - 1], 1)
        logits = 2 * self.direct(signs) + self.matched(self.csn(context, document, responses).flatten(1))
        return torch.cat([_own(logits, answers)[:, None], signs], 1)

    def decide(self, fits: Tensor, opinions: Tensor, answers: Sequence[Approved]) -> Tensor:
        """Logits, [batch]."""
        return _own(self.verdict(torch.cat([fits, opinions], 1)), answers)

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
        if alike := [at for at in places if answers[at].is_asked and words(answers[at].question) == words(context[0])]:
            # `_wording` would show the model a question on C# as a perfect match for one on C++.
            return next((at for at in alike if gist(answers[at].question) == gist(context[0])), None)
        fits = self._fit(self._encode, [context] * len(places), [answers[place] for place in places])
        row = int(fits[:, 0].argmax())
        if fits[row, 0] < _PLAUSIBLE:
            return None
        best = places[row]
        heard = opinions(self._entailment, self._reader, [(context[0], answers[best])])
        return best if self._fit.decide(fits[[row]], heard, [answers[best]]) > _SURE else None


def _wording(message: str, answer: Approved) -> list[float]:
    """Content words that one side lacks, and whether both open alike ("how do", "when is")."""
    said, asked = set(terms(message)), set(terms(answer.key))
    new, missing = len(said - asked - set(terms(answer.reply))), len(asked - said)
    swapped = len(said - asked) == missing == 1
    return [min(new, 3) / 3, min(missing, 3) / 3, swapped, said == asked, words(message)[:2] == words(answer.key)[:2]]


def _own(logits: Tensor, answers: Sequence[Approved]) -> Tensor:
    return torch.where(torch.tensor([answer.is_asked for answer in answers]), logits[:, 0], logits[:, 1])
