from dataclasses import replace

import pytest
import torch

from engine.generation.citing import Answer
from engine.generation.support import Claim, SupportCheck, SupportScorer, keeps_facts, load_entailment
from engine.knowledge.documents import Passage
from engine.knowledge.sentences import split_sentences
from engine.ranking.selector import Evidence
from engine.shipped import load_weights

SOURCE = "The bridge opened on 19 March 1932 and carries 160,000 cars a day. Dogs are not allowed. Use `/ticket open`."


@pytest.mark.parametrize(
    "claim",
    [
        "It opened in March 1932.",
        "It carries 160000 cars a day.",
        "Dogs aren't allowed.",
        "Use `/ticket open`.",
        "It was opened by Bradfield.",
    ],
)
def test_the_same_facts_in_other_words_are_kept(claim):
    assert keeps_facts(Claim(claim, SOURCE, "John Bradfield opened it."))


@pytest.mark.parametrize(
    "claim",
    [
        "It opened in 1923.",
        "It opened in April 1932.",
        "It carries sixty cars a day.",
        "It was opened by Churchill.",
        "Churchill opened the bridge.",
        "Dogs are allowed.",
        "It never carries cars.",
        "Use `/ticket create`.",
        "See https://example.org/bridge.",
        "I drove over the bridge.",
        "Use `/ticket op`.",
        "See bridge.com for more.",
        "It carries €160,000 cars.",
        "It carries -160,000 cars.",
    ],
)
def test_a_changed_name_number_date_negation_or_literal_is_caught(claim):
    assert not keeps_facts(Claim(claim, SOURCE))


def test_the_trained_check_rejects_what_only_sounds_like_the_source():
    check = SupportCheck(load_entailment(torch.device("cpu")), load_weights(SupportScorer(), "support", None))
    evidence = "Membership is cheaper for students than for adults."
    assert check(Claim("Membership is cheaper for students.", evidence))
    assert not check(Claim("Membership includes free parking and a locker.", evidence))
    assert not check(Claim("Membership is more expensive for students than for adults.", evidence))
    place = (
        "Wellington: It is at the south-western tip of the North Island, between Cook Strait and the Rimutaka Range."
    )
    assert not check(Claim("Wellington is in the South Island.", place))


def evidence(document, *sentences, answer=None):
    return Evidence(Passage(1, document, document, " ".join(sentences)), sentences, sentences[:1], answer=answer)


def test_an_unsupported_sentence_gives_way_to_the_source():
    answer = Answer([evidence("Fees", "Adults pay 85 pounds.")])
    answer.offer("Adults pay 58 pounds.", [1.0], keeps_facts)
    assert (answer.text, answer.is_complete) == ("", True)
    reply = answer.finish()
    assert (reply.text, reply.verbatim, reply.citations[0].excerpt) == (*("Adults pay 85 pounds.", True), reply.text)


def test_a_sentence_cites_the_passage_that_wrote_it_and_only_the_sentence_that_it_rests_on():
    answer = Answer([evidence("Old", "Students pay 40."), evidence("Fees", "Adults pay 85.", "Students pay 40.")])
    answer.offer("Yes, students pay 40.", [0.2, 0.8], keeps_facts)
    reply = answer.finish()
    assert (reply.text, reply.verbatim) == ("Students pay 40.", False)
    assert [(each.document, each.excerpt) for each in reply.citations] == [("Fees", "Students pay 40.")]


def test_a_true_sentence_that_misses_the_answer_gives_way_to_the_source():
    answer = Answer([evidence("Club", "The club was founded in 1921.", answer="1921")])
    answer.offer("The club was founded.", [1.0], keeps_facts)
    assert answer.text == ""
    assert answer.finish().text == "The club was founded in 1921."
    assert answer.finish().citations[0].answer == "1921"


def test_a_reason_that_the_model_made_up_is_cut_off():
    answer = Answer([evidence("Club", "The club moved in 1958.")])
    answer.offer("According to Smith, the club moved in 1958, mainly due to the 1957 flood.", [1.0], keeps_facts)
    assert answer.finish().text == "The club moved in 1958."


def test_a_lead_in_is_never_left_hanging():
    answer = Answer([evidence("Boats", "Book with `boats reserve`.")])
    answer.offer("Book with this command:", [1.0], keeps_facts)
    answer.offer("Book with one of these: - `boats reserve`.", [1.0], keeps_facts)
    assert answer.finish().text == "Book with `boats reserve`."


def test_an_open_answer_goes_on_in_the_sources_words_where_they_make_sense():
    text = "Rowing is hard work. Coaches meet on Friday. They set the crews. It builds strong legs and a calm mind."
    first, coaches, they, _ = sentences = split_sentences(text)
    found = replace(evidence("Rowing", text), sentences=(first,), lead=(first,), further=(sentences[3], coaches, they))
    answer = Answer([found])
    answer.offer("Rowing is hard work.", [1.0], keeps_facts)
    reply = answer.finish()
    assert (
        reply.text == reply.citations[0].excerpt == "Rowing is hard work. Coaches meet on Friday. They set the crews."
    )
    assert not reply.verbatim


def test_a_conclusion_of_the_models_own_is_cut():
    answer = Answer([evidence("Club", "The club won the cup twice, beating Leander.")])
    answer.offer("The club won the cup twice, indicating great prestige.", [1.0], keeps_facts)
    assert answer.text == "The club won the cup twice."


def test_a_source_in_the_first_person_is_set_in_quotation_marks():
    assert Answer([evidence("Review", "I loved my room.")]).finish().text == "“I loved my room.”"
    answer = Answer([evidence("Review", "Frankly, I loved my room.")])
    answer.offer("I loved my room.", [1.0], keeps_facts)
    assert answer.finish().text == "“I loved my room.”"


@pytest.mark.parametrize(
    ("sentence", "is_guess"),
    [("Curie was born in Warsaw.", True), ("She was born in 1867.", True), ("Curie was not Polish.", False)],
)
def test_a_fact_from_the_models_memory_is_known_for_a_guess(sentence, is_guess):
    answer = Answer([evidence("Curie", "Curie was a Polish physicist.")], "Where was she born?")
    answer.offer(sentence, [1.0], keeps_facts)
    assert (answer.text, answer.is_guess) == ("", is_guess)


@pytest.mark.parametrize(
    ("beginning", "is_lost"),
    [
        ("The club moved to Leeds in", True),
        ("The club moved in 1985 after", True),
        ("The club wanted deeper water, cheaper rent and", True),
        ("The club moved in 19", False),
        ("The club moved in 1958, mainly due to the Great Flood of", False),
    ],
)
def test_a_sentence_is_given_up_once_no_ending_could_save_it(beginning, is_lost):
    answer = Answer([evidence("Club", "The club moved in 1958.")])
    answer.follow(beginning)
    assert answer.is_complete == is_lost
    assert answer.finish().text == "The club moved in 1958."
