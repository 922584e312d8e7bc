from engine.ranking.intent import is_statement


def test_a_question_after_a_sentence_of_background_needs_no_question_mark():
    assert is_statement("my exam got moved and i cant come anymore")
    assert not is_statement("my exam got moved and i cant come anymore, can i get my money back")
