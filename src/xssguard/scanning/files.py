"""From the paths on the command line to a stream of records."""

import os
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from io import BufferedIOBase
from pathlib import Path
from typing import NamedTuple, TypeVar, cast

from xssguard.captures.formats import InputFormat
from xssguard.captures.reader import WHOLE_FILE, LineRun, read_in_runs, read_records
from xssguard.captures.records import Record
from xssguard.errors import InputError
from xssguard.terminal import safe

STDIN = "-"

_Part = TypeVar("_Part")
_Read = Callable[[Callable[[int], bytes], str, InputFormat, Path | None], Iterator[_Part]]


class File(NamedTuple):
    """`size` is None for a pipe. `problem` says why the file will not be read."""

    name: str
    size: int | None = None
    problem: str | None = None


def find_files(paths: list[str]) -> list[File]:
    files = []
    # A report that is being written into a scanned folder would be scanned without end.
    seen = set()
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError):
            seen.add(_identity(os.fstat(stream.fileno())))
    for path in paths:
        if path == STDIN:
            files.append(File(STDIN))
            continue
        try:
            status = Path(path).stat()
        except OSError as error:
            raise InputError(f"Cannot scan {safe(path)}: {error.strerror}.") from error
        if stat.S_ISDIR(status.st_mode) or stat.S_ISREG(status.st_mode):
            files += _walk(path, seen)
        else:
            files.append(File(path))
    if not files:
        raise InputError(f"There are no files to scan in {safe(', '.join(paths))}.")
    return files


def _identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino


def _walk(top: str, seen: set[tuple[int, int]]) -> Iterator[File]:
    """In order of name. Links are followed, and whatever they lead to is read once."""
    stack = [top]
    while stack:
        name = stack.pop()
        try:
            status = Path(name).stat()
            if _identity(status) in seen:
                continue
            seen.add(_identity(status))
            if stat.S_ISDIR(status.st_mode):
                stack += sorted(map(str, Path(name).iterdir()), reverse=True)
            elif stat.S_ISREG(status.st_mode):
                yield File(name, status.st_size)
            else:
                yield File(name, 0, "it is a pipe, socket or device; name it to have it read")
        except OSError as error:
            yield File(name, 0, f"it cannot be opened: {error.strerror}")


class Reader:
    """Reads files in turn, and knows how far it has come."""

    def __init__(
        self, files: list[File], wanted: InputFormat, baseline: Path | None = None
    ) -> None:
        self._files = files
        self._wanted = wanted
        self._baseline = baseline
        self._bytes_read = 0
        sizes = [file.size for file in files if file.size is not None]
        self._total = sum(sizes) if len(sizes) == len(files) else 0

    @property
    def share_read(self) -> float | None:
        return min(1.0, self._bytes_read / self._total) if self._total else None

    def __iter__(self) -> Iterator[tuple[str, Record]]:
        return ((f.name, record) for f in self._files for record in self._parts(f, read_records))

    def in_runs(self) -> Iterator[tuple[str, Record | LineRun]]:
        return ((f.name, part) for f in self._files for part in self._parts(f, read_in_runs))

    def _parts(self, file: File, reader: _Read[_Part]) -> Iterator[Record | _Part]:
        problem = file.problem
        if file.name == STDIN:
            yield from self._read(cast(BufferedIOBase, sys.stdin.buffer), "", reader)
        elif not problem:
            try:
                with Path(file.name).open("rb") as stream:
                    yield from self._read(stream, file.name, reader)
            except OSError as error:
                problem = f"it cannot be opened: {error.strerror}"
        if problem:
            yield Record(line=WHOLE_FILE, kind="", unread=problem)

    def _read(self, stream: BufferedIOBase, name: str, reader: _Read[_Part]) -> Iterator[_Part]:
        def read(size: int) -> bytes:
            block = stream.read1(size)
            self._bytes_read += len(block)
            return block

        return reader(read, name, self._wanted, self._baseline)
