"""Operators' decisions on alerts. Each is in the history, and can be undone."""

import sys
from collections import Counter
from typing import NamedTuple

from sqlalchemy import Connection, Select, func, literal, select, update

from xssguard.console.store import history, labels, tallies
from xssguard.console.store.alerts import ATTACK, FALSE_ALARM, UNREVIEWED, Filter, breakdown
from xssguard.console.store.database import Database
from xssguard.console.store.schema import alerts, marks

_MOST_NAMED = 5
_LOCK = 0x6D61726B


class Marked(NamedTuple):
    alerts: int
    event: int | None = None


def mark(
    database: Database, wanted: Filter, label: str, by: str, *, overrules: bool = True
) -> Marked:
    """`UNREVIEWED` takes a label back. Unless it `overrules`, earlier decisions stand."""
    conditions = [*wanted.conditions(), alerts.c.label != label]
    conditions += [] if overrules else [alerts.c.label == UNREVIEWED]
    with database.writing() as connection:
        database.take_turns(connection, _LOCK)
        return _change(database, connection, select(alerts.c.id).where(*conditions), label, by)


def undo(database: Database, event: int, by: str) -> Marked:
    """Give the event's alerts the labels that they had, if they still have the one that it gave."""
    standing = select(marks.c.alert).where(
        marks.c.event == event, marks.c.alert == alerts.c.id, marks.c.after == alerts.c.label
    )
    number = 0
    with database.writing() as connection:
        database.take_turns(connection, _LOCK)
        for label in (UNREVIEWED, ATTACK, FALSE_ALARM):
            ids = standing.where(marks.c.before == label)
            number += _change(database, connection, ids, label, by, f", undoing {event}").alerts
    return Marked(number)


def review(database: Database, sample: int, label: int | None, by: str) -> None:
    """Settle a training row, and its alert with it. None puts the row back in the queue."""
    with database.writing() as connection:
        database.take_turns(connection, _LOCK)
        name = {None: "waiting", 0: "benign", 1: "an attack"}[label]
        alert = labels.settle(connection, sample, label)
        history.record(connection, by, f"Labelled training row {sample} as {name}")
        if alert is not None and label is not None:
            same = ATTACK if label else FALSE_ALARM
            ids = select(alerts.c.id).where(alerts.c.id == alert, alerts.c.label != same)
            _change(database, connection, ids, same, by, gives_rows=False)


def senders(connection: Connection, wanted: Filter, most: int | None) -> list[tuple[str, int, int]]:
    """Each sender's matches among the newest `most`, and how many of them are reviewed.

    The busiest come first.
    """
    rows = breakdown(connection, wanted, ("sender", "label"), most or sys.maxsize)
    matches = Counter(sender for sender, _ in rows)
    reviewed = Counter(sender for sender, label in rows if label != UNREVIEWED)
    return [(sender, count, reviewed[sender]) for sender, count in matches.most_common()]


def _change(
    database: Database,
    connection: Connection,
    ids: Select[int],
    label: str,
    by: str,
    cause: str = "",
    *,
    gives_rows: bool = True,
) -> Marked:
    chosen = alerts.c.id.in_(ids.correlate(None))
    if not (number := connection.scalar(select(func.count()).select_from(alerts).where(chosen))):
        return Marked(0)
    first = connection.scalars(select(alerts.c.incident).where(chosen).limit(_MOST_NAMED)).all()
    rest = f" and {number - len(first):,} more" if number > len(first) else ""
    event = history.record(connection, by, f"Marked as {label}{cause}: {', '.join(first)}{rest}")
    before = select(literal(event), alerts.c.id, alerts.c.label, literal(label)).where(chosen)
    connection.execute(marks.insert().from_select([*marks.c], before))
    changed = Filter(event=event)
    if gives_rows:
        labels.follow(database, connection, changed, label)
    tallies.review(connection, changed.conditions(), is_reviewed=label != UNREVIEWED)
    done = connection.execute(update(alerts).where(*changed.conditions()).values(label=label))
    return Marked(done.rowcount, event)
