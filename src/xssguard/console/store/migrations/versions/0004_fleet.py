"""Instances' processes, and the versions of the policy that the console issues."""

from alembic import op
from sqlalchemy import BigInteger, Column, Text

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "processes",
        Column("name", Text, primary_key=True),
        Column("process", Text, primary_key=True),
        Column("seen", BigInteger, nullable=False),
        Column("token", Text, nullable=False),
        Column("report", Text, nullable=False),
    )
    op.create_table(
        "policies",
        Column("number", BigInteger, primary_key=True, autoincrement=False),
        Column("time", BigInteger, nullable=False),
        Column("operator", Text, nullable=False),
        Column("signed", Text, nullable=False),
    )
