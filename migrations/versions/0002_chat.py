"""Spaces, admission and history."""

import sqlalchemy as sa
from alembic import op

from engine.database import Int64

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "secrets",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("value", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "spaces",
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("admitted", sa.Boolean, nullable=False),
        sa.Column("title", sa.LargeBinary),
        sa.Column("person", sa.Text),
        sa.Column("sponsor", sa.Text),
    )
    op.create_table(
        "turns",
        sa.Column("id", Int64, primary_key=True),
        sa.Column("conversation", sa.Text, nullable=False, index=True),
        sa.Column("person", sa.Text, nullable=False, index=True),
        sa.Column("speaker", sa.Text, nullable=False),
        sa.Column("time", sa.Double, nullable=False, index=True),
        sa.Column("reply_to", Int64),
        sa.Column("quote", sa.Text),
        sa.Column("body", sa.LargeBinary, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "receipts",
        sa.Column("conversation", sa.Text, primary_key=True),
        sa.Column("message", sa.Text, primary_key=True),
        sa.Column("turn", Int64, sa.ForeignKey("turns.id", ondelete="SET NULL"), index=True),
        sa.Column("time", sa.Double, nullable=False),
    )
    op.create_table(
        "offers",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("conversation", sa.Text, nullable=False, index=True),
        sa.Column("person", sa.Text, nullable=False),
        sa.Column("time", sa.Double, nullable=False),
        sa.Column("mark", Int64, nullable=False),
        sa.Column("topic", sa.LargeBinary, nullable=False),
        sa.Column("target", sa.Text),
        sa.Column("target_author", sa.Text),
        sa.Column("shown", sa.JSON, nullable=False),
        sa.Column("closed", sa.Boolean, nullable=False),
    )
