"""A community's own quotes."""

import sqlalchemy as sa
from alembic import op

from engine.database import Int64
from migrations.triggers import after_statement, on_sqlite

revision = "0003"
down_revision = "0002"

_ARRIVE = """INSERT INTO quote_spaces (space, revision, size) VALUES (NEW.space, 1, 1)
    ON CONFLICT (space) DO UPDATE SET revision = revision + 1, size = size + 1;"""
_LEAVE = "UPDATE quote_spaces SET revision = revision + 1, size = size - 1 WHERE space = OLD.space;"

_COUNT = """INSERT INTO quote_spaces AS held (space, revision, size)
    SELECT space, count(*), sum(step) FROM ({}) AS changes (id, space, step) GROUP BY space
    ON CONFLICT (space) DO UPDATE SET revision = held.revision + excluded.revision, size = held.size + excluded.size"""
_ARRIVED, _GONE = "SELECT id, space, 1 FROM arrived", "SELECT id, space, -1 FROM gone"
_MOVED = f"""({_ARRIVED} EXCEPT SELECT id, space, 1 FROM gone)
    UNION ALL ({_GONE} EXCEPT SELECT id, space, -1 FROM arrived)"""


def upgrade() -> None:
    op.create_table(
        "quote_spaces",
        sa.Column("space", sa.Text, primary_key=True),
        sa.Column("revision", Int64, nullable=False),
        sa.Column("size", Int64, nullable=False),
    )
    op.create_table(
        "quotes",
        sa.Column("id", Int64, primary_key=True),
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
    if on_sqlite():
        op.execute(f"CREATE TRIGGER quote_added AFTER INSERT ON quotes BEGIN {_ARRIVE} END")
        op.execute(f"CREATE TRIGGER quote_removed AFTER DELETE ON quotes BEGIN {_LEAVE} END")
        op.execute(f"CREATE TRIGGER quote_moved AFTER UPDATE OF space ON quotes BEGIN {_LEAVE} {_ARRIVE} END")
    else:
        after_statement("quote_added", "INSERT", "quotes", _COUNT.format(_ARRIVED))
        after_statement("quote_removed", "DELETE", "quotes", _COUNT.format(_GONE))
        after_statement("quote_moved", "UPDATE", "quotes", _COUNT.format(_MOVED))
