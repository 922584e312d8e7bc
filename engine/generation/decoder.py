"""RAG-Token decoding (eq. 4.1) of many replies at once, with drafts that are verified in the same pass."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from engine.generation.backbone import Backbone, Branch, Feed
from engine.generation.drafts import draft
from engine.generation.references import Choice, References


@dataclass(frozen=True)
class Token:
    id: int
    shares: tuple[float, ...]
    """Each passage's posterior probability of having produced it."""


@dataclass(eq=False)
class Job:
    """One reply: a prompt for each passage, and p(passage | conversation)."""

    prompts: Sequence[list[int]]
    weights: Sequence[float]
    max_tokens: int
    references: References | None = None
    referring: bool = False
    tokens: list[Token] = field(default_factory=list)
    finished: bool = False
    branches: list[Branch] = field(default_factory=list)

    @property
    def reply(self) -> list[int]:
        return [token.id for token in self.tokens]

    @property
    def room(self) -> int:
        """The most tokens that its branches can come to hold."""
        return sum(len(prompt) + self.max_tokens for prompt in self.prompts)


class Decoder:
    """Takes the mixture's likeliest token, unless it refers to a span of the evidence.

    A draft changes how many tokens a pass yields, never which.
    """

    def __init__(self, backbone: Backbone, stops: Collection[int], *, drafts: bool = True, refers: bool = True) -> None:
        self.backbone = backbone
        self._stops = stops
        self._draft_rows = backbone.cheap_rows if drafts else 0
        self._refers = refers

    def step(self, jobs: Sequence[Job]) -> None:
        """One pass, which gives every job at least one more token or finishes it."""
        limit = self._draft_rows // sum(len(job.prompts) for job in jobs)
        guesses = [self._guess(job, limit) for job in jobs]
        feeds = []
        for job, guess in zip(jobs, guesses, strict=True):
            job.branches = job.branches or [Branch() for _ in job.prompts]
            for branch, prompt in zip(job.branches, job.prompts, strict=True):
                fresh = [job.tokens[-1].id] if job.tokens else prompt
                feeds.append(Feed(branch, fresh + guess, 1 + len(guess)))
        logits = iter(self.backbone.forward(feeds))
        for job, guess in zip(jobs, guesses, strict=True):
            self._accept(job, guess, torch.stack([next(logits) for _ in job.branches]))

    def release(self, job: Job) -> None:
        for branch in job.branches:
            self.backbone.rewind(branch, 0)

    def _guess(self, job: Job, limit: int) -> list[int]:
        """A span that has begun is drafted to its end, so one pass copies it. The prompt knows its last token best."""
        if not job.tokens:
            return []
        reply, limit = job.reply, min(limit, job.max_tokens - len(job.tokens) - 1)
        span = job.references.rest(reply)[:-1][:limit] if job.references and self._refers else []
        return span + draft(job.prompts[0], reply + span, limit - len(span))

    def _choose(self, job: Job, mixture: Tensor, likeliest: int) -> Choice:
        if job.references and self._refers:
            return job.references.choose(job.reply, mixture, likeliest, referring=job.referring)
        return Choice(likeliest)

    def _accept(self, job: Job, guess: list[int], logits: Tensor) -> None:
        joint = logits.softmax(-1) * logits.new_tensor(job.weights)[:, None, None]  # [passages, rows, vocabulary]
        mixtures = joint.sum(0)  # eq. 4.1
        for row, likeliest in enumerate(mixtures.argmax(1).tolist()):
            choice = self._choose(job, mixtures[row], likeliest)
            token, job.referring = choice.token, choice.referring
            if token in self._stops:
                job.finished = True
                return
            shares = [share + 1e-30 for share in joint[:, row, token].tolist()]
            job.tokens.append(Token(token, tuple(share / sum(shares) for share in shares)))
            if guess[row : row + 1] != [token]:
                break
        job.finished = len(job.tokens) >= job.max_tokens
        for branch, prompt in zip(job.branches, job.prompts, strict=True):
            self.backbone.rewind(branch, len(prompt) + len(job.tokens) - 1)
