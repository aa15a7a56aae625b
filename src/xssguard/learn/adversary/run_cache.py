"""Remember what the browser said. Only digests are stored, and the file may be deleted."""

import hashlib
import os
import sqlite3
from collections.abc import Mapping
from pathlib import Path

from xssguard.errors import BrowserError
from xssguard.learn.adversary.pages import HARNESS, NESTED, Trial

# Raise this when the meaning of a stored result changes. Each version has its own file.
FORMAT_VERSION = 1


def default_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "xssguard"


class RunCache:
    def __init__(self, folder: Path, browser_version: str) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / f"oracle-{FORMAT_VERSION}.sqlite"
        self._setting = hashlib.sha256((browser_version + HARNESS + NESTED).encode()).digest()
        try:
            self._database = sqlite3.connect(path, timeout=60)
            self._database.execute("CREATE TABLE IF NOT EXISTS runs (key PRIMARY KEY, ran)")
        except sqlite3.Error as error:
            raise BrowserError(f"Cannot use the cache {path}: {error}. Delete it.") from error

    def _key(self, trial: Trial) -> bytes:
        return hashlib.sha256(self._setting + ascii(trial).encode()).digest()

    def get(self, trial: Trial) -> bool | None:
        found = self._database.execute("SELECT ran FROM runs WHERE key = ?", [self._key(trial)])
        return next((bool(ran) for (ran,) in found), None)

    def put(self, results: Mapping[Trial, bool]) -> None:
        rows = [(self._key(trial), ran) for trial, ran in results.items()]
        with self._database:
            self._database.executemany("REPLACE INTO runs VALUES (?, ?)", rows)

    def close(self) -> None:
        self._database.close()
