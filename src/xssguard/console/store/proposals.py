"""Field types that `tune` has proposed. They change nothing until an admin accepts them."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, delete, func, select, update

from xssguard.console.store import history, instances, policies
from xssguard.console.store.database import Database, now
from xssguard.console.store.schema import proposals
from xssguard.errors import InputError
from xssguard.policy.issued import MOST_PROPOSALS, TypeCure, id_of

_WAITING = ~proposals.c.is_rejected


class Proposal(NamedTuple):
    id: int
    time: int
    token: str
    cure: TypeCure


def add(database: Database, cures: Sequence[TypeCure], token: str) -> int:
    """How many were new. One that waits is never rewritten: an admin may be reading it."""
    with database.writing() as connection:
        database.take_turns(connection, policies.LOCK)
        in_force = policies.current(connection).cures
        known = {_subject(cure) for cure in in_force if isinstance(cure, TypeCure)}
        known.update(connection.scalars(select(proposals.c.subject)))
        own = instances.application_with(connection, token)
        new = {
            _subject(cure): cure
            for cure in (_moved(each, each.application or own) for each in cures)
            if known.isdisjoint([_subject(cure), _subject(_moved(cure, None))])
        }
        if count(connection) + len(new) > MOST_PROPOSALS:
            raise InputError(f"Only {MOST_PROPOSALS:,} proposals can wait. Review some first.")
        if rows := [{"subject": key, "cure": cure.model_dump_json()} for key, cure in new.items()]:
            insert = proposals.insert().values(time=now(), token=token, is_rejected=False)
            connection.execute(insert, rows)
    return len(new)


def count(connection: Connection) -> int:
    return connection.scalar(select(func.count()).where(_WAITING)) or 0


def waiting(connection: Connection, ids: Collection[int] | None = None) -> list[Proposal]:
    query = select(proposals).where(_WAITING).order_by(proposals.c.id)
    rows = connection.execute(query if ids is None else query.where(proposals.c.id.in_(ids)))
    return [Proposal(r.id, r.time, r.token, TypeCure.model_validate_json(r.cure)) for r in rows]


def accept(database: Database, ids: Collection[int], by: str, application: str = "") -> None:
    """Together, as one version of the policy. `application` replaces the one that each names."""
    with policies.changing(database, by, "Accepted what tune proposed") as (connection, draft):
        for proposed in _chosen(connection, ids):
            cure = _moved(proposed, policies.reach(application)) if application else proposed
            draft[id_of(cure)] = cure
        connection.execute(delete(proposals).where(proposals.c.id.in_(ids)))


def reject(database: Database, ids: Collection[int], by: str) -> None:
    with database.writing() as connection:
        database.take_turns(connection, policies.LOCK)
        names = policies.names_of(_chosen(connection, ids))
        connection.execute(
            update(proposals).where(proposals.c.id.in_(ids)).values(is_rejected=True)
        )
        history.record(connection, by, f"Rejected what tune proposed: {names}")


def _chosen(connection: Connection, ids: Collection[int]) -> list[TypeCure]:
    if not ids:
        raise InputError("No proposal was ticked, so nothing was changed.")
    if len(found := waiting(connection, ids)) < len(set(ids)):
        raise InputError("Somebody has already decided on one of those, so nothing was changed.")
    return [proposal.cure for proposal in found]


def _moved(cure: TypeCure, application: str | None) -> TypeCure:
    return TypeCure.model_validate(cure.model_dump() | {"application": application})


def _subject(cure: TypeCure) -> str:
    return f"{id_of(cure)} {cure.type}"
