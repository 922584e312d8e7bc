"""The chat's tables. Whatever people wrote, and what they are called, is sealed by the `Cipher`."""

from sqlalchemy import JSON, Boolean, Column, Double, ForeignKey, LargeBinary, Table, Text, UniqueConstraint

from engine.database import Int64, metadata
from engine.knowledge.tables import sources

secrets = Table(
    "secrets",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", LargeBinary, nullable=False),
)

spaces = Table(
    "spaces",
    metadata,
    Column("key", Text, primary_key=True),
    Column("admitted", Boolean, nullable=False),
    Column("title", LargeBinary),
    Column("person", Text),  # Whose direct messages these are.
    Column("sponsor", Text),  # The admitted space that they last proved to be a member of.
)

turns = Table(
    "turns",
    metadata,
    Column("id", Int64, primary_key=True),
    Column("conversation", Text, nullable=False, index=True),
    Column("person", Text, nullable=False, index=True),  # Who spoke, or whom the bot answered.
    Column("speaker", Text, nullable=False),
    Column("time", Double, nullable=False, index=True),
    Column("reply_to", Int64),
    Column("quote", Text),
    Column("body", LargeBinary, nullable=False),
    Column("space", Text),
    sqlite_autoincrement=True,  # Ids give the order of arrival, so an erased one is never used again.
)

# A receipt outlives its turn, so that a repeated event cannot bring erased words back.
receipts = Table(
    "receipts",
    metadata,
    Column("conversation", Text, primary_key=True),
    Column("message", Text, primary_key=True),
    Column("turn", Int64, ForeignKey("turns.id", ondelete="SET NULL"), index=True),
    Column("time", Double, nullable=False),
)

# A row lasts from a request's arrival until its answer, or until its question is erased.
inbox = Table(
    "inbox",
    metadata,
    Column("id", Int64, primary_key=True),
    Column("conversation", Text, nullable=False),
    Column("message", Text, nullable=False),
    Column("turn", Int64, ForeignKey("turns.id", ondelete="CASCADE"), index=True),
    Column("time", Double, nullable=False),
    Column("body", LargeBinary, nullable=False),
    Column("sent", JSON, nullable=False),
    Column("answer_from", Int64),
    UniqueConstraint("conversation", "message"),
)

offers = Table(
    "offers",
    metadata,
    Column("id", Text, primary_key=True),
    Column("conversation", Text, nullable=False, index=True),
    Column("person", Text, nullable=False),
    Column("time", Double, nullable=False),
    Column("mark", Int64, nullable=False),
    Column("topic", LargeBinary, nullable=False),
    Column("target", Text),
    Column("target_author", Text),
    Column("shown", JSON, nullable=False),
    Column("closed", Boolean, nullable=False),
)

rules = Table(
    "rules",
    metadata,
    Column("space", Text, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("subject", Text, primary_key=True),
    Column("value", Text, nullable=False),
    Column("words", LargeBinary),
)

# Shares, answers and votes hang on turns, so whatever erases a turn erases them.
shares = Table(
    "shares",
    metadata,
    Column("source", Int64, ForeignKey(sources.c.id, ondelete="CASCADE"), primary_key=True),
    Column("turn", Int64, ForeignKey("turns.id", ondelete="CASCADE"), nullable=False, index=True),
)

# A row lasts while some process learns a document into this shelf, and has yet to tie it to a turn.
fillings = Table(
    "fillings",
    metadata,
    Column("id", Int64, primary_key=True),
    Column("space", Text, nullable=False),
    Column("audience", Text, nullable=False),
    Column("time", Double, nullable=False),
    sqlite_autoincrement=True,
)

answers = Table(
    "answers",
    metadata,
    Column("turn", Int64, ForeignKey("turns.id", ondelete="CASCADE"), primary_key=True),
    Column("question", Int64, ForeignKey("turns.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("audience", Text, nullable=False),
    Column("unknown", Boolean, nullable=False),
)

votes = Table(
    "votes",
    metadata,
    Column("answer", Int64, ForeignKey("answers.turn", ondelete="CASCADE"), primary_key=True),
    Column("person", Text, primary_key=True),
    Column("helpful", Boolean, nullable=False),
)

guides = Table(
    "guides",
    metadata,
    Column("space", Text, primary_key=True),
    Column("goals", JSON, nullable=False),
)

# A tour hangs on its latest step, so whatever erases that turn ends it.
tours = Table(
    "tours",
    metadata,
    Column("turn", Int64, ForeignKey("turns.id", ondelete="CASCADE"), primary_key=True),
    Column("person", Text, nullable=False, index=True),
    Column("since", Int64, nullable=False),
    Column("done", LargeBinary, nullable=False),
)

opt_outs = Table("opt_outs", metadata, Column("person", Text, primary_key=True))

departures = Table(
    "departures",
    metadata,
    Column("space", Text, primary_key=True),
    Column("time", Double, nullable=False),
)
