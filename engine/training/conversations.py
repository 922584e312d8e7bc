"""Training conversations: a suite's own, those written for its corpus, and mixtures of them."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import regex

from engine.cases import Case, read_cases, read_json_lines
from engine.dialogue import Turn
from engine.knowledge.documents import Document, Section

TEXT = Path(__file__).parent / "text"

_CASES_A_SUITE = 1200
_USER_LINE = regex.compile(r"U \[(?P<label>.*?)\] (?P<text>.*)")


@dataclass(frozen=True)
class Suite:
    name: str
    documents: list[Document]
    cases: list[Case]
    varied: list[Case] = field(default_factory=list)
    """The same cases, some with another member's chatter or an unrelated conversation before them."""


def read_corpus(*files: Path) -> list[Document]:
    rows = [row for file in files for _, row in read_json_lines(file)]
    return [
        Document(str(row["id"]), row.get("title") or "", (Section(row["text"], row.get("heading")),)) for row in rows
    ]


def training_suites(paths: Sequence[Path], seed: int) -> Iterator[Suite]:
    """Each path is a suite's folder or a corpus. The communities that were written for training come last."""
    corpora = {path.stem: [path / "corpus.jsonl" if path.is_dir() else path] for path in paths}
    corpora["communities"] = sorted((TEXT / "communities").glob("*.jsonl"))
    for name, files in corpora.items():
        chance = random.Random(f"{seed}:{name}")
        labelled = files[0].with_name("train.jsonl")
        own = read_cases(labelled) if files[0].name == "corpus.jsonl" and labelled.exists() else []
        cases = [*chance.sample(own, min(len(own), _CASES_A_SUITE)), *written_cases(name)]
        yield Suite(name, read_corpus(*files), cases, [_vary(case, cases, chance) for case in cases])


def written_cases(corpus: str) -> Iterator[Case]:
    """One case for each user turn that is not small talk. A case's id names its conversation."""
    for file in sorted((TEXT / "conversations").glob(f"{corpus}-[0-9]*.txt")):
        for number, conversation in enumerate(file.read_text(encoding="utf-8").strip().split("\n\n")):
            turns: list[Turn] = []
            for line in conversation.splitlines():
                user = _USER_LINE.fullmatch(line)
                turns.append(Turn("user", user["text"]) if user else Turn("bot", line.removeprefix("B ")))
                if user and user["label"] != "chat":
                    relevant = () if user["label"] == "?" else tuple(user["label"].split("|"))
                    yield Case(f"{file.stem}:{number}", tuple(turns), relevant)


def interleave(case: Case, other: Case, chance: random.Random) -> Case:
    """As if a second member held `other` in the same channel. The asker still speaks last."""
    asker, member = _exchanges(case.turns, "asker"), _exchanges(other.turns[:-1] or other.turns, "member")
    sides = [asker] * (len(asker) - 1) + [member] * len(member)
    chance.shuffle(sides)
    return replace(case, turns=tuple(turn for side in [*sides, asker] for turn in side.pop(0)))


def _exchanges(turns: Sequence[Turn], author: str) -> list[list[Turn]]:
    exchanges: list[list[Turn]] = []
    for turn in turns:
        if turn.speaker == "user" or not exchanges:
            exchanges.append([])
        exchanges[-1].append(replace(turn, author=author) if turn.speaker == "user" else turn)
    return exchanges


def _vary(case: Case, cases: Sequence[Case], chance: random.Random) -> Case:
    other, draw = chance.choice(cases), chance.random()
    if draw < 0.12:
        return interleave(case, other, chance)
    if len(case.turns) == 1 and draw < 0.55:
        return replace(case, turns=(*other.turns[:-1], *case.turns))  # An abrupt change of subject.
    if len(case.turns) == 3 and draw < 0.3:  # The asker leaves an old exchange for somebody else's.
        old, new = _exchanges(other.turns[:2], "asker")[0], _exchanges(case.turns[:2], "member")[0]
        return replace(case, turns=(*old, *new, replace(case.turns[-1], author="asker")))
    return case
