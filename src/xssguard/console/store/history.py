"""Who changed what, and when. An entry is written with its change, and outlasts retention."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlalchemy import Connection, exists, select

from xssguard.console.store.database import Database, now
from xssguard.console.store.entries import visible
from xssguard.console.store.schema import history, marks

COMMAND_LINE = "Command line"
_BATCH = 1000


class Event(NamedTuple):
    id: int
    time: int
    operator: str
    change: str
    has_marks: bool


def record(connection: Connection, operator: str, change: str) -> int:
    insert = history.insert().values(time=now(), operator=operator, change=visible(change))
    number: int = connection.execute(insert.returning(history.c.id)).scalar_one()
    return number


def newest(
    connection: Connection, most: int, before: int | None = None, alert: int | None = None
) -> list[Event]:
    query = select(history, exists().where(marks.c.event == history.c.id))
    if before is not None:
        query = query.where(history.c.id < before)
    if alert is not None:
        query = query.where(history.c.id.in_(select(marks.c.event).where(marks.c.alert == alert)))
    return [*map(Event._make, connection.execute(query.order_by(history.c.id.desc()).limit(most)))]


def stream(database: Database) -> Iterator[list[Event]]:
    before = None
    while True:
        with database.reading() as connection:
            batch = newest(connection, _BATCH, before)
        if not batch:
            return
        yield batch
        before = batch[-1].id
