"""The one training loop: seeded, resumable, with progress."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from tqdm import tqdm

Example = TypeVar("Example")

_PRETRAINED_SHARE = 0.04


@dataclass(frozen=True, kw_only=True)
class Plan:
    epochs: int
    batch: int = 32
    rate: float = 3e-3
    decay: float = 0.05
    seed: int = 0


def train(
    model: nn.Module,
    examples: Sequence[Example],
    loss: Callable[[list[Example]], Tensor],
    plan: Plan,
    target: Path,
    *,
    size: Callable[[Example], int] | None = None,
    pretrained: nn.Module | None = None,
) -> None:
    """Writes the weights to `target`. A run that was interrupted goes on from its last whole epoch.

    With `size`, examples of like size share a batch, which saves padding. `pretrained` is a part of the model that
    learns more slowly than the rest.
    """
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    slow = set(pretrained.parameters() if pretrained else ())
    groups = [{"params": [weight for weight in weights if (weight in slow) == is_slow]} for is_slow in (False, True)]
    optimizer = torch.optim.AdamW(groups, lr=plan.rate, weight_decay=plan.decay, fused=True)
    checkpoint, done = target.with_suffix(".checkpoint"), 0
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location="cpu")
        model.load_state_dict(saved["weights"])
        optimizer.load_state_dict(saved["optimizer"])
        done = saved["epochs"]

    target.parent.mkdir(parents=True, exist_ok=True)
    steps = math.ceil(len(examples) / plan.batch)
    total = plan.epochs * steps
    model.train()
    with tqdm(desc=target.stem, total=total, initial=done * steps, mininterval=2) as progress:
        for epoch in range(done, plan.epochs):
            torch.manual_seed(plan.seed * 1000 + epoch)
            mean = 0.0
            for step, batch in enumerate(_batches(examples, plan, epoch, size)):
                elapsed = (epoch * steps + step + 0.5) / total
                for group, share in zip(optimizer.param_groups, (1, _PRETRAINED_SHARE), strict=True):
                    group["lr"] = share * plan.rate * min(elapsed / 0.06, (1 - elapsed) / 0.94)
                optimizer.zero_grad()
                value = loss(batch)
                value.backward()
                nn.utils.clip_grad_norm_(weights, 1.0)
                optimizer.step()
                mean += (value.item() - mean) / (step + 1)
                progress.set_postfix(loss=f"{mean:.3f}", refresh=False)
                progress.update()
            save({"weights": model.state_dict(), "optimizer": optimizer.state_dict(), "epochs": epoch + 1}, checkpoint)
    model.eval()
    save_file({name: weight.half().cpu().contiguous() for name, weight in model.state_dict().items()}, target)
    checkpoint.unlink(missing_ok=True)


def save(value: object, path: Path) -> None:
    """All or nothing, so that an interruption leaves the earlier file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    torch.save(value, path.with_suffix(".partial"))
    path.with_suffix(".partial").replace(path)


def _batches(
    examples: Sequence[Example], plan: Plan, epoch: int, size: Callable[[Example], int] | None
) -> list[list[Example]]:
    chance = random.Random(f"{plan.seed}:{epoch}")
    order = chance.sample(examples, len(examples))
    if size:
        order.sort(key=lambda example: size(example) * chance.uniform(0.8, 1.25))
    batches = [order[start : start + plan.batch] for start in range(0, len(order), plan.batch)]
    return chance.sample(batches, len(batches))
