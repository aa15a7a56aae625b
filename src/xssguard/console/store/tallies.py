"""Counts by hour and by day, kept as alerts arrive, so that no chart has to read the alerts."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    Select,
    Text,
    bindparam,
    delete,
    func,
    literal,
    literal_column,
    select,
    true,
    union_all,
    update,
)

from xssguard.console.store.database import DAY, HOUR, Database, now
from xssguard.console.store.entries import Entry
from xssguard.console.store.schema import alerts, tallies

_ALWAYS_HOURLY = ("action", "campaign")
_BRIEFLY_HOURLY = ("variant", "route", "field", "sender", "instance", "model")
# Alerts that were lost, and browsers' reports that were over a limit, by who dropped them.
DROPPED, DROPPED_REPORTS = "dropped", "dropped-reports"
_HOURLY_FOR = 2 * DAY
_CANDIDATES = 100

# A facet, a width, a value and a start.
_Key = tuple[str, int, str, int]


@dataclass(frozen=True)
class Period:
    """The last `steps` hours or days, the current one included."""

    width: int
    steps: int

    def starts(self) -> range:
        end = (now() // self.width + 1) * self.width
        return range(end - self.steps * self.width, end, self.width)

    def holds(self, facet: str) -> list[ColumnElement[bool]]:
        return [*_of(facet, self.width), tallies.c.start >= self.starts()[0]]


def count(database: Database, connection: Connection, entries: Iterable[Entry]) -> None:
    counts: Counter[_Key] = Counter()
    recent = now() - _HOURLY_FOR
    for entry in entries:
        hour, day = entry.time // HOUR * HOUR, entry.time // DAY * DAY
        for facet in (*_ALWAYS_HOURLY, *_BRIEFLY_HOURLY):
            if value := getattr(entry, facet):
                counts[facet, DAY, value, day] += 1
                if hour >= recent or facet in _ALWAYS_HOURLY:
                    counts[facet, HOUR, value, hour] += 1
        if entry.dropped:
            counts[DROPPED, DAY, entry.instance, day] += entry.dropped
            counts[DROPPED, HOUR, entry.instance, hour] += entry.dropped
    _add(database, connection, counts)


def count_dropped_reports(database: Database, connection: Connection, by: str, number: int) -> None:
    time = now()
    steps = ((DROPPED_REPORTS, width, by, time // width * width) for width in (HOUR, DAY))
    _add(database, connection, dict.fromkeys(steps, number))


def _add(database: Database, connection: Connection, counts: Mapping[_Key, int]) -> None:
    insert = database.insert(tallies)
    upsert = insert.on_conflict_do_update(
        index_elements=list(tallies.primary_key),
        set_={"alerts": tallies.c.alerts + insert.excluded.alerts},
    )
    # In one order, so that two writers never wait for each other.
    names = "facet", "width", "value", "start", "alerts"
    rows = [dict(zip(names, (*key, counts[key]), strict=True)) for key in sorted(counts)]
    connection.execute(upsert, rows)


def review(
    connection: Connection, changing: Sequence[ColumnElement[bool]], *, is_reviewed: bool
) -> None:
    """Before these alerts are marked, or unmarked."""
    is_open = alerts.c.label == "unreviewed"
    for facet in sorted(name for name in (*_ALWAYS_HOURLY, *_BRIEFLY_HOURLY) if name in alerts.c):
        for width in (HOUR, DAY):
            start = alerts.c.time - alerts.c.time % literal_column(str(width))
            done = (
                select(alerts.c[facet], start.label("start"), func.count().label("alerts"))
                .where(*changing, is_open if is_reviewed else ~is_open)
                .group_by(alerts.c[facet], start)
                .subquery()
            )
            same = tallies.c.value == done.c[facet], tallies.c.start == done.c.start
            reviewed = tallies.c.reviewed + done.c.alerts * (1 if is_reviewed else -1)
            connection.execute(
                update(tallies).where(*_of(facet, width), *same).values(reviewed=reviewed)
            )


def unreviewed(connection: Connection) -> int:
    query = select(func.sum(_counted(only_open=True)))
    return int(connection.scalar(query.where(*_of("action", DAY))) or 0)


def series(
    connection: Connection,
    facet: str,
    values: Sequence[str],
    period: Period,
    *,
    only_open: bool = False,
) -> dict[str, list[int]]:
    starts = period.starts()
    query = select(tallies.c.value, tallies.c.start, _counted(only_open=only_open))
    rows = connection.execute(query.where(*period.holds(facet), tallies.c.value.in_(values)))
    counts = {(value, start): number for value, start, number in rows}
    return {value: [counts.get((value, start), 0) for start in starts] for value in values}


def top(
    connection: Connection, facet: str, period: Period, most: int, *, only_open: bool = False
) -> list[tuple[str, int]]:
    """Exact counts of the values that lead, among those in the first hundred of any one step.

    Senders choose their addresses and paths, so adding up every value would have no bound.
    """
    step = {"facet": facet, "width": period.width, "first": period.starts()[0], "most": 3 * most}
    leaders = _leaders(connection.dialect.name, period.steps, only_open)
    candidates = connection.scalars(leaders, step).all()
    steps = series(connection, facet, candidates, period, only_open=only_open)
    totals = {value: sum(steps[value]) for value in candidates}
    return sorted(totals.items(), key=lambda pair: (-pair[1], pair[0]))[:most]


@cache
def _leaders(dialect: str, steps: int, only_open: bool) -> Select[Any]:
    """Kept, because building a query of ninety parts takes longer than running it."""
    counted, width = _counted(only_open=only_open), bindparam("width", type_=BigInteger)
    facet, first = bindparam("facet", type_=Text), bindparam("first", type_=BigInteger)

    def leading_in(step: ColumnElement[int]) -> Select[Any, int]:
        query = select(tallies.c.value, counted.label("counted")).where(counted > 0)
        query = query.where(tallies.c.facet == facet, tallies.c.width == width)
        query = query.where(tallies.c.start == first + step * width)
        return query.order_by(tallies.c.alerts.desc()).limit(_CANDIDATES)

    if dialect == "sqlite":
        # It has no LATERAL.
        parts = (leading_in(literal(step)).subquery().select() for step in range(steps))
        found = union_all(*parts).subquery()
    else:
        numbers = select(func.generate_series(0, steps - 1).label("step")).subquery()
        each = leading_in(numbers.c.step).lateral()
        found = select(each).select_from(numbers.join(each, true())).subquery()
    ranked = select(found.c.value).group_by(found.c.value)
    return ranked.order_by(func.sum(found.c.counted).desc(), found.c.value).limit(bindparam("most"))


def ranked(
    connection: Connection, facet: str, period: Period, most: int, skipped: int, *, only_open: bool
) -> Sequence[str]:
    """Unlike `top`, it adds up every value, so that pages neither miss nor repeat one."""
    number = func.sum(_counted(only_open=only_open))
    query = select(tallies.c.value).where(*period.holds(facet)).group_by(tallies.c.value)
    query = query.having(number > 0).order_by(number.desc(), tallies.c.value)
    return connection.scalars(query.limit(most).offset(skipped)).all()


def total(connection: Connection, facet: str, value: str) -> int:
    """How many stored alerts have this value."""
    query = select(func.sum(tallies.c.alerts)).where(*_of(facet, DAY), tallies.c.value == value)
    return int(connection.scalar(query) or 0)


def total_and_peak(connection: Connection, campaign: str) -> tuple[int, int]:
    """A campaign's stored alerts, and the most that it had in one hour."""
    query = select(func.sum(tallies.c.alerts), func.max(tallies.c.alerts))
    total, peak = connection.execute(
        query.where(*_of("campaign", HOUR), tallies.c.value == campaign)
    ).one()
    return int(total or 0), peak or 0


def values(connection: Connection, facet: str, among: Iterable[str] | None = None) -> list[str]:
    """Those that a stored alert has."""
    query = select(tallies.c.value).where(*_of(facet, DAY)).distinct()
    return [
        *connection.scalars(query if among is None else query.where(tallies.c.value.in_(among)))
    ]


def expire(database: Database, cutoff: int | None) -> None:
    for facet in (*_ALWAYS_HOURLY, *_BRIEFLY_HOURLY, DROPPED, DROPPED_REPORTS):
        hourly = cutoff
        if facet in _BRIEFLY_HOURLY:
            hourly = max(cutoff or 0, now() - _HOURLY_FOR)
        with database.writing() as connection:
            for width, end in ((DAY, cutoff), (HOUR, hourly)):
                if end is not None:
                    old = delete(tallies).where(*_of(facet, width), tallies.c.start < end)
                    connection.execute(old)


def _counted(*, only_open: bool) -> ColumnElement[int]:
    return tallies.c.alerts - tallies.c.reviewed if only_open else tallies.c.alerts


def _of(facet: str, width: int) -> list[ColumnElement[bool]]:
    return [tallies.c.facet == facet, tallies.c.width == width]
