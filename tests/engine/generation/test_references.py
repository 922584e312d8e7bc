import pytest
import torch

from engine.generation.decoder import Decoder, Job
from engine.generation.facts import copies_literals, literals
from engine.generation.references import References
from engine.generation.template import Template
from engine.hub import model_folder
from tests.small import SMALL_MODEL


@pytest.fixture(scope="module")
def template():
    return Template(model_folder(SMALL_MODEL), "Be brief.", [("Hi", "Hello")])


class Reciter:
    """A model that writes one of some texts, each with its weight, and stops when it has been led off them all."""

    cheap_rows = 48

    def __init__(self, template, texts):
        self.template = template
        self.texts = [(template.encode(text), weight) for text, weight in texts.items()]
        self.passes = 0

    def forward(self, feeds):
        self.passes += 1
        for feed in feeds:
            feed.branch.cache = feed.branch.cache or len(feed.tokens)
            feed.branch.tokens += feed.tokens
        replies = [(feed.branch.tokens[feed.branch.cache :], feed.wanted) for feed in feeds]
        return [torch.stack([self.next(r[: len(r) - back]) for back in reversed(range(n))]) for r, n in replies]

    def next(self, reply):
        odds, stop = torch.full((49152,), 1e-12), min(self.template.stops)
        odds[stop] = 1e-6
        for tokens, weight in self.texts:
            if tokens[: len(reply)] == reply:
                odds[[*tokens, stop][len(reply)]] += weight
        return odds.log()

    def rewind(self, branch, length):
        del branch.tokens[length:]


def write(template, evidence, texts, **options):
    model = Reciter(template, texts)
    references = References(evidence, template.encode, template.decode)
    job = Job([template.encode(each) for each in evidence], [1 / len(evidence)] * len(evidence), 60, references)
    decoder = Decoder(model, template.stops, **options)
    while not job.finished:
        decoder.step([job])
    assert all(sum(token.shares) == pytest.approx(1) for token in job.tokens)
    return template.decode(job.reply), model.passes


@pytest.mark.parametrize("drafts", [True, False])
@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("`boats reserve --crew 4`", "`boats reserve --size 4`"),
        ("`boats reserve --crew 4`", "`boats reserve`"),
        ("`boats reserve`", "`boats reserve --now`"),
        ("https://example.org/club/fees", "https://example.org/fees"),
        ("`boats reserve`", "`yachts hire`"),
        ("1932", "1923"),
        ("/etc/boats/crew.toml", "/etc/boats.toml"),
        ("USE_OARS=0", "USE_SAILS=0"),
    ],
)
def test_a_literal_that_the_model_would_miscopy_is_copied(template, right, wrong, drafts):
    evidence, texts = ["Nothing here.", f"We use {right}, always."], {f"Use {wrong}.": 0.8, f"Use {right}.": 0.2}
    assert write(template, evidence, texts, drafts=drafts)[0] == f"Use {right}."
    assert write(template, evidence, texts, drafts=drafts, refers=False)[0] == f"Use {wrong}."


def test_a_chosen_span_is_copied_to_its_end_in_one_pass_whatever_the_model_prefers(template):
    command = "`boats reserve --crew 4 --date 2027-05-01 --boat heron`"
    texts = {"Run `boats book`.": 0.8, "Run `boats reserve it`.": 0.2}
    text, passes = write(template, ["Nothing here.", f"Type {command} first."], texts)
    assert text == f"Run {command}"
    assert passes <= len(template.encode("Run `boats")) + 3
    assert write(template, ["Nothing here.", f"Type {command} first."], texts, drafts=False)[0] == text


@pytest.mark.parametrize(
    ("evidence", "texts"),
    [
        ("Twenty boats cost 2000 pounds.", {"There are 20 boats.": 0.99, "There are 2000 boats.": 0.01}),
        ("Two boats cost 2000 pounds.", {"There are 2 boats.": 0.6, "There are 2000 boats.": 0.4}),
        ("Ask pip for `boats`.", {"Ask `pip`.": 0.6, "Ask `boats`.": 0.4}),
        ("Use 3.10 or 3.10.2.", {"Use 3.10 now.": 0.6, "Use 3.10.2 now.": 0.4}),
        ("Edit setup.py first.", {"The setup is easy.": 0.6, "The setup.py is easy.": 0.4}),
        ("It costs 250 pounds.", {"It was 1925 then.": 0.6, "It was 19250 then.": 0.4}),
        ("Run `up` or `down`.", {"Run `down`.": 0.6, "Run `up`.": 0.4}),
    ],
)
def test_the_model_generates_when_it_means_something_else(template, evidence, texts):
    assert write(template, [evidence], texts)[0] == next(iter(texts))


def test_what_counts_as_a_literal():
    text = "Run `make -j 4` in ~/src/app, with USE_CUDA=0 and/or --fast, for 1,200 steps. See docs/run.md."
    assert literals(text) == {"`make -j 4`", "make -j 4", "~/src/app", "USE_CUDA=0", "--fast", "1,200", "docs/run.md"}


@pytest.mark.parametrize(
    ("claim", "copied"),
    [
        ("Run `pip install boats`.", True),
        ("Use `pip`.", True),
        ("Run `pip install`.", False),
        ("Set USE_OARS=0 in /etc/boats/crew.", True),
        ("Set USE_OARS.", True),
        ("Set USE_OAR=0.", False),
        ("Set USE_OARS=1.", False),
        ("Look in /etc/boats.", False),
    ],
)
def test_the_check_catches_what_was_generated_wrongly(claim, copied):
    assert copies_literals(claim, "Run `pip install boats` with `USE_OARS=0` in /etc/boats/crew.") == copied
