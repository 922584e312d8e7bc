"""Step 6 of a reply: the model's words, a sentence at a time."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from statistics import fmean

from engine.generation.batching import Batcher
from engine.generation.decoder import Job, Token
from engine.generation.generator import Generator
from engine.generation.prompts import MAX_REPLY_TOKENS, Prompt, Sentence
from engine.generation.references import References
from engine.knowledge.sentences import split_sentences
from engine.worker import Worker

MAX_PROMPT_TOKENS = 400


class Writer:
    def __init__(self, generator: Generator, worker: Worker) -> None:
        self._template = generator.template
        self._batcher = Batcher(generator.decoder, worker)

    async def write(self, prompt: Prompt) -> AsyncGenerator[Sentence, None]:
        """Each sentence as it grows, and then whole, unless the token limit cuts it short."""
        branches = [self._template.prompt(text, MAX_PROMPT_TOKENS) for text in prompt.branches]
        references = References(prompt.sources, self._template.encode, self._template.decode)
        job = Job(branches, prompt.weights, MAX_REPLY_TOKENS, references)
        told = start = 0
        async with aclosing(self._batcher.stream(job)) as stream:
            async for tokens, finished in stream:
                sentences = self._sentences(tokens)
                whole = len(sentences) if finished and len(tokens) < job.max_tokens else len(sentences) - 1
                while told < whole:
                    told += 1
                    ends = (
                        end for end in range(start + 1, len(tokens)) if len(self._sentences(tokens[: end + 1])) > told
                    )
                    own = tokens[start : next(ends, len(tokens))] or tokens[-1:]
                    start += len(own)
                    yield Sentence(sentences[told - 1], _shares(own))
                if told < len(sentences):
                    yield Sentence(sentences[told], _shares(tokens[start:] or tokens), is_whole=False)

    def _sentences(self, tokens: Sequence[Token]) -> list[str]:
        return split_sentences(self._template.decode([token.id for token in tokens]))


def _shares(tokens: Sequence[Token]) -> list[float]:
    return [fmean(column) for column in zip(*(token.shares for token in tokens), strict=True)]
