"""SQLite's index for searches gains the other columns that a filter can name."""

from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    if op.get_bind().dialect.name == "sqlite":
        columns = "time id words label action variant instance sender campaign route field"
        op.drop_index("alerts_for_search")
        op.create_index("alerts_for_search", "alerts", columns.split())
