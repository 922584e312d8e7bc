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


def pack(model: nn.Module) -> None:
    """For the BERT family. No gradient flows through the model afterwards."""
    weight = next(model.parameters())
    if weight.device.type != "cpu" or weight.dtype != torch.bfloat16:
        return
    for path, parent in list(model.named_modules()):
        for name, child in list(parent.named_children()):
            if "encoder.layer." in path and isinstance(child, nn.Linear):
                gelu = hasattr(parent, "intermediate_act_fn")
                setattr(parent, name, _PackedLinear(child, gelu=gelu))
                if gelu:
                    parent.intermediate_act_fn = nn.Identity()
