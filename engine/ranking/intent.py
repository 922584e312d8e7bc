"""What kind of message this is: small talk of some sort, a remark, or a request for information."""

from enum import StrEnum
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from engine.knowledge.terms import terms, words
from engine.ranking.sketch import Sketch

_KEYWORDS = 6
_WONDERING = {"who", "what", "whats", "when", "where", "why", "how", "which"}
_ASKING = {"is", "are", "do", "does", "did", "can", "could", "should", "will"}
_SUBJECTS = {"i", "you", "u", "we", "he", "she", "they", "there"}
_ORDERING = {"tell", "explain", "describe", "summarise", "summarize", "list", "give", "show", "compare"}
_SPEAKER = {"i", "we", "they", "people", "the", "my"}


class Intent(StrEnum):
    QUESTION = "question"
    QUOTH = "quoth"
    """A question about this bot."""
    MORE = "more"
    REMARK = "remark"
    GREETING = "greeting"
    THANKS = "thanks"
    FAREWELL = "farewell"
    WELLBEING = "wellbeing"
    ACKNOWLEDGEMENT = "acknowledgement"
    COMPLAINT = "complaint"
    PERSONAL = "personal"
    IDENTITY = "identity"


def is_order(text: str) -> bool:
    """A request for information in the imperative, which has neither a question mark nor a question word."""
    said = words(text)
    return not _ORDERING.isdisjoint(said[:2]) and _SPEAKER.isdisjoint(said[:1])


def is_statement(text: str) -> bool:
    """By its form. One that reports a problem is looked up as a question, but it asked nothing that can be refused."""
    said = words(text)
    return (
        "?" not in text
        and len(said) > _KEYWORDS
        and said[0] not in _ASKING
        and not any(verb in _ASKING and subject in _SUBJECTS for verb, subject in pairwise(said))
        and not is_order(text)
        and _WONDERING.isdisjoint(said)
    )


def intent_features(text: str, vector: Tensor, sketch: Sketch) -> Tensor:
    """The pooled vector mostly tells the subject; the first tokens tell what the message does with it."""
    said = words(text)
    opening = normalize(sketch.leading[1:4].mean(0), dim=0) - vector
    form = normalize(sketch.leading.mean(0), dim=0) - normalize(sketch.salient.sum(0), dim=0)
    shape = [
        "?" in text,
        not {"you", "your", "u", "ur", "yourself"}.isdisjoint(said),
        not {"i", "my", "im", "we"}.isdisjoint(said),
        not _WONDERING.isdisjoint(said[:3]),
        min(len(terms(text)), 6) / 6,
        min(len(said), 20) / 20,
    ]
    return torch.cat([vector, opening, form, 0.4 * torch.tensor(shape)])


class IntentClassifier(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Dropout(0.3), nn.Linear(3 * width + 6, 96), nn.GELU(), nn.Linear(96, len(Intent))
        )

    def forward(self, features: Tensor) -> Tensor:
        logits: Tensor = self.layers(4 * features)
        return logits

    def odds(self, features: Tensor) -> dict[Intent, float]:
        return dict(zip(Intent, self(features).softmax(0).tolist(), strict=True))
