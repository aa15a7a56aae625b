"""The alerts that one sink has not yet accepted, in SQLite, which workers can share."""

import os
import sqlite3
import stat
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

# It is part of the file's name, so that two releases never write to one file.
SPOOL_VERSION = 1
# What a worker took and never settled, because it was killed, is free again after this long.
LEASE_SECONDS = 30.0
_BUSY_SECONDS = 5.0
# Room is made in large steps, so that a flood does not sort the table for every alert.
_KEPT_SHARE = 0.9

_SCHEMA = """
CREATE TABLE IF NOT EXISTS alerts (
    id INTEGER PRIMARY KEY AUTOINCREMENT, tries INTEGER DEFAULT 0, leased REAL DEFAULT 0,
    sender TEXT, target TEXT, size INTEGER, line TEXT);
CREATE INDEX IF NOT EXISTS in_turn ON alerts (tries, id, leased);
CREATE TABLE IF NOT EXISTS totals (size INTEGER, dropped INTEGER);
INSERT INTO totals SELECT 0, 0 WHERE NOT EXISTS (SELECT * FROM totals);
CREATE TRIGGER IF NOT EXISTS added AFTER INSERT ON alerts
    BEGIN UPDATE totals SET size = size + new.size; END;
CREATE TRIGGER IF NOT EXISTS removed AFTER DELETE ON alerts
    BEGIN UPDATE totals SET size = size - old.size; END;
"""
# A sender's thousandth alert goes before anybody's second. Among equals, so does a target's.
_REPEATS_FIRST = """
SELECT id, size FROM alerts WHERE sender IS NOT NULL ORDER BY
    row_number() OVER (PARTITION BY sender ORDER BY id) DESC,
    row_number() OVER (PARTITION BY target ORDER BY id) DESC, id DESC
"""

# No transaction may cross a fork, and neither may a connection to a file.
_in_use = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_in_use.acquire, after_in_parent=_in_use.release, after_in_child=_in_use.release
    )


class Waiting(NamedTuple):
    sender: str
    target: str
    line: str


class Backlog:
    """Without `path`, it is in this process's memory. Methods raise OSError or sqlite3.Error."""

    def __init__(self, path: Path | None, most_bytes: int) -> None:
        self._path, self._most_bytes = path, most_bytes
        self._memory: sqlite3.Connection | None = None

    def exists(self) -> bool:
        return self._path.exists() if self._path else self._memory is not None

    def add(self, alerts: Sequence[Waiting]) -> int:
        """How many alerts had to go to make room."""
        with self._transaction() as database:
            database.executemany(
                "INSERT INTO alerts (sender, target, line, size) VALUES (?, ?, ?, ?)",
                [(*alert, sum(map(len, alert))) for alert in alerts],
            )
            [size] = database.execute("SELECT size FROM totals").fetchone()
            if size <= self._most_bytes:
                return 0
            dropped = []
            for number, its_size in database.execute(_REPEATS_FIRST).fetchall():
                if size <= _KEPT_SHARE * self._most_bytes:
                    break
                dropped.append([number])
                size -= its_size
            database.executemany("DELETE FROM alerts WHERE id = ?", dropped)
            database.execute("UPDATE totals SET dropped = dropped + ?", [len(dropped)])
            return len(dropped)

    def take(self, most: int, describe_loss: Callable[[int], str]) -> dict[int, str]:
        """Lease lines. Those tried least come first, so a refused one holds up no other."""
        now = time.time()
        with self._transaction() as database:
            [dropped] = database.execute("SELECT dropped FROM totals").fetchone()
            # One count waits at a time, and it has no sender, so it is never dropped itself.
            counts = "SELECT 1 FROM alerts WHERE sender IS NULL"
            if dropped and not database.execute(counts).fetchone():
                database.execute(
                    "INSERT INTO alerts (line, size) VALUES (?, 0)", [describe_loss(dropped)]
                )
                database.execute("UPDATE totals SET dropped = 0")
            free = "SELECT id, line FROM alerts WHERE abs(leased - ?) >= ? ORDER BY tries, id"
            lines = dict(database.execute(f"{free} LIMIT ?", [now, LEASE_SECONDS, most]))
            database.executemany(
                "UPDATE alerts SET leased = ? WHERE id = ?", [(now, number) for number in lines]
            )
            return lines

    def settle(self, taken: Sequence[int], sent: int, failed: int) -> None:
        """The first `sent` lines arrived, the next `failed` did not, and the rest are untried."""
        with self._transaction() as database:
            database.executemany("DELETE FROM alerts WHERE id = ?", zip(taken[:sent], strict=True))
            database.executemany(
                "UPDATE alerts SET leased = 0, tries = tries + ? WHERE id = ?",
                [(place < failed, number) for place, number in enumerate(taken[sent:])],
            )

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with _in_use:
            if self._path and not self._path.exists():
                # SQLite would let everybody read a file that it made itself.
                self._path.touch(0o600)
            database = self._memory or sqlite3.connect(
                self._path or ":memory:", _BUSY_SECONDS, check_same_thread=False
            )
            try:
                with database:
                    database.executescript(f"BEGIN IMMEDIATE; {_SCHEMA}")
                    yield database
            finally:
                if self._path:
                    database.close()
                else:
                    self._memory = database


def default_folder() -> Path | None:
    """The user's state folder or, if the home is read-only, a private temporary one."""
    user = os.getuid() if hasattr(os, "getuid") else None
    places: list[Callable[[], Path]] = [
        lambda: (
            Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state")
            / "xssguard/alerts"
        ),
        lambda: Path(tempfile.gettempdir(), f"xssguard-alerts-{user}"),
    ]
    for place in places:
        with suppress(OSError, RuntimeError):
            folder = place().absolute()
            folder.mkdir(0o700, parents=True, exist_ok=True)
            status = folder.lstat()
            # Anybody can make a folder, or a link, of that name in /tmp.
            is_ours = user is None or (status.st_uid == user and not status.st_mode & 0o022)
            if is_ours and stat.S_ISDIR(status.st_mode) and os.access(folder, os.W_OK):
                return folder
    return None
