"""Approved answers. Like documents they name nobody and are not encrypted, so any replica can read them."""

from sqlalchemy import JSON, Column, Table, Text

from engine.database import Int64, metadata

approvals = Table(
    "approvals",
    metadata,
    Column("id", Int64, primary_key=True),
    Column("space", Text, nullable=False, index=True),
    Column("audience", Text, nullable=False),
    Column("question", Text, nullable=False),
    Column("reply", Text, nullable=False),
    Column("grounds", JSON, nullable=False),
    sqlite_autoincrement=True,
)
