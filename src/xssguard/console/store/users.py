"""The operators and their roles."""

from enum import StrEnum
from typing import NamedTuple

from sqlalchemy import Connection, delete, select, update

from xssguard.console.store import credentials, history
from xssguard.console.store.credentials import Kind
from xssguard.console.store.database import Database, now
from xssguard.console.store.schema import users
from xssguard.errors import InputError

FIRST_ADMIN = "admin"
MAX_NAME_CHARS = 64


class Role(StrEnum):
    """Each may do all that those before it may."""

    VIEWER = "viewer"
    ANALYST = "analyst"
    ADMIN = "admin"


class User(NamedTuple):
    name: str
    role: Role
    created: int

    def is_at_least(self, role: str) -> bool:
        return [*Role].index(self.role) >= [*Role].index(Role(role))


def check_name(name: str) -> str:
    name = name.strip()
    if not 0 < len(name) <= MAX_NAME_CHARS or not name.isprintable():
        raise InputError(f"A name has 1 to {MAX_NAME_CHARS} printable characters.")
    return name


def add(database: Database, name: str, role: Role, by: str) -> str:
    """Returns their password."""
    # In one case, so that nobody can pass for another in the history.
    if (name := check_name(name).lower()) == history.COMMAND_LINE.lower():
        raise InputError("The history uses that name for commands. Choose another.")
    insert = database.insert(users).values(name=name, role=role.value, created=now())
    with database.writing() as connection:
        if not connection.scalar(insert.on_conflict_do_nothing().returning(users.c.name)):
            raise InputError(f"There is already a user named {name}.")
        history.record(connection, by, f"Added the {role} {name}")
        return credentials.replace(connection, Kind.PASSWORD, name, by)


def renew_password(database: Database, name: str, by: str) -> str:
    with database.writing() as connection:
        name = _to_change(connection, name).name
        history.record(connection, by, f"Renewed the password of {name}")
        return credentials.replace(connection, Kind.PASSWORD, name, by)


def set_role(database: Database, name: str, role: Role, by: str) -> None:
    with database.writing() as connection:
        name = _to_change(connection, name, leaves_admins=role is not Role.ADMIN).name
        connection.execute(update(users).where(users.c.name == name).values(role=role.value))
        history.record(connection, by, f"Gave {name} the role {role}")


def remove(database: Database, name: str, by: str) -> list[str]:
    """Ends their sessions. Returns the ingest tokens that they made, which go on working."""
    with database.writing() as connection:
        name = _to_change(connection, name, leaves_admins=True).name
        connection.execute(delete(users).where(users.c.name == name))
        credentials.shut_out(connection, name)
        history.record(connection, by, f"Removed the user {name}")
        return [token.name for token in credentials.tokens(connection) if token.creator == name]


def everyone(connection: Connection) -> list[User]:
    """From the first that was added."""
    query = select(users).order_by(users.c.created, users.c.name)
    return [User(row.name, Role(row.role), row.created) for row in connection.execute(query)]


def holder(database: Database, kind: Kind, secret: str) -> User | None:
    """Whose password or session this is."""
    with database.reading() as connection:
        name = credentials.name_of(connection, kind, secret)
    return None if name is None else named(database, name)


def named(database: Database, name: str) -> User | None:
    with database.reading() as connection:
        row = connection.execute(select(users).where(users.c.name == name)).first()
    return User(row.name, Role(row.role), row.created) if row else None


def _to_change(connection: Connection, name: str, *, leaves_admins: bool = False) -> User:
    # Locked, so that two admins cannot remove each other at once.
    connection.execute(select(users.c.name).with_for_update())
    known = {user.name: user for user in everyone(connection)}
    if (user := known.pop(name.strip().lower(), None)) is None:
        raise InputError("No user has that name. `xssguard console user list` shows them.")
    has_other_admin = any(other.role is Role.ADMIN for other in known.values())
    if leaves_admins and user.role is Role.ADMIN and not has_other_admin:
        raise InputError(f"{user.name} is the only admin. Add another first.")
    return user
