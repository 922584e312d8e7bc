"""PostgreSQL's triggers, which run once a statement: updating one counter row by row slows with every row."""

from typing import Literal

from alembic import op

_ROWS = {
    "INSERT": "NEW TABLE AS arrived",
    "DELETE": "OLD TABLE AS gone",
    "UPDATE": "NEW TABLE AS arrived OLD TABLE AS gone",
}


def on_sqlite() -> bool:
    return op.get_bind().dialect.name == "sqlite"


def after_statement(name: str, event: Literal["INSERT", "DELETE", "UPDATE"], table: str, action: str) -> None:
    """`action` reads the changed rows from `arrived` and `gone`."""
    op.execute(f"CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {action}; RETURN NULL; END $$")
    op.execute(f"CREATE TRIGGER {name} AFTER {event} ON {table} REFERENCING {_ROWS[event]} EXECUTE FUNCTION {name}()")
