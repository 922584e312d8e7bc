"""Approved answers, each space's guide, and how far newcomers have come in it."""

import sqlalchemy as sa
from alembic import op

from engine.database import Int64

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table(
        "approvals",
        sa.Column("id", Int64, primary_key=True),
        sa.Column("space", sa.Text, nullable=False, index=True),
        sa.Column("audience", sa.Text, nullable=False),
        sa.Column("question", sa.Text, nullable=False),
        sa.Column("reply", sa.Text, nullable=False),
        sa.Column("grounds", sa.JSON, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "guides",
        sa.Column("space", sa.Text, primary_key=True),
        sa.Column("goals", sa.JSON, nullable=False),
    )
    op.create_table(
        "tours",
        sa.Column("turn", Int64, sa.ForeignKey("turns.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("person", sa.Text, nullable=False, index=True),
        sa.Column("since", Int64, nullable=False),
        sa.Column("done", sa.LargeBinary, nullable=False),
    )
