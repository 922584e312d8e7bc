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

    def logits():
        return load_backbone(folder, [1], torch.device("cpu")).forward([Feed(Branch(), tokens, len(tokens))])[0]

    first, exact = logits(), model(torch.tensor([[1, *tokens]])).logits[0, 1:].log_softmax(1)
    assert (exact.exp() * (exact - first.log_softmax(1))).sum(1).mean() < 0.01
    cached = sorted((tmp_path / "cache").rglob("*.safetensors"))
    cached[0].write_bytes(cached[0].read_bytes()[:100])
    assert torch.equal(logits(), first)
