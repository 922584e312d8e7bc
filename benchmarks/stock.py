"""The pipeline that popular bots use: hybrid search on the last message, a cross-encoder on ten, four in the prompt."""

from collections.abc import Sequence
from pathlib import Path

import bm25s
import numpy as np
import Stemmer
import torch
from sentence_transformers import CrossEncoder, SentenceTransformer

from engine.dialogue import Turn
from engine.generation.prompts import LENGTH
from engine.knowledge.documents import Wording
from engine.knowledge.passages import split
from engine.ranking.passage_encoding import full_text
from engine.ranking.ranker import CROSS_ENCODER
from engine.settings import DEFAULT_ENCODER
from engine.training.conversations import read_corpus
from engine.training.memo import Memo

DATA = Path("../shared/data")
WORK = Path("runs/work")


def passages_of(*corpora: Path) -> list[tuple[str, str]]:
    """Document ids and texts: the very passages that Quoth makes."""
    return [
        (document.id, full_text(Wording(document.title, None, section.text)))
        for document in read_corpus(*corpora)
        for section in split(document)
    ]


class Stock:
    def __init__(self, *corpora: Path, dtype: torch.dtype = torch.float32) -> None:
        self._documents, self._texts = zip(*passages_of(*corpora), strict=True)
        self._encoder = SentenceTransformer(DEFAULT_ENCODER, model_kwargs={"dtype": dtype})
        self._cross = CrossEncoder(CROSS_ENCODER, model_kwargs={"dtype": dtype})
        self._vectors = np.stack(Memo(self._encoder.encode, WORK / "stock-vectors.memo")(self._texts))
        self._bm25 = bm25s.BM25()
        self._bm25.index(self._tokens(self._texts), show_progress=False)

    def search(self, query: str) -> list[tuple[str, str]]:
        (tokens,) = self._tokens([query])
        dense = self._vectors @ self._encoder.encode(query)
        sparse = self._bm25.get_scores(tokens) if tokens else np.zeros(len(dense))
        ten = np.argsort(-sum((side - side.mean()) / (side.std() + 1e-9) for side in (dense, sparse)))[:10]
        scores = self._cross.predict([(query, self._texts[place]) for place in ten])
        return [(self._documents[place], self._texts[place]) for place in ten[np.argsort(-scores)]]

    def messages(self, turns: Sequence[Turn]) -> list[dict[str, str]]:
        """The fixed instruction comes first, where a prompt cache can keep it. The last exchange is the history."""
        sources = "\n\n".join(text for _, text in self.search(turns[-1].text)[:4])
        roles = {"user": "user", "bot": "assistant"}
        return [
            {"role": "system", "content": f"Answer from the sources. If they do not say, say you don't know. {LENGTH}"},
            *({"role": roles[turn.speaker], "content": turn.text} for turn in turns[-3:-1]),
            {"role": "user", "content": f"Sources:\n{sources}\n\nQuestion: {turns[-1].text}"},
        ]

    @staticmethod
    def _tokens(texts: Sequence[str]) -> list[list[str]]:
        return bm25s.tokenize(list(texts), stemmer=Stemmer.Stemmer("english"), return_ids=False, show_progress=False)
