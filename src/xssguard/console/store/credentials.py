"""The password, sessions and ingest tokens. All are random, so a plain hash keeps them safe."""

import hashlib
import secrets
from enum import StrEnum

from sqlalchemy import delete, select

from xssguard.console.store.database import HOUR, Database, now
from xssguard.console.store.entries import visible
from xssguard.console.store.schema import credentials

SESSION_HOURS = 12


class Kind(StrEnum):
    PASSWORD = "password"
    SESSION = "session"
    INGEST = "ingest"


def issue(database: Database, kind: Kind, name: str = "") -> str:
    """A new password ends every session, and a new token replaces the one of its name."""
    secret, name = secrets.token_hex(16), visible(name)
    replaced = {
        Kind.PASSWORD: credentials.c.kind != Kind.INGEST.value,
        Kind.INGEST: (credentials.c.kind == kind.value) & (credentials.c.name == name),
        Kind.SESSION: (credentials.c.kind == kind.value) & (credentials.c.created < _oldest()),
    }
    row = {"digest": _digest(secret), "kind": kind.value, "name": name, "created": now()}
    with database.writing() as connection:
        connection.execute(delete(credentials).where(replaced[kind]))
        connection.execute(credentials.insert(), row)
    return secret


def is_valid(database: Database, kind: Kind, secret: str) -> bool:
    query = select(credentials.c.created).where(
        credentials.c.digest == _digest(secret), credentials.c.kind == kind.value
    )
    with database.reading() as connection:
        created = connection.scalar(query)
    return created is not None and (kind is not Kind.SESSION or created >= _oldest())


def issued(database: Database, kind: Kind) -> list[tuple[str, int]]:
    """Names, and when each was issued."""
    query = select(credentials.c.name, credentials.c.created).order_by(credentials.c.name)
    with database.reading() as connection:
        rows = connection.execute(query.where(credentials.c.kind == kind.value))
        return [(name, created) for name, created in rows]


def revoke_token(database: Database, name: str) -> bool:
    token = (credentials.c.kind == Kind.INGEST.value) & (credentials.c.name == visible(name))
    with database.writing() as connection:
        return connection.execute(delete(credentials).where(token)).rowcount > 0


def end_session(database: Database, secret: str) -> None:
    with database.writing() as connection:
        connection.execute(delete(credentials).where(credentials.c.digest == _digest(secret)))


def report_key(database: Database) -> str:
    """Part of the address that browsers report to. Pages publish it, so it grants nothing else."""
    if (key := database.setting("report_key")) is None:
        database.set("report_key", key := secrets.token_hex(12))
    return key


def _oldest() -> int:
    return now() - SESSION_HOURS * HOUR


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode("utf-8", "replace")).hexdigest()
