"""Messages and commands that are still owed an answer."""

import sqlalchemy as sa
from alembic import op

from engine.database import Int64

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "inbox",
        sa.Column("id", Int64, primary_key=True),
        sa.Column("conversation", sa.Text, nullable=False),
        sa.Column("message", sa.Text, nullable=False),
        sa.Column("turn", Int64, sa.ForeignKey("turns.id", ondelete="CASCADE"), index=True),
        sa.Column("time", sa.Double, nullable=False),
        sa.Column("body", sa.LargeBinary, nullable=False),
        sa.Column("sent", sa.JSON, nullable=False),
        sa.Column("answer_from", Int64),
        sa.UniqueConstraint("conversation", "message"),
    )
