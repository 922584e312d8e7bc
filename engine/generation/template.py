"""A model's chat template, filled so that what people and documents say stays plain text."""

import json
from collections.abc import Sequence
from pathlib import Path

from jinja2 import TemplateError
from tokenizers import Tokenizer
from transformers import AutoTokenizer

from engine.errors import QuothError
from engine.generation import prompts

_SLOT = "\0"


class Template:
    """`prefix` is the same for every reply: the instruction and its examples, up to where the user's text begins."""

    def __init__(self, folder: Path, instruction: str, examples: Sequence[tuple[str, str]]) -> None:
        tokenizer = AutoTokenizer.from_pretrained(folder)
        if not tokenizer.chat_template:
            raise QuothError("That model has no chat template. Set QUOTH_MODEL to a chat or instruct model.")
        system, first, *rest = prompts.messages(instruction, examples, _SLOT)

        def render(messages: list[dict[str, str]]) -> str:
            return str(
                tokenizer.apply_chat_template(
                    messages, tokenize=False, add_generation_prompt=True, enable_thinking=False
                )
            )

        try:
            text = render([system, first, *rest])
        except TemplateError:  # Some models have no system role.
            text = render([{"role": "user", "content": f"{instruction}\n\n{first['content']}"}, *rest])
        before, after = text.split(_SLOT)
        if after.rstrip().endswith(prompts.THINK):
            after += f"\n{prompts.THOUGHT}\n\n"

        self._tokenizer: Tokenizer = tokenizer.backend_tokenizer
        self._plain = Tokenizer.from_str(json.dumps({**json.loads(self._tokenizer.to_str()), "added_tokens": []}))
        self._reserved = set(self._tokenizer.get_added_tokens_decoder())
        self.prefix = self._tokenizer.encode(before, add_special_tokens=False).ids
        self._suffix = self._tokenizer.encode(after, add_special_tokens=False).ids
        self.stops = {tokenizer.eos_token_id, *_configured_stops(folder)} - {None}

    def encode(self, text: str) -> list[int]:
        """Never yields a control token."""
        return [
            token for token in self._plain.encode(text, add_special_tokens=False).ids if token not in self._reserved
        ]

    def prompt(self, text: str, max_tokens: int) -> list[int]:
        """What follows the prefix. Of too long a text, the middle is dropped."""
        tokens = self.encode(text)
        if len(tokens) > max_tokens:
            tokens = tokens[: max_tokens * 3 // 4] + tokens[-max_tokens // 4 :]
        return tokens + self._suffix

    def decode(self, tokens: Sequence[int]) -> str:
        return prompts.without_reasoning(self._tokenizer.decode(list(tokens), skip_special_tokens=False))


def _configured_stops(folder: Path) -> list[int]:
    path = folder / "generation_config.json"
    stops = json.loads(path.read_text(encoding="utf-8")).get("eos_token_id", []) if path.exists() else []
    return stops if isinstance(stops, list) else [stops]
