"""Public sets that say which sentence a reply should draw on, and that shipped weights may learn from."""

import json
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from engine.cases import read_json_lines
from engine.errors import QuothError
from engine.knowledge.sentences import split_sentences
from engine.knowledge.terms import terms
from engine.training.choices import Choice, TfIdf

_SURE_SOURCE = 0.3
_OFF_TOPIC = 6


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_text(encoding="utf-8"))
    except (OSError, ValueError) as error:
        raise QuothError(f"I can't read {path} as JSON.") from error


def read_wizard(path: Path, seed: int) -> Iterator[Choice]:
    """Wrong are the dialogue's later sentences, and other dialogues' that share a word with the last two turns."""
    dialogues, chance = read_json(path), random.Random(seed)
    holders = defaultdict(list)
    for sentence in sorted({text for dialogue in dialogues for used in dialogue["meta"] for text in used}):
        for term in dict.fromkeys(terms(sentence)):
            holders[term].append(sentence)
    for dialogue in dialogues:
        own = [text for used in dialogue["meta"] for text in used if " " in text]
        context: tuple[str, ...] = ()
        said: tuple[str, ...] = ()
        for (message, reply), used in zip(dialogue["dialogue"], dialogue["meta"], strict=False):
            context = (message, *context) if message else context
            shared = [term for term in terms(" ".join(context[:2])) if term in holders]
            if shared and used and used[0] in own:
                others = [chance.choice(holders[term]) for term in chance.choices(shared, k=_OFF_TOPIC)]
                fresh = dict.fromkeys(text for text in (used[0], *own, *others) if text not in said)
                if used[0] in fresh:
                    yield Choice(context, tuple(fresh), said=said)
            context, said = (reply, *context), (*said, *used)


def read_topical_chat(folder: Path, split: str) -> Iterator[Choice]:
    """Turns that draw on a Wikipedia lead, labelled by eq. 3.30, among the sentences of the speaker's three leads."""
    leads = {key: text for kind in read_json(folder / "src/wiki/wiki.json").values() for text, key in kind.items()}
    split_leads = {key: split_sentences(text) for key, text in leads.items()}
    similarity = TfIdf(sentence for lead in split_leads.values() for sentence in lead)
    readings = read_json(folder / "reading_sets/pre-build" / f"{split}.json")
    for name, conversation in read_json(folder / "conversations" / f"{split}.json").items():
        messages = [turn["message"] for turn in conversation["content"]]
        for place, turn in enumerate(conversation["content"][1:], 1):
            sentences = tuple(
                f"{section['entity']}: {sentence}"
                for label, section in readings[name][turn["agent"]].items()
                if label.startswith("FS")
                for kind, key in section.items()
                if kind.endswith("lead_section")
                for sentence in split_leads.get(key, ())
            )
            bare = [sentence.partition(": ")[2] for sentence in sentences]
            if bare and (source := similarity.source(turn["message"], bare, _SURE_SOURCE)) is not None:
                yield Choice(tuple(messages[place - 1 :: -1][:6]), sentences, frozenset({source}))


def read_questions(suite: Path, split: str) -> Iterator[Choice]:
    """Right are a case's `sentences` or, if it has none, those of its document that hold an answer."""
    corpus = {row["id"]: row for _, row in read_json_lines(suite / "corpus.jsonl")}
    for _, case in read_json_lines(suite / f"{split}.jsonl"):
        for document in (corpus[name] for name in case["relevant"][:1]):
            sentences, golds = split_sentences(document["text"]), case.get("sentences")
            right = frozenset(
                place
                for place, text in enumerate(sentences)
                if any(gold in text or (golds and text in gold) for gold in golds or case["answers"])
            )
            if 0 < len(right) < len(sentences):
                context = tuple(turn["text"] for turn in reversed(case["turns"]))
                yield Choice(context, tuple(f"{document['title']}: {text}" for text in sentences), right)


def shippable_choices(native: Path, suites: Sequence[Path], seed: int) -> list[Choice]:
    choices = [
        *read_wizard(native / "wow_fsb/valid.json", seed),
        *read_topical_chat(native / "topical_chat", "valid_freq"),
    ]
    return choices + 3 * [choice for suite in suites for choice in read_questions(suite, "train")]
