"""A hole belongs to an application. An older one goes to that of its latest alert."""

from alembic import op
from sqlalchemy import BigInteger, Column, Text, text

from xssguard.records.instances import application_of

revision = "0007"
down_revision = "0006"

_OLD = "SELECT holes.*, alerts.instance FROM holes LEFT JOIN alerts ON alerts.id = holes.alert"


def upgrade() -> None:
    rows = [row._asdict() for row in op.get_bind().execute(text(_OLD))]
    for row in rows:
        row["application"] = application_of(row.pop("instance") or "")
    op.drop_table("holes")
    key, times = ("application", "route", "field", "context"), ("first", "last", "last_live")
    holes = op.create_table(
        "holes",
        *(Column(name, Text, primary_key=True) for name in key),
        Column("source", Text, nullable=False),
        *(Column(name, BigInteger, nullable=False) for name in (*times, "alert")),
    )
    op.bulk_insert(holes, rows)
