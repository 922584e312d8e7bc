"""Each trainer, on a few cases: what it writes must load, and must have learned them."""

import pytest
import torch

from engine.cases import Case
from engine.dialogue import Turn
from engine.knowledge.documents import Document, Section
from engine.quotes.index import QuoteIndex
from engine.quotes.quote import Quote
from engine.quotes.recommender import Recommender
from engine.ranking.ranker import rank
from engine.ranking.tadm import Tadm
from engine.ranking.verdict import Verdict
from engine.shipped import load_weights
from engine.training.conversations import Suite
from engine.training.quotes import train_quotes
from engine.training.ranker import Workshop, train_ranker
from engine.training.unlabelled import idf_weight, train_unlabelled
from engine.training.verdict import train_verdict
from tests.small import SMALL_MODEL

CPU = torch.device("cpu")
CLUBS = {"Chess": "Monday", "Rowing": "Tuesday", "Pottery": "Wednesday", "Choir": "Thursday", "Archery": "Friday"}
FACTS = {club: f"The {club} club meets every {day}." for club, day in CLUBS.items()}


def follow_up(club, question, *, answered=True):
    turns = (Turn("user", f"Is there a {club} club?"), Turn("bot", "There is."), Turn("user", question))
    return Case(club, turns, (club,) * answered, (FACTS[club],) * answered)


@pytest.fixture(scope="module")
def workshop(tmp_path_factory):
    return Workshop(tmp_path_factory.mktemp("work"), CPU)


@pytest.fixture(scope="module")
def suite():
    cases = [follow_up(club, question) for club in CLUBS for question in ("When does it meet?", "Which day?")]
    cases += [follow_up(club, "What is the wifi password?", answered=False) for club in CLUBS]
    documents = [Document(club, club, (Section(fact),)) for club, fact in FACTS.items()]
    return Suite("clubs", documents, cases, cases * 6)


def mean_probability(workshop, suite, folder):
    model = load_weights(Tadm(384), "tadm", folder)
    assert (folder / "tadm.safetensors").exists()
    examples = [each for each in workshop.examples(suite) if each.case.relevant]
    return sum(
        ranked.probability
        for each in examples
        for ranked in rank(model, workshop.cross, each.question, each.features, each.passages)
        if ranked.passage.document in each.case.relevant
    ) / len(examples)


def test_the_ranker_learns_to_look_back_and_the_verdict_to_trust_relevance(workshop, suite, tmp_path):
    train_verdict(workshop, train_ranker(workshop, [suite], tmp_path, seed=0), [suite], tmp_path, seed=0)
    assert mean_probability(workshop, suite, tmp_path) > 0.8
    verdict = load_weights(Verdict(), "verdict", tmp_path)
    assert (tmp_path / "verdict.safetensors").exists()
    assert verdict(torch.tensor([1.0, 0, 0, 0, 1, 1, 0.5, 1])) > 0 > verdict(torch.tensor([1.0, 0, 0, 0, -2, -2, 0, 1]))


def test_the_ranker_learns_from_replies_alone(workshop, suite, tmp_path):
    train_unlabelled(workshop, [suite], SMALL_MODEL, tmp_path, seed=0)
    assert mean_probability(workshop, suite, tmp_path) > 0.8


def test_a_rare_word_weighs_more_and_length_is_discounted():
    idf = {"yes": 0.1, "everest": 5.0}
    assert idf_weight("yes", idf) < idf_weight("everest", idf) > idf_weight("everest " * 8, idf) / 8


def test_cagar_learns_what_made_up_sayings_mean(tmp_path):
    quotes = [
        Quote("a", "Blue stones hum.", situations=("my train is late again", "the bus never came", "flight delayed")),
        Quote("b", "Nine spoons fly.", situations=("I burnt the toast", "the soup boiled over", "my cake sank")),
        Quote("c", "Old maps sing.", situations=("I got a raise", "they promoted me", "I won the contract")),
    ]
    train_quotes(quotes, CPU, tmp_path, tmp_path, epochs=30, seed=0, start=None)
    with torch.no_grad():
        recommender = Recommender(CPU, tmp_path)
        bare = recommender.encode([Quote(quote.id, quote.text) for quote in quotes])
        index = QuoteIndex(list(zip("abc", bare, strict=True)))
        best = [recommender.rank([Turn("user", quote.situations[0])], [index], 1, ())[0][0].id for quote in quotes]
    assert best == ["a", "b", "c"]
