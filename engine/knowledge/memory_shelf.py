"""Documents that are searched without being stored: the manual, articles from an archive, and corpora for training."""

from collections.abc import Callable, Iterable, Sequence

from engine.knowledge.documents import Document, Encoding, Passage, Wording
from engine.knowledge.drafts import most_specific
from engine.knowledge.index import ShelfIndex
from engine.knowledge.passages import split

_FIRST = 2  # To FAISS, -1 means that nothing was found.


class MemoryShelf:
    """Its passages' ids are negative, so that they are never taken for the library's."""

    def __init__(
        self, documents: Iterable[Document], encode: Callable[[Sequence[Wording]], list[Encoding]], first: int = _FIRST
    ) -> None:
        pieces = [(document, section) for document in documents for section in split(document)]
        encodings = encode([Wording(document.title, section.heading, section.text) for document, section in pieces])
        self.passages = {
            -number: Passage(
                -number,
                document.id,
                document.title,
                section.text,
                section.heading,
                link=most_specific(section.link, document.link),
                sketch=encoding.sketch,
            )
            for number, ((document, section), encoding) in enumerate(zip(pieces, encodings, strict=True), first)
        }
        self.index = ShelfIndex([(-number, encoding.keys) for number, encoding in enumerate(encodings, first)])
