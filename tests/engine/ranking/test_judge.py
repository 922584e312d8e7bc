import pytest
import torch
from safetensors.torch import save_file

from engine import phrases, retrieval
from engine.cases import Case
from engine.database import open_database
from engine.dialogue import Scope, Turn
from engine.evaluation.suites import final_reply
from engine.knowledge.documents import Shelf
from engine.local import open_engine
from engine.ranking.judge import Probe, load_probe, weights_name
from engine.settings import DEFAULT_MODEL, Settings
from engine.training.judge import Heard, fit
from tests.small import HANDBOOK, SMALL_MODEL


def test_only_the_model_that_it_was_trained_for_has_a_probe():
    assert load_probe(DEFAULT_MODEL, None)
    assert load_probe("/models/smollm2-1.7b-instruct", None)
    assert load_probe(SMALL_MODEL, None) is None


def test_the_probe_learns_from_states(tmp_path):
    noise = torch.randn(400, 256, generator=torch.Generator().manual_seed(0))
    rows = [Heard("suite", state + 0.3 * (at % 2), torch.zeros(3), bool(at % 2)) for at, state in enumerate(noise)]
    probe = fit(rows[:300], tmp_path / "probe.safetensors", seed=0)
    with torch.no_grad():
        assert sum((probe.confidence(row.state, [0.0] * 3) > 0.5) == row.answers for row in rows[300:]) > 90


@pytest.mark.parametrize(("bias", "question"), [(1.0, "can i go out by myself at night"), (-0.5, "When are fees due?")])
async def test_the_judge_overrules_a_doubtful_verdict_in_search_and_reply(tmp_path, monkeypatch, bias, question):
    weights = {name: torch.zeros_like(value) for name, value in Probe(576).state_dict().items()}
    weights |= {"spread": torch.ones(576), "state.bias": torch.tensor([bias])}
    save_file(weights, tmp_path / f"{weights_name(SMALL_MODEL)}.safetensors")
    monkeypatch.setattr(retrieval, "DOUBTFUL", (0, 1))
    settings = Settings(home=tmp_path, model=SMALL_MODEL, weights=tmp_path)
    async with open_database(settings) as database, open_engine(settings, database) as engine:
        await engine.library.learn_upload("club.md", HANDBOOK.encode(), Shelf("default"))
        found = await engine.search([Turn("user", question)], Scope())
        reply = await final_reply(engine, Case(None, (Turn("user", question),)))
    assert found.answerable == (reply.status == "grounded") == (bias > 0)
    if found.answerable:
        assert reply.citations[0].location == "Safety"
    else:
        assert reply.text == phrases.closest(
            "Harbour Rowing Club › Fees", HANDBOOK.split("## Fees")[1].split("##")[0].strip()
        )
