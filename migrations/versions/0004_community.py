"""Moderators' settings, shared documents, feedback, opt-outs and departures."""

import sqlalchemy as sa
from alembic import op

from engine.database import Int64

revision = "0004"
down_revision = "0003"


def _owner(column: str) -> sa.ForeignKey:
    return sa.ForeignKey(column, ondelete="CASCADE")


def upgrade() -> None:
    op.add_column("turns", sa.Column("space", sa.Text))
    op.create_table(
        "rules",
        sa.Column("space", sa.Text, primary_key=True),
        sa.Column("kind", sa.Text, primary_key=True),
        sa.Column("subject", sa.Text, primary_key=True),
        sa.Column("value", sa.Text, nullable=False),
        sa.Column("words", sa.LargeBinary),
    )
    op.create_table(
        "shares",
        sa.Column("source", Int64, _owner("sources.id"), primary_key=True),
        sa.Column("turn", Int64, _owner("turns.id"), nullable=False, index=True),
    )
    op.create_table(
        "answers",
        sa.Column("turn", Int64, _owner("turns.id"), primary_key=True),
        sa.Column("question", Int64, _owner("turns.id"), nullable=False, index=True),
        sa.Column("audience", sa.Text, nullable=False),
        sa.Column("unknown", sa.Boolean, nullable=False),
    )
    op.create_table(
        "votes",
        sa.Column("answer", Int64, _owner("answers.turn"), primary_key=True),
        sa.Column("person", sa.Text, primary_key=True),
        sa.Column("helpful", sa.Boolean, nullable=False),
    )
    op.create_table("opt_outs", sa.Column("person", sa.Text, primary_key=True))
    op.create_table(
        "departures",
        sa.Column("space", sa.Text, primary_key=True),
        sa.Column("time", sa.Double, nullable=False),
    )
