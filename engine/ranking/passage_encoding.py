"""The passage side of the ranker, computed once, when a document is learned."""

from collections.abc import Sequence

import numpy as np

from engine.knowledge.documents import Encoding, Passage, Wording
from engine.knowledge.index_keys import Keys
from engine.knowledge.terms import terms
from engine.ranking.meaning import Meaning, side_by_side
from engine.ranking.sketch import Sketcher

_MAX_TITLE_TERMS = 32


def labelled(passage: Passage | Wording, text: str) -> str:
    """Some of a passage's text, after the title and heading that say what it is about."""
    label = " › ".join(part for part in (passage.title, passage.heading) if part)
    return f"{label}: {text}" if label else text


def full_text(passage: Passage | Wording) -> str:
    return labelled(passage, passage.text)


def encode_passages(sketcher: Sketcher, wordings: Sequence[Wording], meaning: Meaning | None = None) -> list[Encoding]:
    texts = [full_text(wording) for wording in wordings]
    vectors, sketches = sketcher(texts)
    if meaning:
        vectors = side_by_side(vectors, meaning.encoder.embed(texts))
    encodings = []
    for wording, text, vector, sketch in zip(wordings, texts, vectors.half().numpy(), sketches, strict=True):
        keys = Keys(vector, np.array(terms(text), dtype=np.uint32), min(len(terms(wording.title)), _MAX_TITLE_TERMS))
        encodings.append(Encoding(keys.pack(), sketch.pack()))
    return encodings
