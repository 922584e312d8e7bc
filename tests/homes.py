"""Homes as each revision of the schema wrote them."""

import time

import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from bot.chat.cipher import Cipher

KEY, SALT = "the key of an old home", b"sixteen-byte-salt"


def write_home(home, revision):
    """A row in every table and a value in every column, so that a new migration is covered without a change here."""
    home.mkdir()
    (home / "secret.key").write_text(KEY)
    cipher = Cipher(KEY, SALT)
    samples = {int: 1, float: time.time(), bool: True, bytes: cipher.seal({"text": "Déjà vu.", "author": "Ann"})}
    engine = sa.create_engine(f"sqlite:///{home}/quoth.db", poolclass=sa.NullPool)
    with engine.begin() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", "migrations:")
        command.upgrade(config, revision)
        (schema := sa.MetaData()).reflect(connection)
        for table in schema.sorted_tables:
            if table.name == "secrets":
                rows = [{"name": "salt", "value": SALT}, {"name": "proof", "value": cipher.seal("quoth")}]
                connection.execute(table.insert(), rows)
            elif table.name != "alembic_version":
                row = {column.name: samples.get(column.type.python_type, column.name) for column in table.columns}
                connection.execute(table.insert().values(row))
