"""Every model, loaded on the worker thread when it is first needed."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import torch

from engine.device import pick_device
from engine.encoder import Encoder
from engine.generation.foreign_support import ForeignSupportCheck
from engine.generation.generator import Generator, load_generator
from engine.generation.support import SupportCheck, SupportScorer, load_entailment
from engine.knowledge.documents import Encoding, Wording
from engine.knowledge.manual import read_manual
from engine.knowledge.memory_shelf import MemoryShelf
from engine.quotes.recommender import Recommender
from engine.ranking.answer_ranker import AnswerRanker
from engine.ranking.grouping import group_by_meaning
from engine.ranking.intent import IntentClassifier
from engine.ranking.judge import Probe, load_probe
from engine.ranking.languages import MULTILINGUAL_ENCODER
from engine.ranking.meaning import Meaning
from engine.ranking.passage_encoding import encode_passages
from engine.ranking.ranker import CROSS_ENCODER
from engine.ranking.reader import Reader
from engine.ranking.sketch import Sketcher
from engine.ranking.tadm import Tadm
from engine.ranking.verdict import Verdict
from engine.selection.approved import Approver, Fit
from engine.selection.guide import Guide
from engine.selection.names import CROSS_ENCODER_NAME, FOR_QUESTIONS, FOR_REMARKS
from engine.selection.sentences import SentenceScorer, cross_scorer, head_scorer, load_selector
from engine.selection.texts import Encode, remembering
from engine.settings import DEFAULT_ENCODER, Settings
from engine.shipped import load_weights

_WIDTH = 384


class Models:
    def __init__(self, settings: Settings) -> None:
        self.generator_name = settings.model
        self._selector = settings.selector
        self._multilingual = settings.multilingual
        self._weights: Path | None = settings.weights
        self.device: torch.device = pick_device(settings.device)

    def load_for_replies(self) -> None:
        """All but the manual, which is encoded when somebody first asks about Quoth."""
        _ = self.sketcher, self.cross, self.reader, self.support, self.intents, self.tadm, self.answers, self.verdict
        _ = self.probe, self.answer_scorer, self.news_scorer

    def encode_passages(self, wordings: Sequence[Wording]) -> list[Encoding]:
        return encode_passages(self.sketcher, wordings, self.meaning)

    def group(self, texts: Sequence[str]) -> list[list[int]]:
        return group_by_meaning((self.meaning or self.sketcher).encoder.embed(texts))

    @cached_property
    def sketcher(self) -> Sketcher:
        return Sketcher(Encoder(DEFAULT_ENCODER, self.device))

    @cached_property
    def meaning(self) -> Meaning | None:
        return Meaning(Encoder(MULTILINGUAL_ENCODER, self.device)) if self._multilingual else None

    @cached_property
    def manual(self) -> MemoryShelf:
        return MemoryShelf(read_manual(), self.encode_passages)

    @cached_property
    def cross(self) -> Encoder:
        return Encoder(CROSS_ENCODER, self.device, head="AutoModelForSequenceClassification")

    @cached_property
    def reader(self) -> Reader:
        return Reader(self.device)

    @cached_property
    def intents(self) -> IntentClassifier:
        return load_weights(IntentClassifier(_WIDTH), "intents", self._weights)

    @cached_property
    def tadm(self) -> Tadm:
        return load_weights(Tadm(_WIDTH), "tadm", self._weights)

    @cached_property
    def answers(self) -> AnswerRanker:
        return load_weights(AnswerRanker(_WIDTH), "answers", self._weights)

    @cached_property
    def verdict(self) -> Verdict:
        return load_weights(Verdict(), "verdict", self._weights)

    @cached_property
    def texts(self) -> Encode:
        return remembering(self.sketcher.encoder)

    @cached_property
    def answer_scorer(self) -> SentenceScorer:
        return self._scorer(self._selector or FOR_QUESTIONS)

    @cached_property
    def news_scorer(self) -> SentenceScorer:
        return self._scorer(self._selector or FOR_REMARKS)

    @cached_property
    def approver(self) -> Approver:
        return Approver(load_weights(Fit(), "csn", self._weights), self.texts, self.entailment, self.reader)

    @cached_property
    def guide(self) -> Guide:
        return Guide(self.texts, self._weights)

    @cached_property
    def entailment(self) -> Encoder:
        return load_entailment(self.device)

    @cached_property
    def support(self) -> SupportCheck:
        return SupportCheck(self.entailment, load_weights(SupportScorer(), "support", self._weights))

    @cached_property
    def foreign_support(self) -> ForeignSupportCheck:
        assert self.meaning
        return ForeignSupportCheck(self.meaning.encoder)

    @cached_property
    def generator(self) -> Generator:
        return load_generator(self.generator_name, self.device)

    @cached_property
    def probe(self) -> Probe | None:
        return load_probe(self.generator_name, self._weights)

    @cached_property
    def recommender(self) -> Recommender:
        return Recommender(self.device, self._weights)

    def _scorer(self, name: str) -> SentenceScorer:
        if name == CROSS_ENCODER_NAME:
            return cross_scorer(self.cross)
        return head_scorer(load_selector(name, self._weights), self.texts)
