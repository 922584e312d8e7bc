import os
import subprocess
import sys

import pytest
import torch

from engine.generation import int8
from engine.generation.backbone import Branch, Feed
from engine.generation.generator import load_backbone

pytestmark = pytest.mark.skipif(not int8.is_available(), reason="int8 kernels are for x86")

OUTLIERS = """
import torch
from engine.generation import int8
torch.manual_seed(0)
weight, inputs = torch.randn(96, 256), torch.randn(9, 256)
inputs[:, 7] *= 100
exact = inputs @ weight.T
print(int8.weight_limit(), float((int8.Int8Linear(*int8.quantize(weight))(inputs) - exact).norm() / exact.norm()))
"""


@pytest.mark.parametrize("instructions", ["ALL", "AVX2"])
def test_products_are_right_with_and_without_vnni(instructions):
    environment = {**os.environ, "ONEDNN_MAX_CPU_ISA": instructions}
    limit, error = subprocess.check_output([sys.executable, "-c", OUTLIERS], env=environment, text=True).split()
    assert float(error) < 0.03
    assert instructions == "ALL" or limit == "63"


def test_the_converted_model_is_close_to_the_original_and_survives_a_damaged_cache(tiny_llama, tmp_path):
    folder, model = tiny_llama
    tokens = list(range(2, 22))

    def logits(prefix=(1,)):
        return load_backbone(folder, prefix, torch.device("cpu")).forward([Feed(Branch(), tokens, len(tokens))])[0]

    first, exact = logits(), model(torch.tensor([[1, *tokens]])).logits[0, 1:].log_softmax(1)
    assert (exact.exp() * (exact - first.log_softmax(1))).sum(1).mean() < 0.01
    cached = sorted((tmp_path / "cache").rglob("*.safetensors"))
    assert torch.equal(logits(), first)
    assert not torch.equal(logits([3]), first)
    cached[0].write_bytes(cached[0].read_bytes()[:100])
    assert torch.equal(logits(), first)


def test_weights_that_another_processor_packed_are_converted_again(tiny_llama, tmp_path):
    script = f"""
import pathlib, torch
from engine.generation.backbone import Branch, Feed
from engine.generation.generator import load_backbone
with torch.no_grad():
    backbone = load_backbone(pathlib.Path({str(tiny_llama[0])!r}), [1], torch.device("cpu"))
    print(*backbone.forward([Feed(Branch(), [2, 3, 4], 1)])[0][0].softmax(0).tolist())
"""
    exact = tiny_llama[1](torch.tensor([[1, 2, 3, 4]])).logits[0, -1].softmax(0)
    for instructions in ("ALL", "AVX2_VNNI"):
        environment = {**os.environ, "ONEDNN_MAX_CPU_ISA": instructions}
        odds = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True).split()
        torch.testing.assert_close(torch.tensor(list(map(float, odds))), exact, atol=0.03, rtol=0)
