"""What the language model is told. The instruction and examples are read once, at start, and cost no reply any time.

The judge's probe reads states that depend on them, and must be trained again when they change.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

MAX_REPLY_TOKENS = 96
THINK, THOUGHT = "<think>", "</think>"
LENGTH = "Answer in one or two short sentences."
INSTRUCTION = f"You answer from the source, in the source's own words, leaving out what was not asked. {LENGTH}"
KEEP_TO_SOURCE = "Answer with the source's words only."
"""Only for sentences that were selected. Given a whole passage, a small model that is told so copies the wrong one."""

_CONTROL = re.compile(r"(?<=<)(?=[|｜/\w][^<>\s]{0,40}>)|(?<=\[)(?=/?[A-Z_]{3,}\])")


@dataclass(frozen=True)
class Prompt:
    message: str
    sources: Sequence[str] = ("none. Answer from what you know.",)
    weights: Sequence[float] = (1.0,)
    """p(passage | conversation), for each source."""
    earlier: str = ""

    @property
    def branches(self) -> list[str]:
        return [request(self.message, source, earlier=self.earlier) for source in self.sources]

    @property
    def concatenated(self) -> str:
        return request(self.message, "\n".join(self.sources), earlier=self.earlier)


@dataclass(frozen=True)
class Sentence:
    """One that the model wrote."""

    text: str
    shares: Sequence[float]
    """Each source's mean share of its tokens."""
    is_whole: bool = True
    """False while the model is still writing it."""


def request(message: str, source: str, *, earlier: str = "") -> str:
    return f"Source: {source}\n" + (f"Earlier: {earlier}\n" if earlier else "") + f"User: {message}"


def messages(instruction: str, examples: Sequence[tuple[str, str]], last: str) -> list[dict[str, str]]:
    turns = [text for example in examples for text in example] + [last]
    chat = [{"role": "assistant" if place % 2 else "user", "content": text} for place, text in enumerate(turns)]
    return [{"role": "system", "content": instruction}, *chat]


def defused(text: str) -> str:
    """For a tokenizer that is not ours: a space breaks up whatever is shaped like a template's control token."""
    return _CONTROL.sub(" ", text)


def without_reasoning(text: str) -> str:
    """Whether or not the reasoning has ended."""
    return text.rpartition(THOUGHT)[2].partition(THINK)[0].lstrip()


EXAMPLES = (
    (
        request(
            "who was the architect",
            "Sydney Opera House: Opened in 1973 after long delays, it was designed by Jørn Utzon, who never saw it.",
        ),
        "It was designed by Jørn Utzon.",
    ),
    (
        request(
            "Can I sell my old keyboard here?",
            "To keep chat tidy, sales are allowed only in #market. Each post must state a price.",
        ),
        "Sales are allowed only in #market, and each post must state a price.",
    ),
    (
        request(
            "What was the main reason that the builders stopped work on the tower?",
            "After the third floor, construction was halted for a century because of war, and the soil settled.",
        ),
        "Construction was halted because of war.",
    ),
    (
        request("I saw an octopus today!", "Octopus: It has three hearts, two of which pump blood through the gills."),
        "An octopus has three hearts, two of which pump blood through the gills.",
    ),
)
