"""The first tables."""

from alembic import op
from sqlalchemy import BigInteger, Column, Integer, Text

revision = "0001"
down_revision = None

_Id = BigInteger().with_variant(Integer, "sqlite")


def _texts(*names: str) -> list[Column[str]]:
    return [Column(name, Text, nullable=False) for name in names]


def upgrade() -> None:
    op.create_table(
        "alerts",
        Column("id", _Id, primary_key=True),
        Column("incident", Text, nullable=False, unique=True),
        Column("time", BigInteger, nullable=False),
        *_texts("action", "variant", "route", "field", "sender", "instance", "campaign"),
        *_texts("label", "words"),
        sqlite_autoincrement=True,
    )
    op.create_index("alerts_by_time", "alerts", ["time", "id"])
    for name in ("route", "field", "sender", "campaign"):
        op.create_index(f"alerts_by_{name}", "alerts", [name, "time", "id"])
    if op.get_bind().dialect.name == "sqlite":
        searched = ["time", "id", "action", "variant", "label", "instance", "words"]
        op.create_index("alerts_for_search", "alerts", searched)
    op.create_table(
        "documents",
        Column("id", _Id, primary_key=True, autoincrement=False),
        *_texts("alert", "basis", "note"),
    )
    op.create_table(
        "tallies",
        Column("facet", Text, primary_key=True),
        Column("width", Integer, primary_key=True),
        Column("value", Text, primary_key=True),
        Column("start", BigInteger, primary_key=True),
        Column("alerts", BigInteger, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_index("tallies_by_size", "tallies", ["facet", "width", "start", "alerts"])
    op.create_table(
        "samples",
        Column("id", _Id, primary_key=True),
        Column("digest", Text, nullable=False, unique=True),
        *_texts("text", "place", "source"),
        Column("context", Text),
        Column("suggested", Integer, nullable=False),
        Column("label", Integer),
        Column("alert", BigInteger, index=True),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "credentials",
        Column("digest", Text, primary_key=True),
        *_texts("kind", "name"),
        Column("created", BigInteger, nullable=False),
    )
    op.create_table("settings", Column("name", Text, primary_key=True), *_texts("value"))
