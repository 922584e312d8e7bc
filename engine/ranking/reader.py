"""A span reader: where in a passage the answer stands, and how sure it is that one does."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from engine.encoder import Encoder

READER = "deepset/tinyroberta-squad2"

_MAX_SPAN_TOKENS = 40


@dataclass(frozen=True)
class Span:
    text: str
    start: int
    margin: float
    """The span's score over that of "no answer"."""
    certainty: float
    """Its share of probability among the passage's spans."""

    @property
    def is_sure(self) -> bool:
        return self.margin > 3 and self.certainty > 0.4


class Reader:
    def __init__(self, device: torch.device) -> None:
        self._encoder = Encoder(READER, device, head="AutoModelForQuestionAnswering", max_tokens=384)

    def __call__(self, pairs: Sequence[tuple[str, str]]) -> list[Span]:
        """The best span for each question and passage."""
        encodings = self._encoder.tokenize([(_as_question(question), text) for question, text in pairs])
        spans: dict[int, Span] = {}
        for batch, output in self._encoder.run(encodings):
            logits = zip(output.start_logits.float().cpu(), output.end_logits.float().cpu(), strict=True)
            for row, (starts, ends) in zip(batch.rows, logits, strict=True):
                inside = [place for place, side in enumerate(encodings[row].sequence_ids) if side == 1]
                allowed = torch.ones(len(inside), len(inside), dtype=torch.bool).triu().tril(_MAX_SPAN_TOKENS)
                scores = (starts[inside, None] + ends[None, inside]).masked_fill(~allowed, -1e4).flatten()
                first, last = divmod(int(scores.argmax()), len(inside))
                start, end = encodings[row].offsets[inside[first]][0], encodings[row].offsets[inside[last]][1]
                margin = float(scores.max() - starts[0] - ends[0])
                spans[row] = Span(pairs[row][1][start:end], start, margin, float(scores.softmax(0).max()))
        return [spans[row] for row in range(len(pairs))]


def _as_question(text: str) -> str:
    """The reader learned from questions with a capital and a question mark, and chat often has neither."""
    return text[:1].upper() + text[1:] + ("?" if text[-1:].isalnum() else "")
