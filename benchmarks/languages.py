"""Questions in other languages: found, answered, and refused when their passage is taken away.

QUOTH_MULTILINGUAL=on python -m benchmarks.languages [SUITE...]

Without suites it reads languages.txt, all in one library. A suite is scored by `quoth eval`'s own functions.
"""

import argparse
import asyncio
import dataclasses
import json
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from engine.cases import Case, read_cases, read_json_lines
from engine.database import open_database
from engine.dialogue import Scope, Turn
from engine.evaluation.metrics import percent
from engine.evaluation.suites import learn_all, measure
from engine.local import LocalEngine, open_engine
from engine.settings import Settings

FOLDS = 4

Rows = Sequence[Mapping[str, str]]
Groups = Mapping[str, Sequence[Case]]

_SHOWN = ("cases", "hit_at_1", "refused", "containment", "words_of_answered")


def written() -> tuple[Rows, Groups]:
    rows: list[dict[str, str]] = []
    groups: dict[str, list[Case]] = {"one language": [], "across languages": []}
    for line in Path(__file__).with_suffix(".txt").read_text(encoding="utf-8").splitlines():
        if " | " in line and not line.startswith("#"):
            language, question, answer = line.split(" | ")
            case = Case(question, (Turn("user", question),), (rows[-1]["id"],), (answer,))
            groups["one language" if rows[-1]["id"].startswith(language) else "across languages"].append(case)
        elif line and not line.startswith("#"):
            rows.append({"id": f"{line[:2]}-{len(rows)}", "title": "", "text": line[3:]})
    return rows, groups


async def _learn(engine: LocalEngine, corpus: Path, rows: Rows) -> None:
    corpus.write_text("\n".join(map(json.dumps, rows)))
    await learn_all(engine, [corpus])


async def _measure(engine: LocalEngine, corpus: Path, rows: Rows, groups: Groups, folds: int) -> None:
    """A passage's neighbours, which are on the same subject, stay when it is taken away."""
    refusals: dict[str, list[bool]] = {name: [] for name in groups}
    for fold in range(folds):
        absent = {row["id"] for row in rows[fold::FOLDS]}
        await _learn(engine, corpus, [row for row in rows if row["id"] not in absent])
        for name, cases in groups.items():
            asked = [case for case in cases if absent.issuperset(case.relevant)]
            refusals[name] += [not (await engine.search(case.turns, Scope())).answerable for case in asked]
    await _learn(engine, corpus, rows)
    for name, cases in groups.items():
        scores = await measure(engine, cases, replies=True)
        shown = {each: scores.get(each) for each in _SHOWN}
        absence = {"absent": len(refusals[name]), "absent_refused": percent(refusals[name])}
        print(json.dumps({"set": name, **shown, **absence}), flush=True)


async def main(suites: Sequence[Path], folds: int) -> None:
    sets = [
        ([row for _, row in read_json_lines(suite / "corpus.jsonl")], {suite.name: read_cases(suite / "dev.jsonl")})
        for suite in suites
    ]
    with tempfile.TemporaryDirectory() as home:
        settings = dataclasses.replace(Settings.load(), home=Path(home), database_url=None)
        async with open_database(settings) as database, open_engine(settings, database) as engine:
            for rows, groups in sets or [written()]:
                await _measure(engine, Path(home, "corpus.jsonl"), rows, groups, folds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", type=Path)
    parser.add_argument("--folds", type=int, choices=range(1, FOLDS + 1), default=FOLDS, help="Quarters to take away.")
    arguments = parser.parse_args()
    asyncio.run(main(arguments.suites, arguments.folds))
