from types import SimpleNamespace

import numpy as np
import pytest

from engine.dialogue import Turn
from engine.selection.approved import Approved, Approver


def alike(texts):
    return [SimpleNamespace(vector=np.ones(1, np.float16)) for _ in texts]


@pytest.mark.parametrize(
    ("names", "asked", "place"),
    [(["C++"], "c++", 0), (["C++"], "C#", None), (["C++", "C#"], "C#", 1), (["C++", "C#"], "C++", 0)],
)
def test_the_same_words_are_not_the_same_question_if_a_names_sign_differs(names, asked, place):
    answers = [Approved("Like so.", f"How do I install {name}?") for name in names]
    choose = Approver(fit=None, encode=alike, entailment=None, reader=None)
    assert choose([Turn("user", f"how do I install {asked}")], answers) == place
