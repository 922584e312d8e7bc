"""CAGAR at work: encodes quotes, and ranks them for a conversation."""

import dataclasses
import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import load_file, save_file
from torch import Tensor
from torch.nn.functional import normalize

from engine.dialogue import Turn
from engine.encoder import Encoder
from engine.knowledge.terms import terms, words
from engine.packing import pack
from engine.quotes.builtin import builtin_quotes
from engine.quotes.cagar import MAX_TOKENS, QUOTE_ENCODER, WIDTH, Cagar, View, sum_views
from engine.quotes.context import context_text, recent_texts, views_of
from engine.quotes.distress import DistressDetector
from engine.quotes.index import EncodedQuote, QuoteIndex
from engine.quotes.quote import Quote
from engine.ranking.matching import align
from engine.ranking.sketch import Sketcher
from engine.shipped import fingerprint, load_weights, weights_file

_RERANKED = 16
_TOPIC_WORDS = 3
_FULL_MESSAGE = 12
_SAME_SAYING = 0.75


@dataclass(frozen=True)
class Scored:
    id: str
    score: float


class Recommender:
    def __init__(self, device: torch.device, weights: Path | None) -> None:
        self._weights = weights
        self.model = load_weights(Cagar(), "cagar", weights)
        self.sketcher = Sketcher(Encoder(QUOTE_ENCODER, device, max_tokens=MAX_TOKENS, packed=False))
        self.model.merge_into(self.sketcher.encoder.model)
        pack(self.sketcher.encoder.model)
        del self.model.adapters

    def rank(
        self, turns: Sequence[Turn], indexes: Sequence[QuoteIndex], count: int, exclude: Collection[str]
    ) -> tuple[list[Scored], bool]:
        """The best quotes, and whether someone seems to be in distress."""
        texts = recent_texts(turns)
        if not texts:
            return [], False
        context = context_text(texts)
        # One sad message among cheerful ones is lost in their sum, so each is also read alone.
        readings = list(dict.fromkeys([context, *texts[-3:]]))
        pooled, sketches = self.sketcher(readings)
        view = View.MEANING if len(words(context)) <= _TOPIC_WORDS else View.SITUATION
        whole, latest = self.model.project(pooled[[0, readings.index(texts[-1])]], torch.tensor([view, view]))
        # The latest message is the moment, if it is long enough to be one.
        query = normalize(whole + latest * min(len(words(texts[-1])) / _FULL_MESSAGE, 1) ** 2 * 2, dim=0)

        wanted = max(count, _RERANKED) + len(exclude)
        found = [quote for index in indexes for quote in index.search(query, wanted) if quote.id not in exclude]
        if not found:
            return [], False
        vectors = torch.tensor(np.array([quote.vector for quote in found]), dtype=torch.float32)
        scores, order = (vectors @ query + torch.tensor([quote.bonus for quote in found])).sort(descending=True)
        found = [found[place] for place in order.tolist()]
        alignment = align(sketches[:1], [quote.sketch for quote in found[:_RERANKED]])
        changes = self.model(alignment.states[None], alignment.closest[None])[0]
        scores[:_RERANKED] += changes - changes.min()  # §5.2.5
        ranked = sorted(map(Scored, (quote.id for quote in found), scores.tolist()), key=lambda each: -each.score)
        return ranked[:count], bool((self._distress(pooled) > 0).any())

    def encode(self, quotes: Sequence[Quote]) -> list[bytes]:
        return self.encode_as_given([self.explained(quote) for quote in quotes])

    @cached_property
    def builtin(self) -> QuoteIndex:
        """Encodings ship with the weights. Only entries that have changed since are encoded here."""
        stored = load_file(weights_file("bank", self._weights))
        keys = self._bank_keys()
        stale = {key: quote for key, quote in keys.items() if key not in stored}
        fresh = dict(zip(stale, self.encode_as_given(list(stale.values())), strict=True))
        return QuoteIndex([(quote.id, fresh.get(key) or stored[key].tobytes()) for key, quote in keys.items()])

    def save_bank(self, path: Path) -> None:
        keys = self._bank_keys()
        encodings = self.encode_as_given(list(keys.values()))
        save_file({key: np.frombuffer(data, np.uint8) for key, data in zip(keys, encodings, strict=True)}, path)

    @cached_property
    def _distress(self) -> DistressDetector:
        return load_weights(DistressDetector(WIDTH), "distress", self._weights)

    @cached_property
    def _sayings(self) -> dict[int, list[tuple[frozenset[int], Quote]]]:
        by_term: dict[int, list[tuple[frozenset[int], Quote]]] = {}
        for quote in builtin_quotes():
            for term in (own := frozenset(terms(quote.text))):
                by_term.setdefault(term, []).append((own, quote))
        return by_term

    def _bank_keys(self) -> dict[str, Quote]:
        model = fingerprint("cagar", self._weights)
        return {hashlib.sha256(repr((model, quote)).encode()).hexdigest()[:16]: quote for quote in builtin_quotes()}

    def explained(self, quote: Quote) -> Quote:
        """A saying that the built-in bank also has is ranked with that entry's meaning and situations too."""
        own = set(terms(quote.text))
        twins = [
            (len(own & theirs) / len(own | theirs), twin)
            for term in own
            for theirs, twin in self._sayings.get(term, ())
        ]
        likeness, twin = max(twins, key=lambda pair: pair[0], default=(0, quote))
        if likeness < _SAME_SAYING or len(own) < 2:
            return quote
        return dataclasses.replace(
            quote, meaning=quote.meaning or twin.meaning, situations=(*quote.situations, *twin.situations)
        )

    def encode_as_given(self, quotes: Sequence[Quote]) -> list[bytes]:
        if not quotes:
            return []
        owned = [(owner, view, text) for owner, quote in enumerate(quotes) for view, text in views_of(quote)]
        owners, views = torch.tensor([(owner, view) for owner, view, _ in owned]).T
        pooled, sketches = self.sketcher([text for *_, text in owned])
        vectors: Tensor = self.model.combine(sum_views(self.model.project(pooled, views), owners, views))
        own = [sketch for sketch, view in zip(sketches, views, strict=True) if view == View.TEXT]
        return [EncodedQuote.pack(vector, sketch) for vector, sketch in zip(vectors, own, strict=True)]
