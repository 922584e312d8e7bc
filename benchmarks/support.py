"""The support check on BEGIN's Wizard of Wikipedia test, and on supported sentences with one fact changed."""

import random
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click
import regex

from engine.device import pick_device
from engine.evaluation.metrics import balanced_accuracy, percent
from engine.generation.support import Claim, SupportCheck, SupportScorer, load_entailment
from engine.shipped import load_weights
from engine.training.support import read_begin

_NAME = regex.compile(r"(?<=[a-z,] )[A-Z][a-z]{2,}")
_NUMBER = regex.compile(r"\d+")
_VERB = regex.compile(r"\b(is|are|was|were|can|has|have)( not\b)?")


def changes(claim: Claim, names: Sequence[str], chance: random.Random) -> dict[str, Claim]:
    """Each kind of change that the sentence has room for. A new name comes from another sentence of the set."""
    texts = {
        "name": _NAME.sub(lambda _: chance.choice(names), claim.text, count=1),
        "number or date": _NUMBER.sub(lambda found: str(int(found[0]) + chance.randint(1, 9)), claim.text, count=1),
        "negation": _VERB.sub(lambda found: found[1] if found[2] else f"{found[1]} not", claim.text, count=1),
    }
    return {kind: replace(claim, text=text) for kind, text in texts.items() if text != claim.text}


@click.command()
@click.argument("test_file", type=click.Path(exists=True, path_type=Path))
def main(test_file: Path) -> None:
    """TEST_FILE is begin/wow/begin_test_wow.tsv."""
    check = SupportCheck(load_entailment(pick_device()), load_weights(SupportScorer(), "support", None))
    labelled, chance = list(read_begin(test_file)), random.Random(0)
    print("balanced accuracy", balanced_accuracy([(label, check(claim)) for claim, label in labelled]), len(labelled))
    supported = chance.sample([claim for claim, label in labelled if label], 300)
    print("supported, accepted", percent(map(check, supported)))
    names = [name for claim in supported for name in _NAME.findall(claim.text)]
    changed = [change for claim in supported for change in changes(claim, names, chance).items()]
    for kind in sorted({kind for kind, _ in changed}):
        claims = [claim for own, claim in changed if own == kind]
        print(f"{kind} changed, rejected", percent(not check(claim) for claim in claims), len(claims))


if __name__ == "__main__":
    main()
