"""Sources, documents and passages."""

import sqlalchemy as sa
from alembic import op

from engine.database import Int64
from migrations.triggers import after_statement, on_sqlite

revision = "0001"
down_revision = None

_STEP = "UPDATE shelves SET revision = revision + 1, size = size {sign} 1 WHERE id = {row}.shelf_id;"
_COUNT = """UPDATE shelves SET revision = revision + changed, size = size {sign} changed
    FROM (SELECT shelf_id, count(*) AS changed FROM {rows} GROUP BY shelf_id) AS changes WHERE id = shelf_id"""


def _owner(name: str, table: str) -> sa.Column[int]:
    return sa.Column(name, Int64, sa.ForeignKey(f"{table}.id", ondelete="CASCADE"), nullable=False)


def upgrade() -> None:
    op.create_table(
        "shelves",
        sa.Column("id", Int64, primary_key=True),
        sa.Column("space", sa.Text, nullable=False),
        sa.Column("audience", sa.Text, nullable=False),
        sa.Column("revision", Int64, nullable=False, server_default="0"),
        sa.Column("size", Int64, nullable=False, server_default="0"),
        sa.Index("shelves_by_name", "space", "audience", unique=True),
    )
    op.create_table(
        "sources",
        sa.Column("id", Int64, primary_key=True),
        _owner("shelf_id", "shelves"),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("location", sa.Text, nullable=False),
        sa.Column("checked", sa.Float, nullable=False),
        sa.Index("sources_by_location", "shelf_id", "location", unique=True),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "files",
        sa.Column("id", Int64, primary_key=True),
        _owner("shelf_id", "shelves"),
        _owner("source_id", "sources"),
        sa.Column("location", sa.Text().with_variant(sa.Text(collation="C"), "postgresql"), nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("stamp", sa.Text),
        sa.Index("files_by_location", "shelf_id", "location", unique=True),
        sa.Index("files_by_name", "shelf_id", "name"),
        sa.Index("files_by_source", "source_id"),
    )
    op.create_table(
        "documents",
        sa.Column("id", Int64, primary_key=True),
        _owner("file_id", "files"),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("digest", sa.LargeBinary, nullable=False),
        sa.Index("documents_by_file", "file_id", "key", unique=True),
        sa.Index("documents_by_key", "key"),
    )
    op.create_table(
        "passages",
        sa.Column("id", Int64, primary_key=True),
        _owner("shelf_id", "shelves"),
        _owner("document_id", "documents"),
        sa.Column("encoder", sa.Text, nullable=False),
        sa.Column("keys", sa.LargeBinary, nullable=False),
        sa.Column("title", sa.Text, nullable=False),
        sa.Column("heading", sa.Text),
        sa.Column("position", sa.Text),
        sa.Column("link", sa.Text),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("sketch", sa.LargeBinary, nullable=False),
        sa.Index("passages_by_shelf", "shelf_id"),
        sa.Index("passages_by_document", "document_id"),
        sa.Index("passages_by_encoder", "encoder"),
        sqlite_autoincrement=True,
    )
    if on_sqlite():
        added, removed = _STEP.format(sign="+", row="NEW"), _STEP.format(sign="-", row="OLD")
        op.execute(f"CREATE TRIGGER passage_added AFTER INSERT ON passages BEGIN {added} END")
        op.execute(f"CREATE TRIGGER passage_removed AFTER DELETE ON passages BEGIN {removed} END")
    else:
        after_statement("passage_added", "INSERT", "passages", _COUNT.format(sign="+", rows="arrived"))
        after_statement("passage_removed", "DELETE", "passages", _COUNT.format(sign="-", rows="gone"))
