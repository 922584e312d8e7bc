"""Runs a suite's cases through the engine, as chat would."""

import random
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, median

from tqdm import tqdm

from engine.cases import Case, read_cases
from engine.dialogue import OPERATOR_SPACE, Reply, Scope
from engine.errors import QuothError
from engine.evaluation import metrics
from engine.evaluation.metrics import percent
from engine.facade import Engine
from engine.knowledge.documents import Shelf

Scores = dict[str, float | None]


def sample(path: Path, limit: int | None = None, *, answerable: bool = False) -> list[Case]:
    cases = [case for case in read_cases(path) if case.relevant or not answerable]
    if not cases:
        raise QuothError(f"{path} holds no cases.")
    return random.Random(0).sample(cases, limit) if limit and limit < len(cases) else cases


async def learn_all(engine: Engine, paths: Sequence[Path]) -> None:
    for path in paths:
        async for outcome in engine.library.learn(str(path), Shelf(OPERATOR_SPACE)):
            if outcome.state == "failed":
                raise QuothError(f"{outcome.name}: {outcome.detail}")


async def final_reply(engine: Engine, case: Case) -> Reply:
    *_, reply = [event async for event in engine.reply(case.turns, Scope())]
    assert isinstance(reply, Reply)
    return reply


async def measure(engine: Engine, cases: Sequence[Case], *, replies: bool) -> Scores:
    found, seconds = [], []
    for case in tqdm(cases, "Searching", mininterval=2):
        start = time.perf_counter()
        found.append(await engine.search(case.turns, Scope()))
        seconds.append(time.perf_counter() - start)
    verdicts = [(bool(case.relevant), findings.answerable) for case, findings in zip(cases, found, strict=True)]
    scores = {
        "cases": len(cases),
        **ranking_scores(cases, [[hit.document for hit in findings.hits] for findings in found]),
        "answerable_accepted": percent(verdict for truth, verdict in verdicts if truth),
        "abstention_balanced_accuracy": metrics.balanced_accuracy(verdicts),
        "median_search_ms": round(1000 * median(seconds)),
    }
    answered = [case for case in cases if case.relevant and case.answers] if replies else []
    if answered:
        scores |= reply_scores(
            answered, [await final_reply(engine, case) for case in tqdm(answered, "Replying", mininterval=2)]
        )
    return scores


def ranking_scores(cases: Sequence[Case], rankings: Sequence[Sequence[str]]) -> Scores:
    pairs = [(set(case.relevant), ranking) for case, ranking in zip(cases, rankings, strict=True) if case.relevant]
    return {
        "hit_at_1": percent(not relevant.isdisjoint(ranking[:1]) for relevant, ranking in pairs),
        "recall_at_5": percent(len(relevant.intersection(ranking[:5])) / len(relevant) for relevant, ranking in pairs),
    }


def reply_scores(cases: Sequence[Case], replies: Sequence[Reply]) -> Scores:
    """Refusals count as misses, except in the measures that say "of answered"."""
    pairs = list(zip(cases, replies, strict=True))
    grounded = [(case, reply) for case, reply in pairs if reply.status == "grounded"]
    scores: Scores = {
        "refused": percent(reply.status != "grounded" for reply in replies),
        "containment": percent(r.status == "grounded" and metrics.contains(r.text, case.answers) for case, r in pairs),
        "unigram_f1": percent(metrics.unigram_f1(reply.text, case.answers) for case, reply in pairs),
        **metrics.overlap_scores([reply.text for reply in replies], [case.answers for case in cases]),
    }
    if not grounded:
        return scores
    quoted = [" ".join(citation.excerpt for citation in reply.citations) for _, reply in grounded]
    return scores | {
        "containment_of_answered": percent(metrics.contains(reply.text, case.answers) for case, reply in grounded),
        "unigram_f1_of_answered": percent(metrics.unigram_f1(reply.text, case.answers) for case, reply in grounded),
        "unigram_f1_of_cited_sentences": percent(
            metrics.unigram_f1(source, case.answers) for (case, _), source in zip(grounded, quoted, strict=True)
        ),
        "verbatim_of_answered": percent(reply.verbatim for _, reply in grounded),
        "words_of_answered": round(fmean(len(reply.text.split()) for _, reply in grounded), 1),
        "grounding_f1_of_answered": percent(
            metrics.grounding_f1(reply.text, source, " ".join(turn.text for turn in case.turns))
            for (case, reply), source in zip(grounded, quoted, strict=True)
        ),
        **metrics.diversity_scores([reply.text for _, reply in grounded]),
    }
