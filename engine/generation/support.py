"""Step 7 of a reply: whether evidence supports a sentence."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn

from engine.encoder import Encoder
from engine.generation.facts import copies_literals, figures, flips_negation, names
from engine.knowledge.terms import terms, words

ENTAILMENT_MODEL = "cross-encoder/nli-MiniLM2-L6-H768"

_FIRST_PERSON = {"i", "my", "me", "mine", "myself"}
_FEATURES = 11
_CONTRADICTION = 0


@dataclass(frozen=True)
class Claim:
    text: str
    evidence: str
    surroundings: str = ""
    """The rest of the passage, which may give the name that the evidence calls "she"."""
    question: str = ""
    """Its words are no novelty if the passage has them too."""


def keeps_facts(claim: Claim) -> bool:
    """No name, number, date, literal or negation that the source lacks, and no life of the speaker's own."""
    source = f"{claim.evidence} {claim.surroundings}"
    return (
        figures(claim.text) <= figures(claim.evidence)
        and names(claim.text) <= set(terms(source))
        and copies_literals(claim.text, claim.evidence)
        and not flips_negation(claim.text, claim.evidence)
        and _FIRST_PERSON.intersection(words(claim.text)) <= set(words(claim.evidence))
    )


def load_entailment(device: torch.device) -> Encoder:
    return Encoder(ENTAILMENT_MODEL, device, head="AutoModelForSequenceClassification", max_tokens=384)


def support_features(entailment: Encoder, claims: Sequence[Claim]) -> Tensor:
    odds = entailment.classify([(claim.evidence, claim.text) for claim in claims]).softmax(1)
    overlap = torch.tensor([_overlap(claim) for claim in claims])
    return torch.cat([odds, odds.clamp(min=1e-4).log() / 4, overlap], dim=1)


def _overlap(claim: Claim) -> list[float]:
    said, source = words(claim.text), words(claim.evidence)
    content = set(terms(claim.text))
    borrowed = names(claim.text) | set(terms(claim.question))
    novel = content - set(terms(claim.evidence)) - (borrowed & set(terms(claim.surroundings)))
    return [
        len(novel) / len(content) if content else 1.0,
        math.log1p(len(novel)),
        len(set(said) - set(source)) / max(len(set(said)), 1),
        len(set(pairwise(said)) - set(pairwise(source))) / max(len(said) - 1, 1),
        claim.text.rstrip().endswith("?"),
    ]


class SupportScorer(nn.Module):
    """Weighs an entailment model's opinion with word overlap. Above zero means supported."""

    def __init__(self) -> None:
        super().__init__()
        self.weigh = nn.Linear(_FEATURES, 1)

    def forward(self, features: Tensor) -> Tensor:
        logits: Tensor = self.weigh(features)
        return logits[..., 0]


class SupportCheck:
    def __init__(self, entailment: Encoder, scorer: SupportScorer) -> None:
        self._entailment = entailment
        self._scorer = scorer

    def __call__(self, claim: Claim) -> bool:
        """The scorer learned from additions to a source, and would pass the source's own words in a false order."""
        if not keeps_facts(claim):
            return False
        (features,) = support_features(self._entailment, [claim])
        return bool(features[_CONTRADICTION] < 0.5 and self._scorer(features) > 0)
