"""Tells grief and distress, at which a proverb would be glib, from everyday complaint."""

from torch import Tensor, nn


class DistressDetector(nn.Module):
    """Reads the conversation encoder's pooled vector. Above zero means distress."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Dropout(0.2), nn.Linear(width, 1))

    def forward(self, vectors: Tensor) -> Tensor:
        logits: Tensor = self.layers(5 * vectors)
        return logits[..., 0]
