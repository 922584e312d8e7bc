"""Our decoder against `transformers.generate` on a GPU, with random weights in the default model's shape."""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import click
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from engine.device import pick_device, pick_dtype
from engine.generation import prompts
from engine.generation.decoder import Decoder, Job
from engine.generation.generator import load_backbone
from engine.generation.template import Template
from engine.hub import model_folder
from engine.settings import DEFAULT_MODEL

_PROMPT_TOKENS, _REPLY_TOKENS = 80, 32
_WARM, _TIMED = 2, 9


def decode(decoder: Decoder, asked: torch.Tensor) -> None:
    """Conversations join three at a pass, which is how the batcher admits prompts of this size."""
    jobs, passes = [Job([prompt], [1.0], _REPLY_TOKENS) for prompt in asked.tolist()], 1
    while running := [job for job in jobs[: 3 * passes] if not job.finished]:
        decoder.step(running)
        passes += 1
    for job in jobs:
        decoder.release(job)


def generate(model: torch.nn.Module, prefix: list[int], asked: torch.Tensor) -> None:
    tokens = torch.cat([torch.tensor(prefix).expand(len(asked), -1), asked], 1).to(model.device)
    lengths = {"min_new_tokens": _REPLY_TOKENS, "max_new_tokens": _REPLY_TOKENS}
    model.generate(tokens, attention_mask=torch.ones_like(tokens), do_sample=False, **lengths).tolist()


def seconds(work: Callable[[torch.Tensor], None], conversations: int, vocabulary: int) -> float:
    taken = []
    for _ in range(_WARM + _TIMED):
        asked = torch.randint(vocabulary, (conversations, _PROMPT_TOKENS))
        start = time.perf_counter()
        work(asked)
        taken.append(time.perf_counter() - start)
    return median(taken[_WARM:])


@click.command()
@torch.inference_mode()
def main() -> None:
    """Times replies of 32 tokens. Random weights copy nothing from a prompt, so drafts are off."""
    device, folder = pick_device("cuda"), model_folder(DEFAULT_MODEL)
    prefix = Template(folder, prompts.INSTRUCTION, prompts.EXAMPLES).prefix
    with device:
        model = AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(folder), dtype=pick_dtype(device)).eval()
    with tempfile.TemporaryDirectory() as saved:
        model.save_pretrained(saved)
        decoder = Decoder(load_backbone(Path(saved), prefix, device), stops=(), drafts=False)
    print(torch.cuda.get_device_name(device), "torch", torch.__version__)
    for conversations in (1, 32):
        for name, work in {"quoth": partial(decode, decoder), "transformers": partial(generate, model, prefix)}.items():
            taken = seconds(work, conversations, model.config.vocab_size)
            print(f"{conversations} at once, {name}: {1000 * taken:.0f} ms")


if __name__ == "__main__":
    main()
