"""Trains TADM on frozen encoders. The other candidates of a case are its hard negatives."""

import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from torch import Tensor
from tqdm import tqdm

from engine.cases import Case
from engine.encoder import Encoder
from engine.knowledge.documents import Passage
from engine.knowledge.memory_shelf import MemoryShelf
from engine.ranking.candidates import SIGNALS
from engine.ranking.passage_encoding import encode_passages, full_text
from engine.ranking.ranker import CROSS_ENCODER, read, shortlist
from engine.ranking.reader import Reader
from engine.ranking.sketch import Sketcher
from engine.ranking.tadm import Features, Tadm, pad
from engine.settings import DEFAULT_ENCODER
from engine.training.conversations import Suite
from engine.training.memo import Memo
from engine.training.trainer import Plan, save, train

_UNTITLED = 0.3


@dataclass(frozen=True)
class Example:
    suite: str
    case: Case
    question: str
    features: Features
    passages: list[Passage]

    @property
    def relevant(self) -> Tensor:
        return torch.tensor([passage.document in self.case.relevant for passage in self.passages])


@dataclass(frozen=True)
class Lesson:
    """An example as the loss reads it. Each tensor has one value a candidate."""

    features: Features
    likelihood: Tensor
    """Log-likelihood of what was observed, given the candidate: [candidates, observations]. A label is one."""
    weight: float = 1.0
    cross: Tensor | None = None
    """NaN below the shortlist."""


class Workshop:
    """The frozen models, and the folder that keeps what they have computed."""

    def __init__(self, folder: Path, device: torch.device) -> None:
        self.folder = folder
        self.device = device
        self.sketcher = Sketcher(Encoder(DEFAULT_ENCODER, device))
        cross = Encoder(CROSS_ENCODER, device, head="AutoModelForSequenceClassification")
        self._cross = Memo[tuple[str, str], float](
            lambda pairs: cross.classify(pairs)[:, 0].tolist(), folder / "cross.memo"
        )
        self.reader = Memo(Reader(device), folder / "reader.memo")

    def cross(self, pairs: Sequence[tuple[str, str]]) -> Tensor:
        return torch.tensor(self._cross(pairs))[:, None]

    def shelf(self, suite: Suite) -> MemoryShelf:
        return MemoryShelf(
            suite.documents, Memo(partial(encode_passages, self.sketcher), self.folder / "passages.memo")
        )

    def varied_examples(self, suite: Suite) -> list[Example]:
        return self.examples(dataclasses.replace(suite, cases=suite.varied))

    def examples(self, suite: Suite) -> list[Example]:
        path = self.folder / f"{suite.name}.examples"
        kept: list[Example] = torch.load(path, weights_only=False) if path.exists() else []
        if [example.case for example in kept] == suite.cases:
            return kept
        shelf, examples = self.shelf(suite), []
        for case in tqdm(suite.cases, suite.name, mininterval=5):
            reading = read(self.sketcher, case.turns)
            candidates = reading.retrieve([shelf.index])
            passages = [shelf.passages[passage] for passage in candidates.ids]
            features = reading.features(candidates, passages)
            compact = dataclasses.replace(features, states=features.states.half(), closest=features.closest.half())
            examples.append(Example(suite.name, case, reading.question, compact, passages))
        save(examples, path)
        return examples


def train_ranker(workshop: Workshop, suites: Iterable[Suite], out: Path, *, seed: int) -> Tadm:
    examples = [example for suite in suites for example in workshop.varied_examples(suite)]
    answered = [example for example in examples if example.relevant.any()]
    lessons = labelled_lessons(answered)
    scout = fit(lessons, workshop.folder / "shortlister.safetensors", workshop.device, seed=seed, epochs=4)
    return fit(with_cross(workshop, scout, answered, lessons), out / "tadm.safetensors", workshop.device, seed=seed)


def labelled_lessons(examples: Sequence[Example]) -> list[Lesson]:
    return [Lesson(example.features, example.relevant[:, None].float().log()) for example in examples]


def fit(
    lessons: Sequence[Lesson], target: Path, device: torch.device, *, seed: int, epochs: int = 8, matching: bool = True
) -> Tadm:
    torch.manual_seed(seed)
    model = Tadm(lessons[0].features.states.shape[-1], matching=matching).to(device)
    plan = Plan(epochs=epochs, rate=5e-3, seed=seed)
    train(
        model, lessons, partial(_loss, model, device), plan, target, size=lambda lesson: len(lesson.features.segments)
    )
    return model.cpu().requires_grad_(False)


def with_cross(workshop: Workshop, scout: Tadm, examples: Sequence[Example], lessons: Sequence[Lesson]) -> list[Lesson]:
    chosen = [shortlist(scout(Features.stack([example.features]))[0][0]) for example in examples]
    pairs = [
        (example.question, full_text(example.passages[place]))
        for example, places in zip(examples, chosen, strict=True)
        for place in places
    ]
    scores = workshop.cross(pairs)[:, 0].split([len(places) for places in chosen])
    return [
        dataclasses.replace(
            lesson, cross=torch.full((len(lesson.likelihood),), torch.nan).index_put((torch.tensor(places),), found)
        )
        for lesson, places, found in zip(lessons, chosen, scores, strict=True)
    ]


def _loss(model: Tadm, device: torch.device, lessons: list[Lesson]) -> Tensor:
    features = Features.stack([lesson.features for lesson in lessons], device)
    untitled = torch.rand(len(lessons), device=device) < _UNTITLED
    for name in ("named", "name weight"):  # Many real passages have no telling title.
        features.signals[untitled, ..., SIGNALS.index(name)] = 0
    likelihood = pad([lesson.likelihood for lesson in lessons]).clamp(min=-50).to(device)
    weights = torch.tensor([lesson.weight for lesson in lessons], device=device)

    def marginal(scores: Tensor) -> Tensor:
        """Eq. 4.1, with Algorithm 1's weights normalised within the batch."""
        observed = (scores.log_softmax(1)[..., None] + likelihood).logsumexp(1)
        return -(observed.sum(1) * weights).sum() / weights.sum()

    first, states = model(features)
    crosses = [lesson.cross for lesson in lessons if lesson.cross is not None]
    if not crosses:
        return marginal(first)
    cross = pad(crosses).to(device)
    listed = features.present[..., 0] & ~cross.isnan()
    return 0.5 * marginal(first) + marginal(model.rescore(features, first, states, cross.nan_to_num(), listed))
