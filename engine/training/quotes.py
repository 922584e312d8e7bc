"""Trains CAGAR: each text of a quote must find that quote, as its other texts describe it.

The other texts' vectors come from a memory that each step refreshes, so every step ranks the whole bank at the cost of
encoding one batch.
"""

import dataclasses
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from safetensors.torch import load_file
from tokenizers import Encoding
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, linear

from engine.cases import read_cases
from engine.encoder import Encoder, mean_pool
from engine.quotes.cagar import MAX_TOKENS, QUOTE_ENCODER, Adapter, Cagar, View, sum_views
from engine.quotes.context import context_text, recent_texts, views_of
from engine.quotes.formats import read_quotes
from engine.quotes.quote import Quote
from engine.ranking.matching import align
from engine.ranking.sketch import Sketch, Sketcher
from engine.training.memo import Memo
from engine.training.trainer import Plan, train

_RATE = 6e-4
_SCALE = 20.0
_RERANKED = 8
_RERANK_WEIGHT = 0.3  # λ of eq. 5.3. Left trainable, it runs to minus infinity.
_SHRINKAGE = 1.0


@dataclass(frozen=True)
class _Text:
    place: int
    text: str
    encoding: Encoding


def read_training_quotes(folder: Path) -> list[Quote]:
    """`quotes.jsonl`, with each case of `train.jsonl` as a situation of its quote."""
    situations = defaultdict(list)
    for case in read_cases(folder / "train.jsonl"):
        for quote in case.relevant:
            situations[quote].append(context_text(recent_texts(case.turns)))
    quotes = read_quotes(folder / "quotes.jsonl").quotes
    return [dataclasses.replace(quote, situations=(*quote.situations, *situations[quote.id])) for quote in quotes]


def train_quotes(
    quotes: Sequence[Quote], device: torch.device, out: Path, work: Path, *, epochs: int, seed: int, start: Path | None
) -> None:
    """Goes on from the weights in `start`, if any, and otherwise from the hub's encoder."""
    torch.manual_seed(seed)
    encoder = Encoder(QUOTE_ENCODER, device, max_tokens=MAX_TOKENS, packed=False)
    sketcher = Sketcher(encoder)
    owned = [(owner, view, text) for owner, quote in enumerate(quotes) for view, text in views_of(quote)]
    owners, views = torch.tensor([(owner, view) for owner, view, _ in owned], device=device).T
    texts = [text for *_, text in owned]
    model = Cagar().to(device)
    if start:
        model.load_state_dict(load_file(start))
    _attach(model, encoder.model)
    with torch.no_grad():
        memo = Memo[str, Tensor](
            lambda some: [vector.clone() for vector in encoder.embed(some)],
            work / ("adapted-texts.memo" if start else "quote-texts.memo"),
        )
        pooled = torch.stack(memo(texts)).to(device)
        sketches = dict(enumerate(sketcher([quote.text for quote in quotes])[1]))
        if not start:
            _initialise(model, pooled, owners, views)
        remembered = model.eval().project(pooled, views)

    def loss(batch: list[_Text]) -> Tensor:
        fresh, places, batch_sketches = [], [], []
        for rows, output in encoder.run([text.encoding for text in batch]):
            fresh.append(mean_pool(output.last_hidden_state, rows.mask))
            for row, states in zip(rows.rows, output.last_hidden_state.detach().float().cpu(), strict=True):
                places.append(batch[row].place)
                batch_sketches.append(sketcher.sketch(batch[row].text, batch[row].encoding, states))
        pooled, own, kind = torch.cat(fresh), owners[places], views[places]
        queries = model.project(pooled, kind)

        sums = sum_views(remembered, owners, views)
        others = sums[own].clone()
        others[torch.arange(len(own)), kind] -= remembered[places]
        scores = queries @ model.combine(sums).T  # eq. 5.2, by encoder
        scores = _SCALE * scores.scatter(1, own[:, None], (queries * model.combine(others)).sum(1, keepdim=True))

        hardest = scores.detach().scatter(1, own[:, None], torch.inf).topk(min(_RERANKED, len(quotes))).indices
        aligned = [
            align([sketch], [_stored(sketches[quote]) for quote in found])
            for sketch, found in zip(batch_sketches, hardest.tolist(), strict=True)
        ]
        states, closest = (
            torch.stack([getattr(a, part) for a in aligned]).to(device) for part in ("states", "closest")
        )
        reranked = scores.gather(1, hardest).detach() + _SCALE * model(states, closest)
        situations = kind == View.SITUATION
        rerank_loss = (cross_entropy(reranked, torch.zeros_like(own), reduction="none") * situations).mean()

        remembered[places] = queries.detach()
        sketches.update({int(own[row]): batch_sketches[row] for row in (kind == View.TEXT).nonzero()[:, 0].tolist()})
        return cross_entropy(scores, own, label_smoothing=0.05).add(rerank_loss, alpha=_RERANK_WEIGHT)  # eq. 5.3

    described = torch.bincount(owners)[owners] > 1
    examples = [_Text(place, *pair) for place, pair in enumerate(zip(texts, encoder.tokenize(texts), strict=True))]
    examples = [example for example in examples if described[example.place]]
    plan = Plan(epochs=epochs, batch=32, rate=_RATE, decay=0.01, seed=seed)
    train(model, examples, loss, plan, out / "cagar.safetensors", size=lambda text: len(text.encoding))


def _stored(sketch: Sketch) -> Sketch:
    return Sketch.unpack(sketch.pack(), sketch.leading.shape[1])


def _initialise(model: Cagar, vectors: Tensor, owners: Tensor, views: Tensor) -> None:
    """Whitening by the spread among one quote's situations plays down subject matter, which is what varies there."""
    chosen = views == View.SITUATION
    situations, theirs = vectors[chosen], owners[chosen]
    sums = vectors.new_zeros(int(owners.max()) + 1, vectors.shape[1]).index_add_(0, theirs, situations)
    spread = situations - sums[theirs] / torch.bincount(theirs)[theirs, None]
    variances, axes = torch.linalg.eigh(spread.T @ spread / len(spread))
    matrix = axes * (variances / variances.mean() + _SHRINKAGE) ** -0.5 @ axes.T
    model.whitening.weight.copy_(matrix)
    model.whitening.bias.copy_(-matrix @ situations.mean(0))
    for view in views.unique():
        model.offsets[view] = -model.whitening(vectors[views == view].mean(0))
    for weight in (*model.figurative[-1].parameters(), model.rerank.weight):
        nn.init.zeros_(weight)


def _attach(model: Cagar, encoder: nn.Module) -> None:
    def adapt(adapter: Adapter, _layer: nn.Module, inputs: tuple[Tensor], output: Tensor) -> Tensor:
        return output + linear(linear(inputs[0], adapter.down.to(output.dtype)), adapter.up.to(output.dtype))

    for adapter in model.adapters:
        assert isinstance(adapter, Adapter)
        encoder.get_submodule(adapter.target).register_forward_hook(partial(adapt, adapter))
