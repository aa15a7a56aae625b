"""Open the database, bring its schema up to date, and run transactions in it."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import URL, Connection, Table, create_engine, event, func, inspect, make_url, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DBAPIError

from xssguard.console.store.schema import settings
from xssguard.errors import ConfigError, XssGuardError

MINUTE = 60_000
HOUR = 60 * MINUTE
DAY = 24 * HOUR

_MIGRATIONS = Path(__file__).parent / "migrations"
_MIGRATION_LOCK = 0x78737367
_SQLITE_PRAGMAS = (
    "journal_mode = WAL",
    # An acknowledged alert must outlast a power cut, not only a kill.
    "synchronous = FULL",
    "cache_size = -32000",
)


class StoreError(XssGuardError):
    """The database cannot be reached, is full or is damaged. Nothing was changed."""


def now() -> int:
    return time.time_ns() // 1_000_000


def today() -> date:
    return datetime.now(UTC).date()


class Database:
    """`location` is a SQLite file, or a `postgresql://` URL."""

    def __init__(self, location: str | Path, *, may_create: bool = True) -> None:
        url = _url(str(location), may_create)
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self.name = url.database if self.is_sqlite else f"PostgreSQL database {url.database}"
        # Parameters are traffic, and an error's message would quote them.
        self._engine = create_engine(
            url,
            hide_parameters=True,
            pool_pre_ping=not self.is_sqlite,
            connect_args={"timeout": 60} if self.is_sqlite else {"connect_timeout": 10},
        )
        # SQLite's own waiting polls, and so starves some writers.
        self._one_writer = threading.Lock() if self.is_sqlite else nullcontext()
        if self.is_sqlite:
            event.listen(self._engine, "connect", _set_up_sqlite)
        self._migrate(may_create)

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except DBAPIError as error:
            why = str(error.orig).partition("\n")[0]
            raise StoreError(f"Cannot use {self.name}: {why}.") from error

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """All or nothing, and on disk once the block ends."""
        with self._one_writer, self.reading() as connection, connection.begin():
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def take_turns(self, connection: Connection, lock: int) -> None:
        """Wait for other transactions with this lock. SQLite's writers always take turns."""
        if not self.is_sqlite:
            connection.execute(select(func.pg_advisory_xact_lock(lock)))

    def insert(self, table: Table) -> sqlite.Insert | postgresql.Insert:
        """An INSERT that can take ON CONFLICT."""
        return sqlite.insert(table) if self.is_sqlite else postgresql.insert(table)

    def setting(self, name: str) -> str | None:
        with self.reading() as connection:
            query = select(settings.c.value).where(settings.c.name == name)
            value: str | None = connection.scalar(query)
        return value

    def setting_or(self, name: str, first: str) -> str:
        """Of several consoles that start at once, one sets it."""
        while (value := self.setting(name)) is None:
            with self.writing() as connection:
                insert = self.insert(settings).values(name=name, value=first)
                connection.execute(insert.on_conflict_do_nothing())
        return value

    def set(self, name: str, value: str) -> None:
        insert = self.insert(settings).values(name=name, value=value)
        with self.writing() as connection:
            connection.execute(
                insert.on_conflict_do_update(index_elements=["name"], set_={"value": value})
            )

    def close(self) -> None:
        self._engine.dispose()

    def _migrate(self, may_create: bool) -> None:
        config = Config()
        config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
        known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
        with self.writing() as connection:
            self.take_turns(connection, _MIGRATION_LOCK)
            version = MigrationContext.configure(connection).get_current_revision()
            tables = inspect(connection).get_table_names()
            if tables and not (version and "tallies" in tables):
                raise ConfigError(
                    f"{self.name} holds another program's tables. Give the console its own."
                )
            if version and version not in known:
                raise ConfigError(
                    f"{self.name} has schema version {version}, but this release reads up to "
                    f"{max(known)}. Upgrade xssguard."
                )
            if not tables and not may_create:
                raise _missing(self.name)
            self.is_new = not tables
            config.attributes["connection"] = connection
            command.upgrade(config, "head")


def _missing(name: object) -> ConfigError:
    return ConfigError(f"No console has used {name}. Give the --database that yours started with.")


def _url(location: str, may_create: bool) -> URL:
    if "://" in location:
        try:
            url = make_url(location)
        except (ArgumentError, ValueError):
            url = URL.create("unknown")
        if url.get_backend_name() in ("postgresql", "postgres"):
            return url.set(drivername="postgresql+psycopg")
        if url.get_backend_name() != "sqlite" or not url.database:
            raise ConfigError("The database is a file's path, or postgresql://USER@HOST/NAME.")
        location = url.database
    path = Path(location).expanduser().absolute()
    if not path.exists():
        if not may_create:
            raise _missing(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        # SQLite gives its journal the file's mode.
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
    return URL.create("sqlite", database=str(path))


def _set_up_sqlite(connection: Any, _: object) -> None:
    # The driver would begin transactions late, and none at all for a migration.
    connection.isolation_level = None
    for pragma in _SQLITE_PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")
