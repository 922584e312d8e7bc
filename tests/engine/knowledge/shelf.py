"""A library on one shelf, with the questions that tests ask of it."""

from engine.knowledge.documents import Shelf
from engine.knowledge.library import Library
from tests.engine.knowledge.encoder import ScriptedEncoder

SHELF = Shelf("default")


class Shelved:
    def __init__(self, database, network=None):
        self.encoder = ScriptedEncoder()
        self.library = Library(database, self.encoder, network)

    async def learn(self, location, shelf=SHELF):
        return [outcome async for outcome in self.library.learn(str(location), shelf)]

    async def states(self, location):
        return {outcome.name: outcome.state for outcome in await self.learn(location)}

    async def passages(self, shelf=SHELF):
        return await self.library.passages(await self.library.passage_ids(shelf))

    async def texts(self, shelf=SHELF):
        return sorted(passage.text for passage in await self.passages(shelf))


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")
    return root
