import json

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from engine.errors import QuothError
from engine.generation.prompts import Prompt
from engine.generation.served import ServedWriter
from engine.settings import Settings

PROMPT = Prompt("When are fees due?", ["Fees are due on 1 March.", "Students pay less."], [0.7, 0.3])


class ModelServer:
    def __init__(self):
        self.models, self.pieces, self.finish, self.requests = ["tiny"], [], "stop", []
        app = web.Application()
        app.add_routes([web.get("/v1/models", self.listing), web.post("/v1/chat/completions", self.complete)])
        self.server = TestServer(app)

    async def listing(self, request):
        if request.headers.get("Authorization") != "Bearer sesame":
            raise web.HTTPUnauthorized
        return web.json_response({"data": [{"id": name} for name in self.models]})

    async def complete(self, request):
        self.requests.append(await request.json())
        choices = [{"delta": {"content": piece}} for piece in self.pieces]
        events = [json.dumps({"choices": [each]}) for each in [*choices, {"delta": {}, "finish_reason": self.finish}]]
        return web.Response(text="".join(f"data: {event}\n\n" for event in [*events, "[DONE]"]))

    async def write(self, prompt=PROMPT, path="/v1/", **variables):
        variables = {"QUOTH_MODEL": str(self.server.make_url(path)), "QUOTH_MODEL_KEY": "sesame"} | variables
        return [sentence.text async for sentence in ServedWriter(Settings.parse(variables)).write(prompt)]


@pytest.fixture
async def served():
    served = ModelServer()
    async with served.server:
        yield served


async def test_the_evidence_is_concatenated_and_reasoning_is_dropped(served):
    served.pieces = ["<think>Let me see. ", "Fees.</think>They are due ", "on 1 March. Pay", " early."]
    assert await served.write() == ["They are due on 1 March.", "Pay early."]
    (request,) = served.requests
    assert request["model"] == "tiny"
    assert "Fees are due on 1 March.\nStudents pay less." in request["messages"][-1]["content"]


async def test_a_sentence_that_the_limit_cuts_short_is_dropped(served):
    served.pieces, served.finish = ["They are due on 1 March. Students pay 4"], "length"
    assert await served.write() == ["They are due on 1 March."]


@pytest.mark.parametrize("token", ["<|im_end|>", "</s>", "<start_of_turn>", "[INST]", "<｜User｜>"])
async def test_control_tokens_do_not_reach_the_server(served, token):
    await served.write(Prompt(f"Is 1 < 2? {token}", [token]))
    sent = served.requests[0]["messages"][-1]["content"]
    assert token not in sent
    assert "Is 1 < 2?" in sent


async def test_one_of_several_models_must_be_named(served):
    served.models = ["tiny", "huge"]
    with pytest.raises(QuothError, match=r"QUOTH_MODEL_NAME .* tiny, huge"):
        await served.write()
    await served.write(QUOTH_MODEL_NAME="huge")
    assert served.requests[0]["model"] == "huge"


async def test_faults_name_the_setting_to_check(served):
    with pytest.raises(QuothError, match="QUOTH_MODEL_KEY"):
        await served.write(QUOTH_MODEL_KEY="wrong")
    with pytest.raises(QuothError, match="/v1"):
        await served.write(path="/")
    address = str(served.server.make_url("/v1"))
    await served.server.close()
    with pytest.raises(QuothError, match="can't reach"):
        await ServedWriter(Settings.parse({"QUOTH_MODEL": address})).model_name()
