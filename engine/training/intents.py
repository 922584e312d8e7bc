"""Trains the intent classifier on the written messages, and on the questions of the ranker's suites."""

import random
from collections.abc import Iterable
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from engine.quotes.builtin import builtin_quotes
from engine.ranking.intent import Intent, IntentClassifier, intent_features
from engine.ranking.sketch import Sketcher
from engine.training.conversations import TEXT, Suite, written_cases
from engine.training.trainer import Plan, train

_QUESTIONS_A_SUITE = 250
_UNMARKED_A_SUITE = 400
_STATEMENTS = 450
_FACTS = 150
_COURTEOUS = 90
_COURTESIES = ("Hi!", "Hello,", "hey", "Thanks!", "thank you.", "Wow.", "ok", "Yeah,", "lol", "That's interesting.")
_ASKING = ("who", "what", "when", "where", "why", "how", "which", "and ")


def read_lines(path: Path) -> list[str]:
    return path.read_text(encoding="utf-8").strip().splitlines()


def train_intents(sketcher: Sketcher, suites: Iterable[Suite], out: Path, *, seed: int) -> None:
    chance = random.Random(seed)
    written = [(text, intent) for intent in Intent for text in read_lines(TEXT / "intents" / f"{intent}.txt")]
    labelled = written + [(text.lower().rstrip("?!."), intent) for text, intent in written]
    for suite in suites:
        messages = (case.turns[-1].text for case in suite.cases)
        questions = sorted({text for text in messages if "?" in text or text.lower().startswith(_ASKING)})
        for text in chance.sample(questions, min(len(questions), _QUESTIONS_A_SUITE)):
            labelled.append((text.rstrip("?") if chance.random() < 0.4 else text, Intent.QUESTION))
        # Keywords and reports of a problem ask for help too. Written talk about other corpora has true remarks.
        talk = set() if suite.name == "communities" else {case.id for case in written_cases(suite.name)}
        unmarked = sorted({case.turns[-1].text for case in suite.cases if case.id not in talk}.difference(questions))
        labelled += [(text, Intent.QUESTION) for text in chance.sample(unmarked, min(len(unmarked), _UNMARKED_A_SUITE))]

    statements = [text for quote in builtin_quotes() for text in quote.situations if {"?", "\n"}.isdisjoint(text)]
    labelled += [(text, Intent.REMARK) for text in chance.sample(statements, _STATEMENTS)]
    facts = sorted({turn.text for case in written_cases("*") for turn in case.turns if turn.speaker == "bot"})
    labelled += [(text, Intent.REMARK) for text in chance.sample([each for each in facts if len(each) > 60], _FACTS)]
    for intent in (Intent.QUESTION, Intent.REMARK, Intent.QUOTH, Intent.PERSONAL):  # A courtesy first changes nothing.
        for text in chance.sample([text for text, own in labelled if own == intent], _COURTEOUS):
            labelled.append((f"{chance.choice(_COURTESIES)} {text}", intent))

    vectors, sketches = sketcher([text for text, _ in labelled])
    examples = [
        (intent_features(text, vector, sketch), list(Intent).index(intent))
        for (text, intent), vector, sketch in zip(labelled, vectors, sketches, strict=True)
    ]
    torch.manual_seed(seed)
    model = IntentClassifier(vectors.shape[1])

    def loss(batch: list[tuple[Tensor, int]]) -> Tensor:
        features, labels = zip(*batch, strict=True)
        return cross_entropy(model(torch.stack(features)), torch.tensor(labels), label_smoothing=0.02)

    train(model, examples, loss, Plan(epochs=10, batch=64, rate=2e-3, seed=seed), out / "intents.safetensors")
