"""Step 6 of a reply on an OpenAI-compatible server. It gives no mixture, so the evidence is concatenated."""

import json
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager
from typing import Any

import aiohttp

from engine.errors import QuothError
from engine.generation import prompts
from engine.generation.prompts import MAX_REPLY_TOKENS, Prompt, Sentence
from engine.knowledge.sentences import split_sentences
from engine.settings import Settings

_TIMEOUT = aiohttp.ClientTimeout(total=180, connect=10)  # A server may load its model for the first request.
_ADVICE = {
    401: "Check QUOTH_MODEL_KEY.",
    403: "Check QUOTH_MODEL_KEY.",
    404: "Check QUOTH_MODEL_NAME, and that QUOTH_MODEL ends in /v1.",
}


class ServedWriter:
    def __init__(self, settings: Settings) -> None:
        self._url = settings.model.rstrip("/")
        self._name = settings.model_name
        self._headers = {"Authorization": f"Bearer {settings.model_key}"} if settings.model_key else {}

    async def model_name(self) -> str:
        """Asks the server, which must have exactly one model unless a name was set."""
        async with self._request("GET", "models") as response:
            names = [str(model["id"]) for model in (await response.json())["data"]]
        if not self._name and len(names) != 1:
            raise QuothError(f"Set QUOTH_MODEL_NAME to one of the model server's models: {', '.join(names[:20])}.")
        self._name = self._name or names[0]
        return self._name

    async def write(self, prompt: Prompt) -> AsyncGenerator[Sentence, None]:
        told = 0
        async with aclosing(self._stream(prompts.defused(prompt.concatenated))) as stream:
            async for text, finished in stream:
                sentences = split_sentences(prompts.without_reasoning(text))
                for sentence in sentences[told : None if finished else -1]:
                    told += 1
                    yield Sentence(sentence, prompt.weights)

    async def _stream(self, request: str) -> AsyncGenerator[tuple[str, bool], None]:
        """The text so far, and whether the model has ended it of its own accord."""
        body = {
            "model": self._name or await self.model_name(),
            "messages": prompts.messages(prompts.INSTRUCTION, prompts.EXAMPLES, request),
            "max_tokens": MAX_REPLY_TOKENS,
            "temperature": 0,
            "stream": True,
        }
        text = ""
        async with self._request("POST", "chat/completions", body) as response:
            async for line in response.content:
                if line.startswith(b"data:") and (data := line[5:].strip()) != b"[DONE]":
                    for choice in json.loads(data)["choices"]:
                        text += choice["delta"].get("content") or ""
                        yield text, choice.get("finish_reason") == "stop"

    @asynccontextmanager
    async def _request(self, method: str, path: str, body: Any = None) -> AsyncIterator[aiohttp.ClientResponse]:
        try:
            async with aiohttp.request(
                method, f"{self._url}/{path}", json=body, headers=self._headers, timeout=_TIMEOUT
            ) as response:
                if not response.ok:
                    advice = _ADVICE.get(response.status, "Its log may say why.")
                    raise QuothError(f"The model server answered {response.status}. {advice}")
                yield response
        except (aiohttp.ContentTypeError, KeyError, TypeError, json.JSONDecodeError) as error:
            raise QuothError("The model server's answer is not in OpenAI's format. Check QUOTH_MODEL.") from error
        except (aiohttp.ClientError, TimeoutError) as error:
            raise QuothError("I can't reach the model server. Check that it runs, and QUOTH_MODEL.") from error
