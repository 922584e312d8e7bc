"""The tables of communities' own quotes."""

from sqlalchemy import Column, Index, LargeBinary, Table, Text

from engine.database import Int64, metadata

# Triggers on `quotes` keep these rows, which are never deleted, so a revision never comes round again.
quote_spaces = Table(
    "quote_spaces",
    metadata,
    Column("space", Text, primary_key=True),
    Column("revision", Int64, nullable=False),
    Column("size", Int64, nullable=False),
)

# A quote from chat has its body and encoding sealed, and no fingerprint, which would confirm a guess at its text.
quotes = Table(
    "quotes",
    metadata,
    Column("id", Int64, primary_key=True),
    Column("space", Text, nullable=False),
    Column("fingerprint", LargeBinary),
    Column("added_by", Text, index=True),
    Column("said_by", Text, index=True),
    Column("encoder", Text, nullable=False),
    Column("body", LargeBinary, nullable=False),
    Column("encoding", LargeBinary, nullable=False),
    Index("quotes_by_space", "space"),
    Index("quotes_by_fingerprint", "space", "fingerprint", unique=True),
    Index("quotes_by_encoder", "space", "encoder"),
    sqlite_autoincrement=True,
)

IS_SEALED = quotes.c.fingerprint.is_(None)
