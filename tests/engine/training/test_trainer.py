import random

import pytest
import torch
from safetensors.torch import load_file

from engine.cases import Case
from engine.dialogue import Turn
from engine.ranking.cues import split_thread
from engine.training.conversations import interleave, training_suites
from engine.training.memo import Memo
from engine.training.trainer import Plan, train


def fit_line(target, *, stop_at=None):
    torch.manual_seed(0)
    model, calls = torch.nn.Linear(1, 1), []

    def loss(batch):
        calls.append(batch)
        if len(calls) == stop_at:
            raise KeyboardInterrupt
        inputs = torch.tensor(batch)[:, None]
        return (model(inputs) - 3 * inputs).square().mean()

    train(model, [step / 10 for step in range(-10, 10)], loss, Plan(epochs=30, batch=5, rate=0.2, decay=0), target)
    return load_file(target), len(calls)


def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path):
    whole, steps = fit_line(tmp_path / "whole.safetensors")
    with pytest.raises(KeyboardInterrupt):
        fit_line(tmp_path / "parts.safetensors", stop_at=42)
    resumed, rest = fit_line(tmp_path / "parts.safetensors")
    assert float(whole["weight"]) == pytest.approx(3, abs=0.05)
    assert torch.equal(resumed["weight"], whole["weight"])
    assert rest == steps - 40


def test_a_memo_computes_once_and_outlives_a_torn_write(tmp_path):
    path, asked = tmp_path / "squares.memo", []

    def squares(numbers):
        asked.extend(numbers)
        return [number**2 for number in numbers]

    Memo(squares, path)([1, 2])
    path.write_bytes(path.read_bytes() + b"\x80\x04\x95")
    assert Memo(squares, path)([2, 3]) == [4, 9]
    assert Memo(squares, path)([1, 3]) == [1, 9]
    assert asked == [1, 2, 3]


def test_every_written_label_names_a_written_document():
    (suite,) = training_suites([], seed=0)
    assert {label for case in suite.cases for label in case.relevant} <= {each.id for each in suite.documents}


def test_interleaving_keeps_the_askers_thread():
    case, other = (Case(name, tuple(Turn(("user", "bot")[n % 2], f"{name}{n}") for n in range(5))) for name in "ab")
    mixed = interleave(case, other, random.Random(1))
    assert len(mixed.turns) == 9
    assert [turn.text for turn in split_thread(mixed.turns)[0]] == [turn.text for turn in case.turns]
