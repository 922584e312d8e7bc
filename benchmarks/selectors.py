"""Every sentence selector beside random choice, TF-IDF and the cross-encoder."""

import random
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

import click
import torch

from benchmarks import dialogues
from benchmarks.dialogues import ranking_scores, some, takes_data
from engine.encoder import Encoder
from engine.evaluation.metrics import percent
from engine.ranking.ranker import CROSS_ENCODER
from engine.selection.names import CROSS_ENCODER_NAME, HEADS, SELECTORS
from engine.selection.selectors import build_selector
from engine.selection.sentences import SentenceScorer, cross_scorer, head_scorer, load_selector
from engine.selection.texts import Encode, encode, remembering
from engine.settings import DEFAULT_ENCODER
from engine.training.choices import Choice, TfIdf, frozen_features
from engine.training.memo import Memo
from engine.training.selectors import train_selector
from engine.training.sentence_sets import read_questions, read_wizard

PARTS = ("wow++", "wizard", "squad", "clapnq", "cmu_dog", "repeats", "time")
NAMES = ("random", "tf-idf", "cosine", *SELECTORS)
CPU = torch.device("cpu")


def cases_of(part: str, native: Path, suites: Path) -> list[Choice]:
    if part in ("wow++", "time"):
        return list(dialogues.read_wow_plus_plus(native / "wow_plus_plus"))
    if part == "cmu_dog":
        return some(list(dialogues.film_sentences(dialogues.read_cmu_dog(native / part, "test", 200))), 600)
    if part == "repeats":  # One person's side of a conversation, and the film's document.
        chats = [chat for chat in dialogues.read_cmu_dog(native / "cmu_dog", "test", 200) if len(chat.turns) >= 20]
        return [Choice(tuple(chat.turns[:20:2]), chat.sentences) for chat in chats[:30]]
    if part == "wizard":
        return some(list(read_wizard(native / "wow_fsb/test.json", 0)), 400)
    return list(read_questions(suites / part, "dev"))


def baselines(cases: Sequence[Choice], cross: Encoder, work: Path) -> dict[str, SentenceScorer]:
    chance, similarity = random.Random(0), TfIdf(text for case in cases for text in case.candidates)
    crossed = Memo(lambda pairs: cross.classify(pairs)[:, 0].tolist(), work / "crossed.pickle")
    return {
        "random": lambda _, sentences: [chance.random() for _ in sentences],
        "tf-idf": lambda context, sentences: similarity(" ".join(context[:4]), sentences),
        CROSS_ENCODER_NAME: lambda context, sentences: crossed([(context[0], text) for text in sentences]),
    }


def accuracy(scorer: SentenceScorer, cases: Sequence[Choice]) -> dict:
    scores = [scorer(case.context, case.candidates) for case in cases]
    found = ranking_scores(scores, cases)
    if cases[0].candidates[-1] == dialogues.NO_KNOWLEDGE:
        pairs = [(own[:-1], case) for own, case in zip(scores, cases, strict=True) if len(own) - 1 not in case.right]
        found[f"of the {len(pairs)} turns that use a sentence"] = ranking_scores(*zip(*pairs, strict=True))
    return found


def repeats(scorer: SentenceScorer, cases: Sequence[Choice]) -> dict:
    """The bot answers each of ten messages with the chosen sentence. Nothing stops it from choosing one twice."""
    rates = []
    for case in cases:
        context: list[str] = []
        for message in case.context:
            scores = scorer([message, *context], case.candidates)
            context = [case.candidates[scores.index(max(scores))], message, *context]
        rates.append(1 - len(set(context[::2])) / len(case.context))
    return {"repeated": percent(rates)}


def print_times(cases: Sequence[Choice], names: Sequence[str], encoder: Encoder, cross: Encoder) -> None:
    """Milliseconds a case. The selectors take turns, so that a busy machine slows them alike."""
    cache = remembering(encoder)
    scorers = {CROSS_ENCODER_NAME: cross_scorer(cross)}
    scorers["encoding, for any head"] = lambda context, sentences: encode(encoder, [*context[:4], *sentences])
    scorers |= {name: head_scorer(load_selector(name, None), cache) for name in names if name in HEADS}
    taken: dict[str, list[float]] = {name: [] for name in scorers}
    for case in cases:
        cache([*case.context, *case.candidates])
        for name, scorer in scorers.items():
            start = time.process_time()
            scorer(case.context, case.candidates)
            taken[name].append(time.process_time() - start)
    for name, seconds in taken.items():
        print("time", name, round(1000 * fmean(seconds[5:]), 1))


def train_on_films(names: Sequence[str], native: Path, features: Encode, folder: Path, *, whole: bool) -> None:
    chats = dialogues.read_cmu_dog(native / "cmu_dog", "train", 4000 if whole else 1000)
    choices = list(dialogues.film_sentences(chats))
    for name in names:
        if name in HEADS and not (folder / f"selector-{name}.safetensors").exists():
            kept = some(choices, 4000) if build_selector(name).reads_tokens and not whole else choices
            train_selector(name, kept, features, folder, seed=0, epochs=3 if whole else 1)


@click.command()
@takes_data
@click.argument("suites", type=click.Path(exists=True, path_type=Path))
@click.option("--part", "parts", type=click.Choice(PARTS), multiple=True, default=PARTS)
@click.option("--name", "names", type=click.Choice(NAMES), multiple=True, default=NAMES)
@click.option("--whole", is_flag=True, help="Train for three epochs on all of CMU_DoG, not for one on a part.")
def main(native: Path, suites: Path, work: Path, parts: Sequence[str], names: Sequence[str], whole: bool) -> None:
    """The shipped heads, except on CMU_DoG, where each is trained on its conversations."""
    encoder = Encoder(DEFAULT_ENCODER, CPU)
    cross = Encoder(CROSS_ENCODER, CPU, head="AutoModelForSequenceClassification")
    for part in parts:
        cases, folder = cases_of(part, native, suites), None
        if part == "time":
            print_times(some(cases, 45), names, encoder, cross)
            continue
        features = frozen_features(encoder, work / f"{'cmu_dog' if part == 'repeats' else part}.pickle", cases)
        if part == "cmu_dog":
            folder = work / ("cmu_dog-whole" if whole else "cmu_dog")
            train_on_films(names, native, features, folder, whole=whole)
            print(part, "turns that use no sentence", percent(len(case.candidates) - 1 in case.right for case in cases))
        others = baselines(cases, cross, work) | {"cosine": head_scorer(build_selector("average-dot").eval(), features)}
        for name in names:
            scorer = others.get(name) or head_scorer(load_selector(name, folder), features)
            print(part, len(cases), name, (repeats if part == "repeats" else accuracy)(scorer, cases), flush=True)


if __name__ == "__main__":
    main()
