"""Writes a small ZIM archive, laid out as Kiwix's are."""

import pytest

ARTICLES = {
    "Skerry Light": "<p>Skerry Light is a lighthouse on the north coast. It was first lit in 1874.</p>"
    "<h2 id='Keepers'>Keepers</h2><p>Its last keeper was Morag Imrie, who left when the lamp was automated.</p>",
    "Harbour seal": "<p>The harbour seal lives along the coast and eats herring.</p>",
    "Peat": "<p>Peat is cut from bogs and burned as fuel.</p>",
}


def write_archive(path, articles=ARTICLES, *, indexed=True):
    writer = pytest.importorskip("libzim.writer")

    class Page(writer.Item):
        def __init__(self, title, body):
            super().__init__()
            self.title, self.path = title, title.replace(" ", "_")
            self.html = (
                f"<html><body><h1>{title}</h1>{body}<!--htdig_noindex--><div>This article is issued from "
                f'<a class="external" href="https://example.org/{self.path}">Example</a>.</div><!--/htdig_noindex-->'
            )

        def get_path(self):
            return self.path

        def get_title(self):
            return self.title

        def get_mimetype(self):
            return "text/html"

        def get_contentprovider(self):
            return writer.StringProvider(self.html)

        def get_hints(self):
            return {writer.Hint.FRONT_ARTICLE: True}

    with writer.Creator(path).config_indexing(indexed, "eng").config_nbworkers(1) as creator:
        for title, body in articles.items():
            creator.add_item(Page(title, body))
    return path
