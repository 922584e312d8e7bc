import asyncio
import random
from contextlib import aclosing

import pytest
import torch

from engine.errors import QuothError
from engine.generation.any_model import AnyModel
from engine.generation.backbone import Branch, Feed
from engine.generation.batching import Batcher
from engine.generation.decoder import Decoder, Job
from engine.generation.drafts import draft
from engine.generation.graphs import padded
from engine.generation.llama import Llama
from engine.generation.llama_weights import Checkpoint
from engine.generation.pool import Pool
from engine.generation.references import References
from engine.worker import Worker

PREFIX = [1, 5, 9]

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_gpu)])
def device(request):
    return torch.device(request.param)


def llama(folder, device, *, capacity=1024):
    checkpoint = Checkpoint(folder, device, torch.float32, quantized=False)
    return Llama(checkpoint, PREFIX, capacity=capacity, cache=torch.float32)


def make_job(seed, passages=1):
    chance = random.Random(seed)
    prompts = [chance.choices(range(24), k=chance.randint(40, 70)) for _ in range(passages)]
    return Job(prompts, [0.5, 0.3, 0.2][:passages], max_tokens=20)


def plain_mixture(model, job):
    """Eq. 4.1 as written: no cache, no draft, no batch."""
    reply, shares = [], []
    for _ in range(job.max_tokens):
        odds = [model(torch.tensor([PREFIX + prompt + reply])).logits[0, -1].softmax(0) for prompt in job.prompts]
        joint = torch.stack(odds) * torch.tensor(job.weights)[:, None]
        reply.append(int(joint.sum(0).argmax()))
        shares.append(joint[:, reply[-1]] / joint[:, reply[-1]].sum())
    return reply, torch.stack(shares)


def finish(decoder, jobs):
    steps = 0
    while running := [job for job in jobs if not job.finished]:
        decoder.step(running)
        steps += 1
    for job in jobs:
        decoder.release(job)
    return steps


def ids(tokens):
    return [token.id for token in tokens]


def test_our_llama_agrees_with_transformers(tiny_llama, device):
    folder, model = tiny_llama
    tokens = make_job(0).prompts[0]
    (logits,) = llama(folder, device).forward([Feed(Branch(), tokens, len(tokens))])
    expected = model(torch.tensor([PREFIX + tokens])).logits[0, len(PREFIX) :]
    torch.testing.assert_close(logits.cpu(), expected, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("kind", ["drafts", "no drafts", "any model"])
def test_a_batch_of_mixtures_gives_what_plain_decoding_gives(tiny_llama, device, kind):
    folder, model = tiny_llama
    backbone = AnyModel(folder, PREFIX, device, torch.float32) if kind == "any model" else llama(folder, device)
    jobs = [make_job(seed, passages=1 + seed % 3) for seed in range(4)]
    finish(Decoder(backbone, stops=(), drafts=kind != "no drafts"), jobs)
    for job in jobs:
        reply, shares = plain_mixture(model, job)
        assert ids(job.tokens) == reply
        torch.testing.assert_close(torch.tensor([token.shares for token in job.tokens]), shares, atol=1e-3, rtol=0)


def test_drafts_leave_a_mixture_that_refers_to_spans_unchanged(tiny_llama, device):
    alphabet = "0123456789012345678     "

    def decode(tokens):
        return "".join(alphabet[token] for token in tokens)

    def replies(**options):
        jobs = [make_job(seed, passages=1 + seed % 3) for seed in range(8)]
        for job in jobs:
            job.references = References(list(map(decode, job.prompts)), encode, decode)
        finish(Decoder(llama(tiny_llama[0], device, capacity=2048), stops=(), **options), jobs)
        return [job.reply for job in jobs]

    def encode(text):
        return [alphabet.index(character) for character in text if character in alphabet]

    assert replies() == replies(drafts=False) != replies(refers=False)


def test_drafts_save_passes(tiny_llama, device):
    backbone = llama(tiny_llama[0], device)
    passes = {
        drafts: sum(finish(Decoder(backbone, (), drafts=drafts), [make_job(seed)]) for seed in range(6))
        for drafts in (True, False)
    }
    assert passes[True] < passes[False] == 6 * 20


def test_a_stop_token_ends_the_reply_and_is_not_part_of_it(tiny_llama, device):
    folder, model = tiny_llama
    job = make_job(1)
    reply, _ = plain_mixture(model, job)
    finish(Decoder(llama(folder, device), stops={reply[5]}), [job])
    assert ids(job.tokens) == reply[: reply.index(reply[5])]


def test_a_draft_follows_the_longest_match():
    assert draft([1, 2, 7, 3, 2, 8, 9], [3, 2], limit=10) == [8, 9]
    assert draft([1, 2, 7, 3], [2], limit=1) == [7]
    assert draft([1, 2, 7], [5], limit=10) == []


async def test_replies_beyond_the_pool_wait_and_a_cancelled_one_frees_its_room(tiny_llama, device):
    folder, model = tiny_llama
    batcher = Batcher(Decoder(llama(folder, device, capacity=200), stops=()), Worker())

    async def collect(job):
        return ids([tokens async for tokens, _ in batcher.stream(job)][-1])

    cancelled = make_job(9, passages=2)
    async with aclosing(batcher.stream(cancelled)) as stream:
        await anext(stream)
    jobs = [make_job(seed) for seed in range(6)]
    assert await asyncio.gather(*map(collect, jobs)) == [plain_mixture(model, job)[0] for job in jobs]
    assert not cancelled.finished
    assert [branch.tokens for branch in cancelled.branches] == [[], []]


async def test_a_failed_pass_is_reported_and_the_next_reply_works(tiny_llama, device):
    batcher = Batcher(Decoder(llama(tiny_llama[0], device), stops=()), Worker())
    with pytest.raises(IndexError):
        await anext(batcher.stream(Job([[999]], [1.0], max_tokens=3)))
    assert [finished async for _, finished in batcher.stream(make_job(0))][-1]


@needs_gpu
async def test_a_gpu_that_runs_out_of_memory_says_so_and_the_next_reply_works(tiny_llama):
    folder, model = tiny_llama
    batcher = Batcher(Decoder(llama(folder, torch.device("cuda")), stops=()), Worker())
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(1e-9)
    try:
        with pytest.raises(QuothError, match="out of memory"):
            await anext(batcher.stream(make_job(0, passages=3)))
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    job = make_job(1)
    assert ids([tokens async for tokens, _ in batcher.stream(job)][-1]) == plain_mixture(model, job)[0]


def test_a_static_pool_and_padded_rows_change_no_reply(tiny_llama, monkeypatch):
    """What CUDA graphs need, on any machine."""
    folder, model = tiny_llama
    monkeypatch.setattr("engine.generation.llama.Pool", lambda *sizes, static: Pool(*sizes, static=True))
    backbone = llama(folder, torch.device("cpu"))
    run = backbone._pass
    backbone._pass = lambda rows, slots, layers: run(padded(rows), slots, layers)
    jobs = [make_job(seed, passages=1 + seed % 3) for seed in range(4)]
    finish(Decoder(backbone, stops=()), jobs)
    assert [job.reply for job in jobs] == [plain_mixture(model, job)[0] for job in jobs]
