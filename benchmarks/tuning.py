"""CSN on CMU_DoG with the encoder trained too, as in the talk. An epoch takes twenty minutes on one core."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import click
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, pad

from benchmarks import csn
from benchmarks.dialogues import takes_data
from engine.device import pick_device
from engine.encoder import Encoder, mean_pool
from engine.selection.csn import TURNS, Csn, ReplyRanker
from engine.selection.texts import Encode
from engine.settings import DEFAULT_ENCODER
from engine.training.choices import Choice, frozen_features, with_drawn_replies
from engine.training.trainer import Plan, train

Chats = Sequence[Sequence[Choice]]

_UNSEEN = 4000  # Turns kept for the word-by-word part.


@dataclass(frozen=True)
class Vectors:
    """What a head that reads no tokens needs of `Texts`, with gradients."""

    vectors: Tensor
    present: Tensor


def live(encoder: Encoder, *groups: Sequence[Sequence[str]]) -> list[Vectors]:
    """Each distinct text is encoded once. The first group is of contexts, which are padded to TURNS."""
    texts = list(dict.fromkeys(text for group in groups for row in group for text in row))
    places, vectors = {}, []
    with torch.autocast(encoder.device.type, torch.bfloat16):
        for batch, output in encoder.run(encoder.tokenize(texts)):
            places |= {texts[row]: place for place, row in enumerate(batch.rows, len(places) + 1)}
            vectors.append(mean_pool(output.last_hidden_state, batch.mask))
    table, found = pad(torch.cat(vectors), (0, 0, 1, 0)), []
    for group in groups:
        size = max(map(len, group)) if found else TURNS
        rows = [[places[text] for text in row] + [0] * (size - len(row)) for row in group]
        indexes = torch.tensor(rows, device=encoder.device)
        found.append(Vectors(table[indexes], indexes > 0))
    return found


def tune(head: nn.Module, choices: Sequence[Choice], loss: Callable, epochs: int, folder: Path, test: list) -> Encode:
    """Whole conversations share a batch, so that one encoding of a turn serves as a reply and as context."""
    chats: list[list[Choice]] = []
    for choice in choices:
        if not chats or len(choice.context) <= len(chats[-1][-1].context):
            chats.append([])
        chats[-1].append(choice)
    encoder = Encoder(DEFAULT_ENCODER, pick_device(), max_tokens=64, packed=False)
    both = nn.ModuleList([encoder.model.float().requires_grad_(), head.to(encoder.device)])
    plan = Plan(epochs=epochs, batch=16, rate=4e-3, decay=0.01)
    train(both, chats, lambda batch: loss(encoder, batch), plan, folder / "tuned.safetensors", pretrained=encoder.model)
    head.cpu()
    (folder / "features.pickle").unlink(missing_ok=True)
    with torch.no_grad():
        return frozen_features(encoder, folder / "features.pickle", test)


@click.command()
@takes_data
@click.option("--epochs", default=1, show_default=True)
def main(native: Path, work: Path, epochs: int) -> None:
    torch.manual_seed(0)
    training, test = csn.read_set("cmu_dog", native)
    model = ReplyRanker(Csn("sentence"))

    def loss(encoder: Encoder, chats: Chats) -> Tensor:
        batch = [choice for chat in chats for choice in chat]
        said = [[choice.candidates[0] for choice in batch]]
        scores = model.coarse(*live(encoder, [c.context[:TURNS] for c in batch], [c.document for c in batch], said))
        owners = torch.tensor([place for place, chat in enumerate(chats) for _ in chat], device=scores.device)
        neighbours = (owners == owners[:, None]).fill_diagonal_(False)  # A conversation's other turns are not wrong.
        return cross_entropy(scores.masked_fill(neighbours, -1e4), torch.arange(len(batch), device=scores.device))

    unseen, folder = with_drawn_replies(training[-_UNSEEN:], 20, 0), work / f"tuned-replies-{epochs}"
    encode = tune(model, training[:-_UNSEEN], loss, epochs, folder, unseen + test)
    csn.refine(model, unseen, test, encode, folder / "csn.safetensors")


if __name__ == "__main__":
    main()
