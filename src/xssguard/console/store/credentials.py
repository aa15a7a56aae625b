"""Passwords, sessions and ingest tokens. All are random, so a plain hash keeps them safe."""

import hashlib
import secrets
from enum import StrEnum
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, delete, select

from xssguard.console.store import history
from xssguard.console.store.database import HOUR, Database, now
from xssguard.console.store.entries import visible
from xssguard.console.store.schema import credentials
from xssguard.errors import InputError

SESSION_HOURS = 12


class Kind(StrEnum):
    """A password or a session has its user's name, and a token has its own."""

    PASSWORD = "password"
    SESSION = "session"
    INGEST = "ingest"


class Token(NamedTuple):
    name: str
    created: int
    creator: str


def replace(connection: Connection, kind: Kind, name: str, by: str) -> str:
    """A new password ends its user's sessions, and a new token replaces the one of its name."""
    secret, name = secrets.token_hex(16), visible(name)
    replaced = {
        Kind.PASSWORD: _of_user(name),
        Kind.INGEST: _token(name),
        Kind.SESSION: (credentials.c.kind == kind.value) & (credentials.c.created < _oldest()),
    }
    row = {"digest": _digest(secret), "kind": kind.value, "name": name, "created": now()}
    connection.execute(delete(credentials).where(replaced[kind]))
    connection.execute(credentials.insert(), row | {"creator": by})
    return secret


def name_of(connection: Connection, kind: Kind, secret: str) -> str | None:
    """None unless it is valid."""
    query = select(credentials.c.name).where(
        credentials.c.digest == _digest(secret),
        credentials.c.kind == kind.value,
        credentials.c.created >= (_oldest() if kind is Kind.SESSION else 0),
    )
    name: str | None = connection.scalar(query)
    return name


def shut_out(connection: Connection, user: str) -> None:
    connection.execute(delete(credentials).where(_of_user(user)))


def start_session(database: Database, user: str) -> str:
    with database.writing() as connection:
        return replace(connection, Kind.SESSION, user, user)


def end_session(database: Database, secret: str) -> None:
    with database.writing() as connection:
        connection.execute(delete(credentials).where(credentials.c.digest == _digest(secret)))


def tokens(connection: Connection) -> list[Token]:
    query = select(*(credentials.c[name] for name in Token._fields)).order_by(credentials.c.name)
    rows = connection.execute(query.where(credentials.c.kind == Kind.INGEST.value))
    return [*map(Token._make, rows)]


def issue_token(database: Database, name: str, by: str) -> str:
    with database.writing() as connection:
        history.record(connection, by, f"Made the ingest token {name}")
        return replace(connection, Kind.INGEST, name, by)


def revoke_token(database: Database, name: str, by: str) -> None:
    with database.writing() as connection:
        check_token(connection, name)
        connection.execute(delete(credentials).where(_token(name)))
        history.record(connection, by, f"Revoked the ingest token {name}")


def check_token(connection: Connection, name: str) -> None:
    if not connection.scalar(select(credentials.c.digest).where(_token(name))):
        raise InputError("No token has that name. The console's Set-up page lists them.")


def report_key(database: Database) -> str:
    """Part of the address that browsers report to. Pages publish it, so it grants nothing else."""
    return database.setting_or("report_key", secrets.token_hex(12))


def _of_user(name: str) -> ColumnElement[bool]:
    return (credentials.c.kind != Kind.INGEST.value) & (credentials.c.name == name)


def _token(name: str) -> ColumnElement[bool]:
    return (credentials.c.kind == Kind.INGEST.value) & (credentials.c.name == visible(name))


def _oldest() -> int:
    return now() - SESSION_HOURS * HOUR


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode("utf-8", "replace")).hexdigest()
