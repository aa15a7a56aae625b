"""Every version of the fleet's policy. A rollback is a new version, so numbers only rise."""

import base64
import secrets
from collections.abc import Callable, Iterable
from typing import NamedTuple

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from sqlalchemy import Connection, select

from xssguard.console.store import history
from xssguard.console.store.database import Database, now
from xssguard.console.store.schema import policies
from xssguard.errors import InputError
from xssguard.policy.config import TypeCure
from xssguard.policy.issued import Cure, IssuedPolicy

_LOCK = 0x706F6C69


class Version(NamedTuple):
    time: int
    operator: str
    policy: IssuedPolicy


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


def add(database: Database, cures: Iterable[Cure], by: str) -> None:
    """A cure replaces the one that has its route, field and context."""

    def joined(connection: Connection) -> Iterable[Cure]:
        return {_subject(cure): cure for cure in (*current(connection).cures, *cures)}.values()

    _issue(database, joined, by, "Applied a cure")


def remove(database: Database, number: int, index: int, by: str) -> None:
    """The cure that is at `index` in that version."""

    def rest(connection: Connection) -> Iterable[Cure]:
        gone = current(connection, number).cures[index : index + 1]
        return [cure for cure in current(connection).cures if cure not in gone]

    _issue(database, rest, by, "Removed a cure")


def roll_back(database: Database, number: int, by: str) -> None:
    _issue(database, lambda each: current(each, number).cures, by, f"Rolled back to {number}")


def _issue(
    database: Database, choose: Callable[[Connection], Iterable[Cure]], by: str, change: str
) -> None:
    key = _key(database)
    with database.writing() as connection:
        database.take_turns(connection, _LOCK)
        before = current(connection)
        policy = IssuedPolicy(number=before.number + 1, cures=tuple(choose(connection)))
        if policy.cures == before.cures:
            raise InputError("The policy is already like that, so nothing was changed.")
        row = {"number": policy.number, "time": now(), "operator": by}
        connection.execute(policies.insert(), row | {"signed": policy.signed(key)})
        changed = (
            c for c in (*before.cures, *policy.cures) if (c in before.cures) != (c in policy.cures)
        )
        names = ", ".join(dict.fromkeys(f"{cure.field} on {cure.route}" for cure in changed))
        history.record(connection, by, f"{change}, as policy {policy.number}: {names}")


def _subject(cure: Cure) -> tuple[object, ...]:
    return cure.route, cure.field, "type" if isinstance(cure, TypeCure) else cure.context


def _key(database: Database) -> Ed25519PrivateKey:
    seed = database.setting_or("policy_key", secrets.token_hex(32))
    return Ed25519PrivateKey.from_private_bytes(bytes.fromhex(seed))
