"""How many requests have needed each cure of the current policy, by the instances' counts."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, delete, select, update

from xssguard.console.store.database import DAY, now
from xssguard.console.store.schema import uses

UNUSED_AFTER_DAYS = 14


class Use(NamedTuple):
    """`last` is 0 if no request has needed it."""

    added: int
    requests: int
    last: int

    @property
    def is_unused(self) -> bool:
        return max(self.added, self.last) < now() - UNUSED_AFTER_DAYS * DAY


def follow(connection: Connection, cures: Collection[str]) -> None:
    """Count these from now on. Those that are counted already keep their counts."""
    known = set(connection.scalars(select(uses.c.cure).order_by(uses.c.cure).with_for_update()))
    connection.execute(delete(uses).where(uses.c.cure.in_(known.difference(cures))))
    if new := [{"cure": cure} for cure in cures if cure not in known]:
        connection.execute(uses.insert().values(added=now(), requests=0, last=0), new)


def add(connection: Connection, counts: Mapping[str, int]) -> None:
    """An id that the policy lacks is ignored, so no report can make this table grow."""
    more = {"requests": uses.c.requests + bindparam("more"), "last": now()}
    # In one order, so that two writers never wait for each other.
    if rows := [{"id": cure, "more": counts[cure]} for cure in sorted(counts) if counts[cure]]:
        connection.execute(update(uses).where(uses.c.cure == bindparam("id")).values(more), rows)


def by_cure(connection: Connection) -> dict[str, Use]:
    return {row.cure: Use(*row[1:]) for row in connection.execute(select(uses))}
