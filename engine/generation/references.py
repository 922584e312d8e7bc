"""RefNet's choice, once a reply has begun a literal of its evidence: refer to that span, or go on generating."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import regex
from torch import Tensor

from engine.generation.facts import literals

_ODDS_OF_REFERRING = 20  # A reply that leaves a literal half-way has most often miscopied it.
_MARKS = ("", ".", ",")  # A span's last character may share a token with the mark after it.
_BEGUN = regex.compile(r"`|(?=..)(?=.*[\p{L}\p{N}]).*[^\p{L} ]")
_WITHIN_WORD = regex.compile(r"[\w/.-]|\d[,:]", regex.REVERSE)


@dataclass(frozen=True)
class Choice:
    token: int
    referring: bool = False
    """The span was chosen over the model's own token, so the rest of it follows whatever the model prefers."""


class References:
    """It reads text, since a reply need not cut a span into the tokens that the prompt did."""

    def __init__(
        self, evidence: Sequence[str], encode: Callable[[str], list[int]], decode: Callable[[Sequence[int]], str]
    ) -> None:
        self._evidence = "\n".join(evidence)
        self._spans = sorted({span for text in evidence for span in literals(text)})
        self._encode = encode
        self._decode = decode

    def choose(self, reply: list[int], mixture: Tensor, likeliest: int, *, referring: bool) -> Choice:
        """`mixture` is the next token's distribution. `referring` is what the last choice said."""
        text, rests = self._unfinished(reply)
        if not rests:
            return Choice(likeliest)
        added = self._decode([*reply, likeliest])[len(text) :]
        if added and any(rest.startswith(added) or added.startswith(rest) for rest in rests):
            return Choice(likeliest, referring)
        if text.endswith("`") and regex.search(rf"(?<!\w){regex.escape(added)}", self._evidence):
            return Choice(likeliest)  # It sets some other word of the evidence as code.
        onward = sorted({token for rest in rests for mark in _MARKS for token in self._tokens(reply, rest + mark)[:1]})
        refer = float(mixture[onward].sum())
        if onward and (referring or _ODDS_OF_REFERRING * refer > float(mixture.sum()) - refer):
            return Choice(onward[int(mixture[onward].argmax())], referring=True)
        return Choice(likeliest)

    def rest(self, reply: list[int]) -> list[int]:
        """The remaining tokens of the span that the reply has begun, if it can be only one."""
        _, rests = self._unfinished(reply)
        return self._tokens(reply, rests[0]) if len(rests) == 1 else []

    def _unfinished(self, reply: list[int]) -> tuple[str, list[str]]:
        """The text, and what it lacks of each span that it may have begun. Plain words or one digit begin none."""
        text = self._decode(reply) if self._spans else ""
        for start in range(max(len(text) - max(map(len, self._spans), default=0), 0), len(text)):
            tail = text[start:]
            rests = [span[len(tail) :] for span in self._spans if span.startswith(tail)]
            opens_nothing = tail[0] == "`" and (text.count("`", 0, start) % 2 or text.endswith("`", 0, start))
            if rests and not opens_nothing and not _WITHIN_WORD.match(text, endpos=start):
                return text, rests if all(rests) and _BEGUN.match(tail) else []
        return text, []

    def _tokens(self, reply: list[int], more: str) -> list[int]:
        """Tokens that add exactly `more`. Some tokenizers put a space before a text that stands alone."""
        text = self._decode(reply)
        ways = (self._encode(more), self._encode(text + more)[len(self._encode(text)) :])
        return next((tokens for tokens in ways if self._decode(reply + tokens) == text + more), [])
