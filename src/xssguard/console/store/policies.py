"""Every version of the fleet's policy. A rollback is a new version, so numbers only rise."""

import base64
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date, timedelta
from typing import NamedTuple

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from sqlalchemy import Connection, select

from xssguard.console.store import history, uses
from xssguard.console.store.database import Database, now, today
from xssguard.console.store.schema import policies
from xssguard.errors import InputError
from xssguard.policy.issued import Cure, ExceptionCure, IssuedPolicy, id_of

LOCK = 0x706F6C69
_SOON = timedelta(days=14)

# Cures by their ids.
_Draft = dict[str, Cure]


class Version(NamedTuple):
    time: int
    operator: str
    policy: IssuedPolicy


def reach(chosen: str) -> str | None:
    """A cure's `application`, for a form's choice of one or of `*`."""
    return None if chosen == "*" else chosen


def public_key(database: Database) -> str:
    return base64.b64encode(_key(database).public_key().public_bytes_raw()).decode()


def newest(connection: Connection, most: int, up_to: int | None = None) -> list[Version]:
    query = select(policies).order_by(policies.c.number.desc()).limit(most)
    rows = connection.execute(query if up_to is None else query.where(policies.c.number <= up_to))
    return [
        Version(r.time, r.operator, IssuedPolicy.model_validate_json(r.signed.partition(" ")[2]))
        for r in rows
    ]


def current(connection: Connection, up_to: int | None = None) -> IssuedPolicy:
    return next((version.policy for version in newest(connection, 1, up_to)), IssuedPolicy())


def signed_after(connection: Connection, number: int) -> str | None:
    query = select(policies.c.signed).where(policies.c.number > number)
    signed: str | None = connection.scalar(query.order_by(policies.c.number.desc()).limit(1))
    return signed


def add(database: Database, cures: Sequence[Cure], by: str) -> None:
    """A cure replaces the one that has its application, route, field and context."""
    if any(cure.expires < today() for cure in cures if isinstance(cure, ExceptionCure)):
        raise InputError("That exception's last day has passed, so nothing was changed.")
    with changing(database, by, "Applied a cure") as (_, draft):
        draft |= {id_of(cure): cure for cure in cures}


def remove(database: Database, cure: str, by: str) -> None:
    with changing(database, by, "Removed a cure") as (_, draft):
        if draft.pop(cure, None) is None:
            raise InputError("The policy does not have that cure, so nothing was changed.")


def extend(database: Database, cure: str, last_day: date, by: str) -> None:
    with changing(database, by, f"Extended an exception to {last_day}") as (_, draft):
        if not isinstance(found := draft.get(cure), ExceptionCure):
            raise InputError("The policy does not have that exception, so nothing was changed.")
        draft[cure] = found.model_copy(update={"expires": max(found.expires, last_day)})


def roll_back(database: Database, number: int, by: str, seen: int | None = None) -> None:
    """Version 0 is the empty policy. `seen` is the newest version that they know to be undoing."""
    with changing(database, by, f"Rolled back to {number}") as (connection, draft):
        if seen is not None and current(connection).number > seen:
            raise InputError("Somebody has just changed the policy, so nothing was rolled back.")
        if (restored := current(connection, number)).number != number:
            raise InputError(f"There is no policy {number}, so nothing was changed.")
        draft.clear()
        draft |= {id_of(cure): cure for cure in restored.cures}


@contextmanager
def changing(database: Database, by: str, change: str) -> Iterator[tuple[Connection, _Draft]]:
    """What the block makes of the current cures is signed, and becomes the next version."""
    key = _key(database)
    with database.writing() as connection:
        database.take_turns(connection, LOCK)
        before = current(connection)
        yield connection, (draft := {id_of(cure): cure for cure in before.cures})
        policy = IssuedPolicy(number=before.number + 1, cures=tuple(draft.values()))
        added, removed = difference(before, policy)
        if not added and not removed:
            raise InputError("The policy is already like that, so nothing was changed.")
        row = {"number": policy.number, "time": now(), "operator": by}
        connection.execute(policies.insert(), row | {"signed": policy.signed(key)})
        uses.follow(connection, draft)
        names = names_of([*added, *removed])
        history.record(connection, by, f"{change}, as policy {policy.number}: {names}")


def difference(old: IssuedPolicy, new: IssuedPolicy) -> tuple[list[Cure], list[Cure]]:
    """The cures that were added, and those that were removed."""
    olds, news = ({cure.model_dump_json(): cure for cure in each.cures} for each in (old, new))
    return [news[c] for c in news if c not in olds], [olds[c] for c in olds if c not in news]


def names_of(cures: Sequence[Cure]) -> str:
    names = (f"{c.field} on {c.route} in {c.application or 'every application'}" for c in cures)
    return ", ".join(dict.fromkeys(names))


def expiring(policy: IssuedPolicy) -> list[ExceptionCure]:
    """Those that have expired are among them."""
    return [each for each in policy.exceptions if each.expires <= today() + _SOON]


def _key(database: Database) -> Ed25519PrivateKey:
    seed = database.setting_or("policy_key", secrets.token_hex(32))
    return Ed25519PrivateKey.from_private_bytes(bytes.fromhex(seed))
