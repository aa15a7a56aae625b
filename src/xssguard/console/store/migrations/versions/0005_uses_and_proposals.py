"""How often each cure is needed, and the cures that `tune` proposes."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Integer, Text

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "uses",
        Column("cure", Text, primary_key=True),
        *(Column(name, BigInteger, nullable=False) for name in ("added", "requests", "last")),
    )
    op.create_table(
        "proposals",
        Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
        Column("subject", Text, nullable=False, unique=True),
        Column("time", BigInteger, nullable=False),
        Column("token", Text, nullable=False),
        Column("cure", Text, nullable=False),
        Column("is_rejected", Boolean, nullable=False),
        sqlite_autoincrement=True,
    )
