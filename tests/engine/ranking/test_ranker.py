import torch

from engine.dialogue import Turn
from engine.knowledge.documents import Document, Section
from engine.knowledge.memory_shelf import MemoryShelf
from engine.models import Models
from engine.ranking.ranker import rank, read

INTRODUCTION = "Oarlog records every outing of a rowing club, and is quick to install and to run."
SECTIONS = (
    Section(INTRODUCTION),
    Section("Get it from the package index:\n\n```\npip install oarlog\n```", "Installation"),
    Section("Settings are read from `oarlog.toml` in the home folder.", "Configuration"),
)


@torch.inference_mode()
def test_a_follow_up_moves_to_the_section_that_it_names(settings):
    models = Models(settings)
    shelf = MemoryShelf([Document("oarlog", "Oarlog", SECTIONS)], models.encode_passages)
    turns = [Turn("user", "what is oarlog"), Turn("bot", INTRODUCTION), Turn("user", "how do i install it")]
    reading = read(models.sketcher, turns)
    candidates = reading.retrieve([shelf.index])
    passages = [shelf.passages[each] for each in candidates.ids]
    ranked = rank(
        models.tadm, models.cross.classify, reading.question, reading.features(candidates, passages), passages
    )
    assert ranked[0].passage.heading == "Installation"
