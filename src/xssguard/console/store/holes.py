"""One row for each application, route, field and context in which a page did not escape a value."""

from collections.abc import Mapping
from typing import NamedTuple

from sqlalchemy import Connection, case, delete, func, select

from xssguard.console.store.database import Database
from xssguard.console.store.entries import Entry
from xssguard.console.store.schema import alerts, holes
from xssguard.echo import EchoContext
from xssguard.records.instances import application_of


class Hole(NamedTuple):
    """`last_live` is 0 if it never was. `source` is the route that a stored echo was sent to."""

    application: str
    route: str
    field: str
    context: str
    source: str
    first: int
    last: int
    last_live: int
    alert: int
    # That of its latest alert, which has no column here.
    instance: str | None

    @property
    def fix(self) -> str:
        return EchoContext(self.context).fix


def note(database: Database, connection: Connection, new: Mapping[int, Entry]) -> None:
    """`new` has alerts by their ids. They may arrive late, and in any order."""
    insert = database.insert(holes)
    old, sent = holes.c, insert.excluded
    upsert = insert.on_conflict_do_update(
        index_elements=[*holes.primary_key],
        set_={
            "source": case((sent.source != "", sent.source), else_=old.source),
            "first": case((sent.first < old.first, sent.first), else_=old.first),
            "last": case((sent.last > old.last, sent.last), else_=old.last),
            "last_live": case(
                (sent.last_live > old.last_live, sent.last_live), else_=old.last_live
            ),
            "alert": case((sent.last >= old.last, sent.alert), else_=old.alert),
        },
    )
    for number, entry in new.items():
        for field, context, source, is_live in entry.holes:
            page = {"application": application_of(entry.instance), "route": entry.route}
            place = {**page, "field": field, "context": context, "source": source}
            times = {"first": entry.time, "last": entry.time, "last_live": entry.time * is_live}
            connection.execute(upsert, {**place, **times, "alert": number})


def worst(connection: Connection, most: int, skipped: int = 0) -> list[Hole]:
    order = holes.c.last_live.desc(), holes.c.last.desc(), *holes.primary_key
    instance = select(alerts.c.instance).where(alerts.c.id == holes.c.alert).scalar_subquery()
    query = select(holes, instance.label("instance")).order_by(*order)
    return [Hole(**row._asdict()) for row in connection.execute(query.limit(most).offset(skipped))]


def count(connection: Connection) -> int:
    return connection.scalar(select(func.count()).select_from(holes)) or 0


def expire(database: Database, cutoff: int | None) -> None:
    if cutoff is not None:
        with database.writing() as connection:
            connection.execute(delete(holes).where(holes.c.last < cutoff))
