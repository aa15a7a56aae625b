"""Keep, find and expire alerts."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from pydantic import BaseModel
from sqlalchemy import ColumnElement, Connection, Row, delete, func, literal_column, select, tuple_

from xssguard.console.store import holes, search, tallies
from xssguard.console.store.database import DAY, Database, now
from xssguard.console.store.entries import Entry, visible
from xssguard.console.store.schema import INDEXED, alerts, documents, marks
from xssguard.records.alerts import Alert

DEFAULT_RETENTION_DAYS = 90
UNREVIEWED, ATTACK, FALSE_ALARM = "unreviewed", "attack", "false-alarm"

_COLUMNS = [name for name in Entry._fields if name in alerts.c]
_BATCH = 1000
# A search looks up this many rows by an index, and then reads all the rest in one sweep.
_MOST_LOOKED_UP = 30_000
# How much further back it reads than the matches so far suggest.
_MARGIN = 1.25
_NEWEST_FIRST = alerts.c.time.desc(), alerts.c.id.desc()


class Position(NamedTuple):
    """An alert's place in the list, which runs from the newest to the oldest."""

    time: int
    id: int


class Stored(NamedTuple):
    id: int
    time: int
    variant: str
    route: str
    campaign: str
    label: str
    basis: str
    note: str
    alert: Alert


class Facets(BaseModel):
    """The columns that a filter can match exactly."""

    action: str = ""
    variant: str = ""
    label: str = ""
    route: str = ""
    field: str = ""
    sender: str = ""
    instance: str = ""
    campaign: str = ""


class Filter(Facets, extra="forbid"):
    """Empty fields match everything. `last_id` leaves out what arrived after a page was shown."""

    q: str = ""
    # Words that must stand alone, and not within longer ones.
    names: Sequence[str] = ()
    instances: Sequence[str] | None = None
    since: int | None = None
    until: int | None = None
    last_id: int | None = None
    ids: Sequence[int] | None = None
    # The alerts that this event of the history marked.
    event: int | None = None

    def indexed_part(self) -> "Filter":
        """As much of it as one index answers."""
        leading = [name for name in INDEXED if getattr(self, name)][:1]
        return Filter(**self.model_dump(include={*leading, "since", "until", "last_id"}))

    def conditions(self, unindexed: Collection[str] = ()) -> list[ColumnElement[bool]]:
        exact = {name: value for name in Facets.model_fields if (value := getattr(self, name))}
        conditions = [
            # SQLite uses no index for a column with a plus before it.
            (literal_column(f"+{name}") if name in unindexed else alerts.c[name]) == visible(value)
            for name, value in exact.items()
        ]
        conditions += search.conditions(self.q, self.names)
        if self.instances is not None:
            conditions.append(alerts.c.instance.in_(self.instances))
        if self.event is not None:
            marked = select(marks.c.alert).where(marks.c.event == self.event)
            conditions.append(alerts.c.id.in_(marked))
        if self.since is not None:
            conditions.append(alerts.c.time >= self.since)
        if self.until is not None:
            conditions.append(alerts.c.time < self.until)
        if self.last_id is not None:
            conditions.append(alerts.c.id <= self.last_id)
        if self.ids is not None:
            conditions.append(alerts.c.id.in_(self.ids))
        return conditions


def add(database: Database, entries: Sequence[Entry]) -> int:
    """How many were new. An alert that is sent twice is kept once."""
    unique = {entry.incident: entry for entry in sorted(entries, key=lambda entry: entry.time)}
    if not unique:
        return 0
    rows = [{name: getattr(entry, name) for name in _COLUMNS} for entry in unique.values()]
    insert = database.insert(alerts).values(label=UNREVIEWED).on_conflict_do_nothing()
    with database.writing() as connection:
        inserted = connection.execute(insert.returning(alerts.c.id, alerts.c.incident), rows)
        new = {number: unique[incident] for number, incident in inserted}
        if new:
            kept = [
                {"id": number, "alert": entry.alert, "basis": entry.basis, "note": entry.note}
                for number, entry in new.items()
            ]
            connection.execute(documents.insert(), kept)
            tallies.count(database, connection, new.values())
            holes.note(database, connection, new)
    return len(new)


def find(
    connection: Connection, wanted: Filter, most: int, after: Position | None = None
) -> list[Position]:
    return [*map(Position._make, breakdown(connection, wanted, Position._fields, most, after))]


def breakdown(
    connection: Connection,
    wanted: Filter,
    names: Sequence[str],
    most: int,
    after: Position | None = None,
) -> Sequence[Row[*tuple[Any, ...]]]:
    """The named columns of the newest `most` matches.

    Neither database can tell whether matches are rare, and for rare ones an index is far slower
    than a sweep. So the newest rows are tried first.
    """
    query = select(*(alerts.c[name] for name in names)).where(*_older_than(after))
    in_order = query.where(*wanted.conditions()).order_by(*_NEWEST_FIRST).limit(most)
    is_quick = wanted.ids is not None or wanted.event or wanted == wanted.indexed_part()
    if is_quick or (edge := time_of(connection, wanted, _MOST_LOOKED_UP, after)) is None:
        return connection.execute(in_order).all()
    if len(found := connection.execute(in_order.where(alerts.c.time >= edge)).all()) == most:
        return found
    if connection.dialect.name == "sqlite":
        sweep = query.where(alerts.c.time < edge, *wanted.conditions(unindexed=INDEXED))
        return [
            *found,
            *connection.execute(sweep.order_by(*_NEWEST_FIRST).limit(most - len(found))),
        ]
    # No index has this order, so PostgreSQL reads the table as it lies, on several cores. It cannot
    # stop early then, so it first reads only as far back as should be enough.
    spans = [[alerts.c.time < edge]]
    if found:
        tried = (time_of(connection, wanted, 0, after) or edge) - edge
        enough = max(0, edge - int(tried * (_MARGIN * most / len(found) - 1)))
        spans = [[alerts.c.time >= enough, *spans[0]], [alerts.c.time < enough]]
    for span in spans:
        if missing := most - len(found):
            sweep = query.where(*span, *wanted.conditions()).order_by(-alerts.c.time, -alerts.c.id)
            found = [*found, *connection.execute(sweep.limit(missing))]
    return found


def time_of(
    connection: Connection, wanted: Filter, skipped: int, after: Position | None = None
) -> int | None:
    """Of the alert that follows `skipped` newer ones in the index for `wanted`, if there is one."""
    query = select(alerts.c.time).where(*wanted.indexed_part().conditions(), *_older_than(after))
    time: int | None = connection.scalar(query.order_by(*_NEWEST_FIRST).offset(skipped).limit(1))
    return time


def _older_than(after: Position | None) -> list[ColumnElement[bool]]:
    return [tuple_(alerts.c.time, alerts.c.id) < tuple(after)] if after else []


def fetch(connection: Connection, ids: Sequence[int]) -> list[Stored]:
    columns = [(alerts if name in alerts.c else documents).c[name] for name in Stored._fields]
    query = select(*columns).join_from(alerts, documents, alerts.c.id == documents.c.id)
    rows: dict[int, Any] = {r.id: r for r in connection.execute(query.where(alerts.c.id.in_(ids)))}
    found = (rows[number] for number in ids if number in rows)
    return [Stored._make([*row[:-1], Alert.from_json(row.alert)]) for row in found]


def newest(connection: Connection, wanted: Filter, most: int) -> list[Stored]:
    return fetch(connection, [position.id for position in find(connection, wanted, most)])


def stream(database: Database, wanted: Filter) -> Iterator[list[Stored]]:
    """Every match, in batches. No connection is held between them."""
    after = None
    while True:
        with database.reading() as connection:
            positions = find(connection, wanted, _BATCH, after)
            batch = fetch(connection, [position.id for position in positions])
        if not positions:
            return
        yield batch
        after = positions[-1]


def last_id(connection: Connection) -> int:
    return connection.scalar(select(func.max(alerts.c.id))) or 0


def first_time(connection: Connection, wanted: Filter) -> int | None:
    query = select(func.min(alerts.c.time)).where(*wanted.conditions())
    time: int | None = connection.scalar(query)
    return time


def retention_days(database: Database) -> int:
    """Kept in the database, so that a start without the option never deletes more. 0 is no end."""
    return int(database.setting("retention_days") or DEFAULT_RETENTION_DAYS)


def oldest_kept(database: Database) -> int | None:
    """Whole days go at once, so the tallies stay exact."""
    days = retention_days(database)
    return (now() // DAY - days) * DAY if days else None


def expire(database: Database) -> int:
    """Delete what is past retention, in batches, so that ingest never waits long."""
    cutoff, deleted = oldest_kept(database), 0
    while cutoff is not None:
        with database.writing() as connection:
            ids = [position.id for position in find(connection, Filter(until=cutoff), _BATCH)]
            for column in (alerts.c.id, documents.c.id, marks.c.alert):
                connection.execute(delete(column.table).where(column.in_(ids)))
        if not ids:
            break
        deleted += len(ids)
    tallies.expire(database, cutoff)
    holes.expire(database, cutoff)
    return deleted
