"""Named operators, their history, counts of what is reviewed, and more words to search by."""

import json

from alembic import op
from sqlalchemy import BigInteger, Column, Integer, Text, text

from xssguard.console.store.entries import visible

revision = "0003"
down_revision = "0002"

_BATCH = 5000


def upgrade() -> None:
    _add_operators()
    _count_reviewed()
    _widen_search()


def _add_operators() -> None:
    number = BigInteger().with_variant(Integer, "sqlite")
    op.create_table(
        "users",
        Column("name", Text, primary_key=True),
        Column("role", Text, nullable=False),
        Column("created", BigInteger, nullable=False),
    )
    op.create_table(
        "history",
        Column("id", number, primary_key=True),
        Column("time", BigInteger, nullable=False),
        Column("operator", Text, nullable=False),
        Column("change", Text, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "marks",
        Column("event", BigInteger, primary_key=True),
        Column("alert", BigInteger, primary_key=True, index=True),
        Column("before", Text, nullable=False),
        Column("after", Text, nullable=False),
        sqlite_with_rowid=False,
    )
    op.add_column("credentials", Column("creator", Text, nullable=False, server_default=""))
    op.add_column("samples", Column("standing", Text, nullable=False, server_default=""))
    op.execute("UPDATE credentials SET name = 'admin' WHERE kind IN ('password', 'session')")
    op.execute(
        "INSERT INTO users SELECT name, 'admin', created FROM credentials WHERE kind = 'password'"
    )


def _count_reviewed() -> None:
    op.add_column("tallies", Column("reviewed", BigInteger, nullable=False, server_default="0"))
    for facet in ("action", "campaign", "variant", "route", "field", "sender", "instance"):
        for width in (3_600_000, 86_400_000):
            op.execute(
                f"UPDATE tallies SET reviewed = done.alerts FROM (SELECT {facet} AS value,"
                f" time / {width} * {width} AS start, count(*) AS alerts FROM alerts"
                " WHERE label != 'unreviewed' GROUP BY 1, 2) AS done"
                f" WHERE facet = '{facet}' AND width = {width}"
                " AND tallies.value = done.value AND tallies.start = done.start"
            )


def _widen_search() -> None:
    connection, last = op.get_bind(), 0
    batch = text(f"SELECT id, alert FROM documents WHERE id > :last ORDER BY id LIMIT {_BATCH}")
    widen = text("UPDATE alerts SET words = words || :more WHERE id = :id")
    while rows := connection.execute(batch, {"last": last}).all():
        connection.execute(widen, [{"id": id_, "more": _more(alert)} for id_, alert in rows])
        last = rows[-1].id


def _more(alert: str) -> str:
    document = json.loads(alert)
    own = document["xssguard"]
    method = document.get("http", {}).get("request", {}).get("method")
    instance = document.get("observer", {}).get("hostname")
    reasons = (part["reason"] for part in own["findings"] or own["gaps"])
    return " " + visible(" ".join(filter(None, [method, instance, *reasons]))).lower()
