"""A hub encoder, run on batches of like length."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
import transformers
from tokenizers import Encoding, Tokenizer
from torch import Tensor
from torch.nn.functional import normalize

from engine.device import pick_dtype
from engine.hub import model_folder
from engine.packing import pack

Head = Literal["AutoModel", "AutoModelForSequenceClassification", "AutoModelForQuestionAnswering"]

_TOKENS_A_BATCH = 1536  # Activations stay in the processor's cache.
_PADDING_A_BATCH = 96  # About what a further pass costs.
_LENGTH_STEP = 8  # bfloat16 kernels compile once for each shape.


@dataclass(frozen=True)
class Batch:
    rows: list[int]
    """Each row's place among the inputs."""
    inputs: dict[str, Tensor]

    @property
    def mask(self) -> Tensor:
        return self.inputs["attention_mask"]


class Encoder:
    def __init__(
        self, name: str, device: torch.device, *, head: Head = "AutoModel", max_tokens: int = 256, packed: bool = True
    ) -> None:
        folder = model_folder(name)
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self.device = device
        dtype = pick_dtype(device)
        # On the CPU, two plain bfloat16 products take half the time of the fused attention kernel.
        attention = "eager" if device.type == "cpu" and dtype == torch.bfloat16 else None
        model = getattr(transformers, head).from_pretrained(folder, dtype=dtype, attn_implementation=attention)
        self.model = model.to(device).eval().requires_grad_(False)
        if packed:
            pack(self.model)
        self.tokenizer: Tokenizer = transformers.AutoTokenizer.from_pretrained(folder).backend_tokenizer
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(max_tokens)
        self.tokenizer.encode_special_tokens = True  # A typed "[SEP]" is only text.

    def tokenize(self, texts: Sequence[str] | Sequence[tuple[str, str]]) -> list[Encoding]:
        return self.tokenizer.encode_batch(list(texts))

    def run(self, encodings: Sequence[Encoding]) -> Iterator[tuple[Batch, Any]]:
        for batch in self.batches(encodings):
            yield batch, self.model(**batch.inputs)

    def embed(self, texts: Sequence[str]) -> Tensor:
        """Unit vectors, [texts, width], on the CPU."""
        vectors = torch.zeros(len(texts), self.model.config.hidden_size)
        for batch, output in self.run(self.tokenize(texts)):
            vectors[batch.rows] = mean_pool(output.last_hidden_state, batch.mask).cpu()
        return vectors

    def classify(self, pairs: Sequence[tuple[str, str]]) -> Tensor:
        """Logits, [pairs, labels], on the CPU."""
        logits = torch.zeros(len(pairs), self.model.config.num_labels)
        for batch, output in self.run(self.tokenize(pairs)):
            logits[batch.rows] = output.logits.float().cpu()
        return logits

    def batches(self, encodings: Sequence[Encoding]) -> Iterator[Batch]:
        rows: list[int] = []
        width = padding = 0
        scale = 1 if self.device.type == "cpu" else 16
        for row in sorted(range(len(encodings)), key=lambda row: -len(encodings[row])):
            length = -(-len(encodings[row]) // _LENGTH_STEP) * _LENGTH_STEP
            padding += width - length
            if rows and (width * (len(rows) + 1) > _TOKENS_A_BATCH * scale or padding > _PADDING_A_BATCH * scale):
                yield self._pad(encodings, rows, width)
                rows = []
            if not rows:
                width, padding = length, 0
            rows.append(row)
        if rows:
            yield self._pad(encodings, rows, width)

    def _pad(self, encodings: Sequence[Encoding], rows: list[int], width: int) -> Batch:
        table = np.zeros((3, len(rows), width), dtype=np.int64)
        table[0] = self.model.config.pad_token_id
        for place, row in enumerate(rows):
            encoding = encodings[row]
            table[:, place, : len(encoding)] = encoding.ids, encoding.attention_mask, encoding.type_ids
        ids, mask, types = torch.from_numpy(table).to(self.device)
        inputs = {"input_ids": ids, "attention_mask": mask}
        if getattr(self.model.config, "type_vocab_size", 1) > 1:
            inputs["token_type_ids"] = types
        return Batch(rows, inputs)


def mean_pool(states: Tensor, mask: Tensor) -> Tensor:
    return normalize((mask[:, None, :].to(states.dtype) @ states)[:, 0].float(), dim=-1)
