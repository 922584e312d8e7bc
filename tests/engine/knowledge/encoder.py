"""A passage encoder that loads no model."""

from engine.knowledge.documents import Encoding


class ScriptedEncoder:
    """A passage's keys are its text, and its sketch is the encoder's name. `calls` holds what it was given."""

    def __init__(self, name="scripted"):
        self.name = name
        self.calls = []

    @property
    def texts(self):
        return [wording.text for call in self.calls for wording in call]

    async def encode(self, wordings):
        self.calls.append(list(wordings))
        return [Encoding(wording.text.encode(), self.name.encode()) for wording in wordings]
