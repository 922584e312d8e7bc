"""Steps 1 to 3 of a reply: read the conversation, retrieve candidates, rank them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from engine.dialogue import Turn
from engine.knowledge.documents import Passage
from engine.knowledge.index import ShelfIndex
from engine.knowledge.terms import terms, words
from engine.ranking.candidates import SIGNALS, Candidates, find_candidates
from engine.ranking.cues import Cue, previous_message, read_cues
from engine.ranking.matching import align
from engine.ranking.passage_encoding import full_text
from engine.ranking.sketch import Sketch, Sketcher
from engine.ranking.tadm import Features, Tadm

CROSS_ENCODER = "cross-encoder/ms-marco-MiniLM-L6-v2"
SHORTLIST = 8

_EXTRA_SAY = 0.3
_CUE_TOKENS = 96
_QUESTION_WORDS = 64
_SLIGHT_WORDS = 3

CrossScorer = Callable[[Sequence[tuple[str, str]]], Tensor]


@dataclass(frozen=True)
class Reading:
    cues: list[Cue]
    vectors: Tensor
    sketches: list[Sketch]

    @property
    def question(self) -> str:
        """The message or, of a long one, both ends: that is where people ask."""
        said, half = self.cues[0].text.split(), _QUESTION_WORDS // 2
        return " ".join(said if len(said) <= _QUESTION_WORDS else said[:half] + said[-half:])

    @property
    def earlier(self) -> str:
        """The asker's previous message, if this one is too slight to stand alone."""
        said = words(self.cues[0].text)
        if len(said) > _SLIGHT_WORDS and said[0] not in ("and", "but") and said[1] != "about":
            return ""
        return previous_message(self.cues)

    def retrieve(self, indexes: Sequence[ShelfIndex]) -> Candidates:
        return find_candidates(self.cues, self.vectors.numpy(), indexes)

    def features(self, candidates: Candidates, passages: Sequence[Passage]) -> Features:
        sketches = [Sketch.unpack(passage.sketch, self.vectors.shape[1]) for passage in passages]
        features = Features.of(self.cues, self.vectors, candidates, align(self.sketches, sketches))
        # The index knows titles alone, but a message may name a section as well: "how do I install it?"
        said, named = set(terms(self.cues[0].text)), features.signals[:, 0, SIGNALS.index("named")]
        headings = [set(terms((passage.heading or "").rpartition(" › ")[2])) for passage in passages]
        named.clamp_(min=torch.tensor([len(heading & said) / max(len(heading), 1) for heading in headings]))
        return features


@dataclass(frozen=True)
class Ranked:
    passage: Passage
    probability: float
    """p(passage | conversation); zero below the shortlist."""
    cross: float
    """The cross-encoder's score against the message alone."""
    signals: Tensor
    """[cues, SIGNALS]"""


def read(sketcher: Sketcher, turns: Sequence[Turn]) -> Reading:
    cues = read_cues(turns)
    return Reading(cues, *sketcher([cue.text for cue in cues], max_tokens=_CUE_TOKENS))


def shortlist(first: Tensor) -> list[int]:
    return first.topk(min(SHORTLIST, len(first))).indices.tolist()


def rank(
    model: Tadm, cross: CrossScorer, question: str, features: Features, passages: Sequence[Passage]
) -> list[Ranked]:
    batch = Features.stack([features])
    first, states = model(batch)
    chosen = shortlist(first[0])
    scores, listed = torch.zeros_like(first), torch.zeros_like(first, dtype=torch.bool)
    scores[0, chosen] = cross([(question, full_text(passages[place])) for place in chosen])[:, 0]
    listed[0, chosen] = True
    # Much of the training data is reviews, which the cross-encoder misjudges. Where it is sure, it has earned more say.
    say = _EXTRA_SAY * torch.sigmoid(scores[listed].max() / 2)
    probabilities = (model.rescore(batch, first, states, scores, listed) + say * scores)[0].softmax(0).tolist()
    order = sorted(range(len(passages)), key=lambda place: (probabilities[place], float(first[0, place])), reverse=True)
    return [Ranked(passages[at], probabilities[at], float(scores[0, at]), features.signals[at]) for at in order]
