import pytest
import torch

from engine.encoder import Encoder
from engine.selection.texts import remembering
from engine.settings import DEFAULT_ENCODER


@pytest.fixture(scope="session")
def encode():
    return remembering(Encoder(DEFAULT_ENCODER, torch.device("cpu")))
