"""The holes that responses have shown."""

from alembic import op
from sqlalchemy import BigInteger, Column, Text

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "holes",
        *(Column(name, Text, primary_key=True) for name in ("route", "field", "context")),
        Column("source", Text, nullable=False),
        *(
            Column(name, BigInteger, nullable=False)
            for name in ("first", "last", "last_live", "alert")
        ),
    )
