"""The library's tables. A source holds files, a file holds documents, and a document holds passages."""

from sqlalchemy import Column, Float, ForeignKey, Index, LargeBinary, Table, Text

from engine.database import Int64, metadata


def _owner(name: str, table: str) -> Column[int]:
    return Column(name, Int64, ForeignKey(f"{table}.id", ondelete="CASCADE"), nullable=False)


# Triggers on `passages` keep `revision` and `size`. Rows are never deleted, so a revision never comes round again.
shelves = Table(
    "shelves",
    metadata,
    Column("id", Int64, primary_key=True),
    Column("space", Text, nullable=False),
    Column("audience", Text, nullable=False),
    Column("revision", Int64, nullable=False, server_default="0"),
    Column("size", Int64, nullable=False, server_default="0"),
    Index("shelves_by_name", "space", "audience", unique=True),
)

sources = Table(
    "sources",
    metadata,
    Column("id", Int64, primary_key=True),
    _owner("shelf_id", "shelves"),
    Column("kind", Text, nullable=False),
    Column("location", Text, nullable=False),
    Column("checked", Float, nullable=False),
    Index("sources_by_location", "shelf_id", "location", unique=True),
    sqlite_autoincrement=True,
)

# `stamp` is set only once all of the file is stored, so an interrupted or partly bad file is read again.
files = Table(
    "files",
    metadata,
    Column("id", Int64, primary_key=True),
    _owner("shelf_id", "shelves"),
    _owner("source_id", "sources"),
    Column("location", Text().with_variant(Text(collation="C"), "postgresql"), nullable=False),  # Searched by range.
    Column("name", Text, nullable=False),
    Column("stamp", Text),
    Index("files_by_location", "shelf_id", "location", unique=True),
    Index("files_by_name", "shelf_id", "name"),
    Index("files_by_source", "source_id"),
)

documents = Table(
    "documents",
    metadata,
    Column("id", Int64, primary_key=True),
    _owner("file_id", "files"),
    Column("key", Text, nullable=False),
    Column("digest", LargeBinary, nullable=False),
    Index("documents_by_file", "file_id", "key", unique=True),
    Index("documents_by_key", "key"),
)

# A row never changes: new content gets a new id. `keys` comes early so that reading it skips the long columns.
passages = Table(
    "passages",
    metadata,
    Column("id", Int64, primary_key=True),
    _owner("shelf_id", "shelves"),
    _owner("document_id", "documents"),
    Column("encoder", Text, nullable=False),
    Column("keys", LargeBinary, nullable=False),
    Column("title", Text, nullable=False),
    Column("heading", Text),
    Column("position", Text),
    Column("link", Text),
    Column("text", Text, nullable=False),
    Column("sketch", LargeBinary, nullable=False),
    Index("passages_by_shelf", "shelf_id"),
    Index("passages_by_document", "document_id"),
    Index("passages_by_encoder", "encoder"),
    sqlite_autoincrement=True,
)
