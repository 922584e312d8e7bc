"""Speeds a frozen bfloat16 encoder up on the CPU: weights in oneDNN's own layout, and GELU fused into its product."""

import torch
from torch import Tensor, nn

_TYPICAL_ROWS = 256


class _PackedLinear(nn.Module):
    def __init__(self, linear: nn.Linear, *, gelu: bool) -> None:
        super().__init__()
        self._weight = torch.ops.mkldnn._reorder_linear_weight(linear.weight, _TYPICAL_ROWS)
        self._bias = linear.bias
        self._fused = ("gelu", (), "none") if gelu else ("none", (), "")

    def forward(self, inputs: Tensor) -> Tensor:
        outputs: Tensor = torch.ops.mkldnn._linear_pointwise.default(inputs, self._weight, self._bias, *self._fused)
        return outputs


class _SmallEmbedding(nn.Module):
    """Eight bits a value, with a scale for each token: half of a RoBERTa model's memory is its vocabulary."""

    def __init__(self, table: Tensor) -> None:
        super().__init__()
        self._scales = table.abs().amax(1, keepdim=True).clamp(min=1e-6) / 126
        self._values = (table / self._scales).round_().to(torch.int8)

    def forward(self, tokens: Tensor) -> Tensor:
        return self._values[tokens] * self._scales[tokens]


def pack(model: nn.Module) -> None:
    """For the BERT family. No gradient flows through the model afterwards."""
    weight = next(model.parameters())
    if weight.device.type != "cpu" or weight.dtype != torch.bfloat16:
        return
    for path, parent in list(model.named_modules()):
        if path == "roberta.embeddings":
            parent.word_embeddings = _SmallEmbedding(parent.get_parameter("word_embeddings.weight"))
        for name, child in list(parent.named_children()):
            if "encoder.layer." in path and isinstance(child, nn.Linear):
                gelu = hasattr(parent, "intermediate_act_fn")
                setattr(parent, name, _PackedLinear(child, gelu=gelu))
                if gelu:
                    parent.intermediate_act_fn = nn.Identity()
