import pytest

from engine.cases import Case
from engine.evaluation import metrics
from engine.evaluation.suites import ranking_scores


def test_containment_is_by_whole_words_without_case_or_articles():
    assert metrics.contains("It was THE Normans, in 1066.", ["a Viking", "Normans"])
    assert not metrics.contains("In 1066.", ["10"])


def test_unigram_f1_takes_the_best_answer():
    assert metrics.unigram_f1("red boat", ["blue car", "the red oar blade"]) == pytest.approx(0.4)


def test_balanced_accuracy_weighs_both_sides_alike():
    assert metrics.balanced_accuracy([(True, True)] * 9 + [(False, True)]) == 50
    assert metrics.balanced_accuracy([(True, True)]) is None


def test_a_copy_scores_full_overlap():
    scores = metrics.overlap_scores(["one two three four five"], [["One two three four five."]])
    assert scores["bleu"] == 100
    assert scores["meteor"] > 99


def test_unanswerable_cases_do_not_count_in_ranking():
    cases = [Case(1, (), ("a", "b")), Case(2, (), ("c",)), Case(3, ())]
    assert ranking_scores(cases, [["a", "x"], ["x", "c"], ["x"]]) == {"hit_at_1": 50, "recall_at_5": 75}
