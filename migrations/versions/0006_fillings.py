"""Shelves that some process is learning a shared document into."""

import sqlalchemy as sa
from alembic import op

from engine.database import Int64

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "fillings",
        sa.Column("id", Int64, primary_key=True),
        sa.Column("space", sa.Text, nullable=False),
        sa.Column("audience", sa.Text, nullable=False),
        sa.Column("time", sa.Double, nullable=False),
        sqlite_autoincrement=True,
    )
