"""The training rows that come of triage, or wait for it. Rows outlast their alerts."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, case, delete, func, select, update

from xssguard.console.store import history
from xssguard.console.store.alerts import ATTACK, UNREVIEWED, Filter, Stored, fetch, newest
from xssguard.console.store.database import Database
from xssguard.console.store.entries import text_of, visible
from xssguard.console.store.schema import alerts, samples
from xssguard.errors import InputError
from xssguard.records.rows import Row
from xssguard.verdict import Context, FindingKind

SOURCE = "console"
# A scanner's flood should not become most of a data set.
MOST_SAMPLED_ALERTS = 500
# Alerts with this text were marked both ways, or an operator has labelled the row itself.
_DISPUTED, _SETTLED = "disputed", "settled"

# By digest and label.
_Rows = dict[tuple[str, int], dict[str, Any]]


class Sample(NamedTuple):
    """While `row.doubtful`, its label is only a suggestion."""

    id: int
    alert: int | None
    row: Row
    is_disputed: bool


def follow(database: Database, connection: Connection, wanted: Filter, label: str) -> None:
    """Before the matches are given `label`. A text that is marked both ways waits for review."""
    rows = _take_back(connection, wanted, label)
    if label != UNREVIEWED:
        rows |= _by_text(newest(connection, wanted, MOST_SAMPLED_ALERTS), label)
    insert = database.insert(samples)
    is_disputed = samples.c.label != insert.excluded.label
    merged = {
        "label": case((is_disputed, None), else_=insert.excluded.label),
        "standing": case((is_disputed, _DISPUTED), else_=""),
        "alert": insert.excluded.alert,
    }
    is_open = samples.c.standing == ""
    upsert = insert.on_conflict_do_update(index_elements=["digest"], set_=merged, where=is_open)
    for key in sorted(rows):
        connection.execute(upsert, rows[key])


def add_rows(database: Database, rows: Iterable[Row]) -> int:
    """How many were new. What was already reviewed here keeps its label."""
    columns = [_columns(row, None) for row in rows]
    insert = database.insert(samples).on_conflict_do_nothing().returning(samples.c.id)
    with database.writing() as connection:
        return len(connection.execute(insert, columns).all()) if columns else 0


def settle(connection: Connection, sample: int, label: int | None) -> int | None:
    """Returns the row's alert. Marks on other alerts no longer change the row."""
    standing = "" if label is None else _SETTLED
    change = update(samples).where(samples.c.id == sample).values(label=label, standing=standing)
    if (row := connection.execute(change.returning(samples.c.alert)).first()) is None:
        raise InputError("That row is gone, so nothing was changed.")
    alert: int | None = row.alert
    return alert


def remove(database: Database, sample: int, by: str) -> None:
    with database.writing() as connection:
        if not connection.execute(delete(samples).where(samples.c.id == sample)).rowcount:
            raise InputError("That row is gone, so nothing was changed.")
        history.record(connection, by, f"Removed training row {sample}")


def counts(connection: Connection) -> dict[int | None, int]:
    """By label; None is for the rows that wait."""
    rows = connection.execute(select(samples.c.label, func.count()).group_by(samples.c.label))
    return {None: 0, 0: 0, 1: 0} | {row[0]: row[1] for row in rows}


def page(connection: Connection, label: int | None, most: int, skip: int = 0) -> list[Sample]:
    query = select(samples).where(samples.c.label == label).order_by(samples.c.id.desc())
    return [_sample(row) for row in connection.execute(query.limit(most).offset(skip))]


def labelled_rows(database: Database) -> list[Row]:
    query = select(samples).where(samples.c.label.is_not(None)).order_by(samples.c.id)
    with database.reading() as connection:
        return [_sample(row).row for row in connection.execute(query)]


def _take_back(connection: Connection, wanted: Filter, label: str) -> _Rows:
    """Undo the matches' rows that `label` contradicts. Return those that others still give."""
    matches = select(alerts.c.id).where(*wanted.conditions()).correlate(None)
    stale: list[ColumnElement[bool]] = [samples.c.alert.in_(matches)]
    if label != UNREVIEWED:
        stale.append(samples.c.label.is_distinct_from(int(label == ATTACK)))
    if not (digests := set(connection.scalars(select(samples.c.digest).where(*stale)))):
        return {}
    connection.execute(delete(samples).where(*stale, samples.c.source == SOURCE))
    # The others were loaded for review, so they wait for it again.
    connection.execute(update(samples).where(*stale).values(label=None, alert=None, standing=""))
    alike = select(alerts.c.id).where(
        alerts.c.campaign.in_(matches.with_only_columns(alerts.c.campaign)),
        alerts.c.label != UNREVIEWED,
        alerts.c.id.not_in(matches),
    )
    ids = connection.scalars(alike.order_by(alerts.c.id.desc()).limit(MOST_SAMPLED_ALERTS)).all()
    given = _by_text(fetch(connection, ids[::-1]))
    return {key: columns for key, columns in given.items() if key[0] in digests}


def _by_text(marked: Iterable[Stored], label: str = "") -> _Rows:
    """The rows of these alerts, under `label` or else under each one's own."""
    rows = (_columns(row, s.id) for s in marked for row in _rows_of(s, label or s.label))
    return {(columns["digest"], columns["label"]): columns for columns in rows}


def _rows_of(stored: Stored, label: str) -> Iterator[Row]:
    findings = [f for f in stored.alert.findings if f.kind is FindingKind.XSS and text_of(f)]
    if label == ATTACK:
        # One attacking field makes an attack. The request's other findings may still be wrong.
        findings = sorted(findings, key=lambda finding: (finding.conclusive, finding.score))[-1:]
    for finding in findings:
        yield Row(
            label=int(label == ATTACK),
            text=text_of(finding),
            source=SOURCE,
            # From a request, a finding's context is where it would run, not where it is shown.
            context=finding.context if stored.alert.channel in ("trace", "csp") else None,
            place=finding.field,
        )


def _columns(row: Row, alert: int | None) -> dict[str, Any]:
    text = json.dumps(row.text)
    return {
        "digest": hashlib.sha256(text.encode()).hexdigest(),
        "text": text,
        "context": row.context and row.context.value,
        "place": visible(row.place),
        "source": visible(row.source),
        "suggested": row.label,
        "label": None if row.doubtful else row.label,
        "alert": alert,
    }


def _sample(found: Any) -> Sample:
    row = Row(
        label=found.suggested if found.label is None else found.label,
        doubtful=found.label is None,
        text=json.loads(found.text),
        context=Context(found.context) if found.context else None,
        place=found.place,
        source=found.source,
    )
    return Sample(found.id, found.alert, row, found.standing == _DISPUTED)
