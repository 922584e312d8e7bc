from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from engine.knowledge import tables


async def test_the_migration_makes_the_tables_that_the_code_describes(database):
    def differences(connection):
        options = {"include_object": lambda _item, name, kind, *_: kind != "table" or hasattr(tables, name)}
        return compare_metadata(MigrationContext.configure(connection, opts=options), tables.metadata)

    async with database.read() as connection:
        assert await connection.run_sync(differences) == []
