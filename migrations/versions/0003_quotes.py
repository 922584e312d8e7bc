"""A community's own quotes."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_ARRIVE = """INSERT INTO quote_spaces (space, revision, size) VALUES (NEW.space, 1, 1)
    ON CONFLICT (space) DO UPDATE SET revision = revision + 1, size = size + 1;"""
_LEAVE = "UPDATE quote_spaces SET revision = revision + 1, size = size - 1 WHERE space = OLD.space;"


def upgrade() -> None:
    op.create_table(
        "quote_spaces",
        sa.Column("space", sa.Text, primary_key=True),
        sa.Column("revision", sa.Integer, nullable=False),
        sa.Column("size", sa.Integer, nullable=False),
    )
    op.create_table(
        "quotes",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("space", sa.Text, nullable=False),
        sa.Column("fingerprint", sa.LargeBinary),
        sa.Column("added_by", sa.Text, index=True),
        sa.Column("said_by", sa.Text, index=True),
        sa.Column("encoder", sa.Text, nullable=False),
        sa.Column("body", sa.LargeBinary, nullable=False),
        sa.Column("encoding", sa.LargeBinary, nullable=False),
        sa.Index("quotes_by_space", "space"),
        sa.Index("quotes_by_fingerprint", "space", "fingerprint", unique=True),
        sa.Index("quotes_by_encoder", "space", "encoder"),
        sqlite_autoincrement=True,
    )
    op.execute(f"CREATE TRIGGER quote_added AFTER INSERT ON quotes BEGIN {_ARRIVE} END")
    op.execute(f"CREATE TRIGGER quote_removed AFTER DELETE ON quotes BEGIN {_LEAVE} END")
    op.execute(f"CREATE TRIGGER quote_moved AFTER UPDATE OF space ON quotes BEGIN {_LEAVE} {_ARRIVE} END")
