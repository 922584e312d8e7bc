"""Sets for research runs of the selection heads. Nothing that is trained on them may be shipped."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import click
import regex

from engine.cases import read_json_lines
from engine.evaluation.metrics import percent
from engine.knowledge.sentences import split_sentences
from engine.training.choices import Choice, TfIdf
from engine.training.sentence_sets import read_json

NO_KNOWLEDGE = "no knowledge"


@dataclass(frozen=True)
class FilmChat:
    turns: list[str]
    shown: list[int]
    """The section that was on the screen at each turn."""
    informed: list[bool]
    sections: list[tuple[str, ...]]

    @property
    def sentences(self) -> tuple[str, ...]:
        return tuple(sentence for section in self.sections for sentence in section)


def takes_data(command: Callable) -> Callable:
    work = click.option("--work", type=Path, default="runs/work", help="Keeps frozen features and research weights.")
    return click.argument("native", type=click.Path(exists=True, path_type=Path))(work(command))


def batches(choices: Sequence[Choice]) -> Iterator[Sequence[Choice]]:
    return (choices[start : start + 8] for start in range(0, len(choices), 8))


def some(items: Sequence, count: int) -> list:
    return random.Random(0).sample(items, min(count, len(items)))


def ranking_scores(scores: Sequence[Sequence[float]], choices: Sequence[Choice]) -> dict:
    """Ties are broken at random."""
    ranks, chance = [], random.Random(0)
    for values, choice in zip(scores, choices, strict=True):
        order = sorted(
            range(min(len(values), len(choice.candidates))), key=lambda place: (-values[place], chance.random())
        )
        ranks.append(next(rank for rank, place in enumerate(order, 1) if place in choice.right))
    return {"R@1": percent(rank == 1 for rank in ranks), "MRR": percent(1 / rank for rank in ranks)}


def read_wow_plus_plus(folder: Path) -> Iterator[Choice]:
    """A sentence is relevant if at least 60% of its votes say so."""
    for file in sorted(folder.glob("full_test_*.json")):
        for case in read_json(file).values():
            votes = {
                row["label"].replace(" <knowledge_separator> ", ": "): row["confidence"]
                for row in case["annotated_sentences"]
            }
            if right := frozenset(place for place, share in enumerate(votes.values()) if share >= 0.6):
                yield Choice(tuple(reversed(case["turns"])), tuple(votes), right)


def read_cmu_dog(folder: Path, split: str, count: int) -> list[FilmChat]:
    """A speaker's consecutive messages are one turn. Training leaves out conversations that another split holds."""
    films = {film["wikiDocumentIdx"]: _sections(film) for film in map(read_json, (folder / "WikiData").iterdir())}
    held = {file.name for other in ("valid", "test") for file in (folder / "Conversations" / other).iterdir()}
    files = sorted((folder / "Conversations" / split).iterdir())
    chats = []
    for chat in map(read_json, some([file for file in files if split != "train" or file.name not in held], count)):
        runs = [list(run) for _, run in groupby(chat["history"], lambda message: message["uid"])]
        chats.append(
            FilmChat(
                [" ".join(message["text"].strip() for message in run) for run in runs],
                [run[0]["docIdx"] for run in runs],
                [run[0]["uid"] in chat["whoSawDoc"] for run in runs],
                films[chat["wikiDocumentIdx"]],
            )
        )
    return chats


def film_sentences(chats: Sequence[FilmChat]) -> Iterator[Choice]:
    """Eq. 3.30's labels, over the film's whole document. The last candidate stands for no sentence."""
    similarity = TfIdf(text for chat in chats for text in (*chat.turns, *chat.sentences))
    for chat in chats:
        sentences = chat.sentences
        for place in range(1, len(chat.turns)):
            if chat.informed[place]:
                source = similarity.source(chat.turns[place], sentences, 0.1)
                right = frozenset({len(sentences) if source is None else source})
                yield Choice(tuple(chat.turns[place - 1 :: -1]), (*sentences, NO_KNOWLEDGE), right)


def film_replies(chats: Sequence[FilmChat]) -> Iterator[Choice]:
    for chat in chats:
        for place in range(1, len(chat.turns)):
            section = chat.sections[chat.shown[place]]
            yield Choice(tuple(chat.turns[place - 1 :: -1]), (chat.turns[place],), document=section)


def read_personachat(path: Path) -> Iterator[Choice]:
    for chat in read_json(path):
        turns = [text for pair in chat["dialogue"] for text in pair]
        for place in range(1, len(turns), 2):
            yield Choice(tuple(turns[place - 1 :: -1]), (turns[place],), document=tuple(chat["meta"]))


def read_duconv(path: Path) -> Iterator[list[Choice]]:
    """A goal is covered once its entity has been named. A fact is used if the reply holds most of its object."""
    for _, chat in read_json_lines(path):
        turns = [text.replace(" ", "") for text in chat["conversation"]]
        triples = [[part.replace(" ", "") for part in triple] for triple in chat["knowledge"] + chat["goal"][1:]]
        objects = {" ".join(triple): triple[2] for triple in triples}
        goals = tuple(name.replace(" ", "") for name in chat["goal"][0][1:])
        yield [
            Choice(
                tuple(turns[place - 1 :: -1]),
                (turns[place],),
                document=tuple(objects),
                used=frozenset(at for at, value in enumerate(objects.values()) if _holds(turns[place], value)),
                goals=goals,
                covered=frozenset(at for at, goal in enumerate(goals) if goal in " ".join(turns[:place])),
            )
            for place in range(2, len(turns), 2)
        ]


def read_durecdial(path: Path) -> Iterator[list[Choice]]:
    """The facts are those that the dialogue uses at some turn. The goals before the reply's own are covered."""
    for _, chat in read_json_lines(path):
        turns = [regex.sub(r"^\[\d+\]\s*", "", text) for text in chat["conversation"]]
        pairs = zip(chat["goal_type_list"], chat["goal_topic_list"], strict=True)
        aims = [kind if kind == topic else f"{kind}: {topic}" for kind, topic in pairs]
        said = [" ".join(triple) for triple in chat["knowledge"]]
        goals, facts = tuple(dict.fromkeys(aims)), tuple(filter(None, dict.fromkeys(said)))
        yield [
            Choice(
                tuple(turns[place - 1 :: -1]),
                (turns[place],),
                document=facts,
                used=frozenset(at for at, fact in enumerate(facts) if fact == said[place]),
                goals=goals,
                covered=frozenset(range(goals.index(aims[place]))),
            )
            for place in range(2 if aims[0].startswith("Greetings") else 1, len(turns), 2)
        ]


def _holds(reply: str, value: str) -> bool:
    pairs = {value[start : start + 2] for start in range(max(len(value) - 1, 1))}
    return sum(pair in reply for pair in pairs) > len(pairs) / 2


def _sections(film: dict) -> list[tuple[str, ...]]:
    facts = film["0"]
    opening = [f"{name}: {facts[name]}" for name in ("movieName", "year", "genre", "director")]
    opening += [*split_sentences(facts["introduction"]), *facts["cast"], *facts["critical_response"], *facts["rating"]]
    return [tuple(opening), *(tuple(split_sentences(film[key])) for key in "123")]
