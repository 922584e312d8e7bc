from dataclasses import replace

import pytest
import torch

from engine.dialogue import Turn
from engine.errors import QuothError
from engine.generation.support import load_entailment
from engine.ranking.reader import Reader
from engine.selection.approved import OPINIONS, Approved, Approver, Fit
from engine.selection.csn import TURNS, ContentSelection, Csn, ReplyRanker
from engine.selection.texts import Texts
from engine.shipped import load_weights
from engine.training.approved import Trial, read_spaces, train_approval
from engine.training.choices import Choice, with_drawn_replies
from engine.training.replies import candidates, grounds, train_coarse, train_fine
from engine.training.trainer import Plan

CPU = torch.device("cpu")
ANSWERS = [
    Approved("Membership costs 85 pounds a year.", "How much is membership?"),
    Approved("Run `boats reserve` with your crew size.", "How do I book a boat?", "To book a boat, run boats reserve."),
    Approved("Life jackets are in the red locker."),
    Approved("Ten pounds.", "How much is it?"),
]


@pytest.fixture(scope="module")
def choose(encode):
    return Approver(load_weights(Fit(), "csn", None), encode, load_entailment(CPU), Reader(CPU))


@pytest.mark.parametrize(
    ("message", "place"),
    [
        ("How do I book a boat?", 1),
        ("how can i book a boat", 1),
        ("what does membership cost?", 0),
        ("How do I cancel a boat booking?", None),
        ("How much is parking?", None),
        ("How much is it?", None),
        ("Nice weather today", None),
        ("", None),
    ],
)
def test_an_answer_is_sent_only_when_it_fits(choose, message, place):
    assert choose([Turn("user", message)], ANSWERS) == place


def test_an_answer_is_not_sent_again_for_the_thanks_that_follow_it(choose):
    turns = [Turn("user", ANSWERS[0].question), Turn("bot", ANSWERS[0].reply), Turn("user", "thanks!")]
    assert choose(turns, ANSWERS) is None
    assert choose(turns, []) is None


def test_the_gate_is_hard_and_older_turns_decay(encode):
    context = Texts.of(encode, [["I keep bees.", "I play the violin."]], TURNS)
    document = Texts.of(encode, [["I keep bees.", "I play the violin.", "Tax is due in April."]])
    bees, violin, tax = ContentSelection(gamma=0.55, eta=0.6).sentences(context, document)[0].tolist()
    assert bees > violin > tax == 0


@pytest.mark.parametrize("level", ["sentence", "word"])
def test_csn_learns_replies_that_share_no_words_with_the_message(level, encode, tmp_path):
    pairs = {
        "Is it raining?": "Take an umbrella.",
        "Where is my umbrella?": "Ask Kim.",
        "Is Kim here?": "It's raining.",
    }
    choices = [Choice((message,), (reply,), document=("I like tea.",)) for message, reply in pairs.items()]
    choices = with_drawn_replies(choices, 3, 0)
    torch.manual_seed(0)
    model = ReplyRanker(Csn(level)).eval()

    def chance():
        return model(*grounds(encode, choices), candidates(encode, choices)).softmax(1)[:, 0].mean()

    before = chance()
    train_coarse(model, choices, encode, Plan(epochs=3, rate=0.01), tmp_path / "csn.safetensors")
    between = chance()
    train_fine(model, choices, encode, Plan(epochs=12, rate=0.03), tmp_path / "csn.safetensors")
    assert before < between < 0.8 < chance()


def test_the_verdict_learns_which_opinion_to_trust(encode, tmp_path):
    space = [Trial(("turn it on",), ANSWERS[0], True), Trial(("turn it off",), ANSWERS[0], False)]

    def hear(pairs):
        return [torch.full((OPINIONS,), 1.0 if "on" in message else -1.0) for message, _ in pairs]

    spaces = [space, [replace(trial, answer=ANSWERS[1]) for trial in space]]
    verdicts = train_approval(spaces, encode, hear, tmp_path, tmp_path / "work", seed=0)
    assert all((logit > 0) == trial.fits for trial, logit in verdicts)
    assert (tmp_path / "csn.safetensors").exists()


def test_a_malformed_training_file_is_refused_by_name(tmp_path):
    (tmp_path / "mine.txt").write_text("Q How?\nanswer Like so.\n")
    with pytest.raises(QuothError, match=r"mine\.txt starts with 'answer'"):
        list(read_spaces([tmp_path / "mine.txt"]))
