import torch

from engine.knowledge.documents import Passage
from engine.ranking.ranker import Ranked
from engine.ranking.reader import Span
from engine.ranking.selector import select_answers
from engine.ranking.verdict import Contender


def test_a_lead_in_to_code_beats_a_sentence_that_scores_a_little_higher():
    passage = Passage(1, "log", "", "Printing breaks the bar. Use this method:\n\n```\nbar.write()\n```")
    contender = Contender(Ranked(passage, 1.0, 0.0, torch.zeros(0)), Span("", -1, -20.0, 0.0))
    (evidence,) = select_answers(lambda _: [3.0, 2.0, -5.0], [contender])
    assert evidence.lead == ("Use this method:", "```\nbar.write()\n```")
