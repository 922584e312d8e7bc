"""Sources, documents and passages."""

from alembic import op

revision = "0001"
down_revision = None

_SCHEMA = (
    """CREATE TABLE shelves (
        id INTEGER NOT NULL PRIMARY KEY,
        space TEXT NOT NULL,
        audience TEXT NOT NULL,
        revision INTEGER NOT NULL DEFAULT '0',
        size INTEGER NOT NULL DEFAULT '0'
    )""",
    "CREATE UNIQUE INDEX shelves_by_name ON shelves (space, audience)",
    """CREATE TABLE sources (
        id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
        shelf_id INTEGER NOT NULL,
        kind TEXT NOT NULL,
        location TEXT NOT NULL,
        checked FLOAT NOT NULL,
        FOREIGN KEY (shelf_id) REFERENCES shelves (id) ON DELETE CASCADE
    )""",
    "CREATE UNIQUE INDEX sources_by_location ON sources (shelf_id, location)",
    """CREATE TABLE files (
        id INTEGER NOT NULL PRIMARY KEY,
        shelf_id INTEGER NOT NULL,
        source_id INTEGER NOT NULL,
        location TEXT NOT NULL,
        name TEXT NOT NULL,
        stamp TEXT,
        FOREIGN KEY (shelf_id) REFERENCES shelves (id) ON DELETE CASCADE,
        FOREIGN KEY (source_id) REFERENCES sources (id) ON DELETE CASCADE
    )""",
    "CREATE UNIQUE INDEX files_by_location ON files (shelf_id, location)",
    "CREATE INDEX files_by_name ON files (shelf_id, name)",
    "CREATE INDEX files_by_source ON files (source_id)",
    """CREATE TABLE documents (
        id INTEGER NOT NULL PRIMARY KEY,
        file_id INTEGER NOT NULL,
        "key" TEXT NOT NULL,
        digest BLOB NOT NULL,
        FOREIGN KEY (file_id) REFERENCES files (id) ON DELETE CASCADE
    )""",
    'CREATE UNIQUE INDEX documents_by_file ON documents (file_id, "key")',
    'CREATE INDEX documents_by_key ON documents ("key")',
    """CREATE TABLE passages (
        id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
        shelf_id INTEGER NOT NULL,
        document_id INTEGER NOT NULL,
        encoder TEXT NOT NULL,
        keys BLOB NOT NULL,
        title TEXT NOT NULL,
        heading TEXT,
        position TEXT,
        link TEXT,
        text TEXT NOT NULL,
        sketch BLOB NOT NULL,
        FOREIGN KEY (shelf_id) REFERENCES shelves (id) ON DELETE CASCADE,
        FOREIGN KEY (document_id) REFERENCES documents (id) ON DELETE CASCADE
    )""",
    "CREATE INDEX passages_by_shelf ON passages (shelf_id)",
    "CREATE INDEX passages_by_document ON passages (document_id)",
    "CREATE INDEX passages_by_encoder ON passages (encoder)",
    """CREATE TRIGGER passage_added AFTER INSERT ON passages BEGIN
        UPDATE shelves SET revision = revision + 1, size = size + 1 WHERE id = NEW.shelf_id;
    END""",
    """CREATE TRIGGER passage_removed AFTER DELETE ON passages BEGIN
        UPDATE shelves SET revision = revision + 1, size = size - 1 WHERE id = OLD.shelf_id;
    END""",
)


def upgrade() -> None:
    for statement in _SCHEMA:
        op.execute(statement)
