"""The same weights, served by llama.cpp and by plain transformers."""

import subprocess
import sys
from collections.abc import Iterator, Sequence
from ctypes import byref
from pathlib import Path
from threading import Thread

import llama_cpp
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, TextIteratorStreamer

from benchmarks.stock import DATA, WORK
from engine.device import pick_device, pick_dtype
from engine.generation.prompts import MAX_REPLY_TOKENS
from engine.hub import model_folder
from engine.settings import DEFAULT_MODEL

Messages = list[dict[str, str]]


def gguf_file() -> Path:
    full, quantized = WORK / "f16.gguf", WORK / "q4_k_m.gguf"
    if not quantized.exists():
        subprocess.run([sys.executable, DATA.parent / "tools" / "smollm2_to_gguf.py", DEFAULT_MODEL, full], check=True)
        options = llama_cpp.llama_model_quantize_default_params()
        options.ftype = llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_K_M
        llama_cpp.llama_model_quantize(bytes(full), bytes(quantized), byref(options))
        full.unlink()
    return quantized


class LlamaCpp:
    """Greedy. It keeps the keys and values of whatever prefix a prompt shares with the one before."""

    def __init__(self, *, flash_attention: bool) -> None:
        threads = torch.get_num_threads()
        self._model = llama_cpp.Llama(
            str(gguf_file()),
            n_ctx=4096,
            n_threads=threads,
            n_threads_batch=threads,
            flash_attn=flash_attention,
            verbose=False,
        )

    def stream(self, messages: Messages) -> Iterator[str]:
        options = {"temperature": 0, "repeat_penalty": 1.0, "max_tokens": MAX_REPLY_TOKENS, "stream": True}
        for chunk in self._model.create_chat_completion(messages, **options):
            if text := chunk["choices"][0]["delta"].get("content"):
                yield text

    def complete(self, prompt: Sequence[int], max_tokens: int) -> int:
        """Returns how many tokens it wrote."""
        result = self._model.create_completion(list(prompt), temperature=0, repeat_penalty=1.0, max_tokens=max_tokens)
        return result["usage"]["completion_tokens"]


class Transformers:
    def __init__(self) -> None:
        folder, device = model_folder(DEFAULT_MODEL), pick_device()
        self._tokenizer = AutoTokenizer.from_pretrained(folder)
        self._model = AutoModelForCausalLM.from_pretrained(folder, dtype=pick_dtype(device)).to(device)

    def stream(self, messages: Messages) -> Iterator[str]:
        inputs = self._tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
        streamer = TextIteratorStreamer(self._tokenizer, skip_prompt=True, skip_special_tokens=True)
        options = {"streamer": streamer, "do_sample": False, "max_new_tokens": MAX_REPLY_TOKENS}
        Thread(target=self._model.generate, kwargs={**inputs.to(self._model.device), **options}).start()
        yield from streamer
