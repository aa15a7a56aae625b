"""From the paths and URLs on the command line to their bytes."""

import errno
import os
import re
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, nullcontext, suppress
from pathlib import Path
from typing import NamedTuple, cast

from xssguard.captures.archives import ZIP, read_members
from xssguard.captures.streams import Source, Stream
from xssguard.errors import InputError
from xssguard.limits import MIB
from xssguard.terminal import safe

STDIN = "-"
is_url = re.compile(r"(?:\w++::)*+[A-Za-z][\w+.-]++://").match
_FETCHED_AT_ONCE = 4 * MIB


class File(NamedTuple):
    """`size` is None for a pipe. `problem` says why the file will not be read.

    One that is not on this machine's disk has a `path` in the file system of its `url`. Its
    `version` tells it from a later file of the same name.
    """

    name: str
    size: int | None = None
    problem: str | None = None
    version: object = None
    url: str = ""
    path: str = ""


def find_files(paths: list[str]) -> list[File]:
    files = []
    # A report that is being written into a scanned folder would be scanned without end.
    seen = set()
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError):
            seen.add(_identity(os.fstat(stream.fileno())))
    in_stores: set[tuple[str, str]] = set()
    for path in paths:
        if path == STDIN:
            files.append(File(STDIN))
            continue
        if is_url(path):
            files += _find_at_url(path, in_stores)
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


def _find_at_url(url: str, seen: set[tuple[str, str]]) -> Iterator[File]:
    from xssguard.scanning.remote import list_url

    for name, path, size, version, store in list_url(url):
        if (store, path) not in seen:
            seen.add((store, path))
            yield File(name, size, None, version, url, path)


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
                yield File(name, status.st_size, version=status.st_ino)
            else:
                yield File(name, 0, "it is a pipe, socket or device; name it to have it read")
        except OSError as error:
            yield File(name, 0, cannot_open(error))


def cannot_open(error: OSError) -> str:
    return f"it cannot be opened: {error.strerror}"


def open_file(file: File, fetched_at_once: int, as_listed: bool = False) -> Stream:
    """`as_listed` refuses a file that has been rotated or replaced since it was found."""
    stream: Stream
    if file.url:
        from xssguard.scanning.remote import RemoteStream

        stream = remote = RemoteStream(file.url, file.path, fetched_at_once)
        version = remote.version or file.version
    else:
        stream = local = Path(file.name).open("rb")  # noqa: SIM115
        version = os.fstat(local.fileno()).st_ino
    if as_listed and file.version and version != file.version:
        stream.close()
        raise OSError(errno.ESTALE, "it was replaced while it was being read")
    return stream


def read_sources(
    file: File, count: Callable[[int], None] = lambda _: None
) -> Iterator[tuple[str, Source]]:
    """The file, or each one in it if it is an archive. `count` is told of bytes as they come."""

    def read(size: int) -> bytes:
        count(len(block := stream.read1(size)))
        return block

    if file.problem:
        yield file.name, Source.failed(file.problem)
        return
    try:
        is_piped = file.name == STDIN
        stream = cast(Stream, sys.stdin.buffer) if is_piped else open_file(file, _FETCHED_AT_ONCE)
        with nullcontext() if is_piped else closing(stream):
            if (source := Source(read)).signature().startswith(ZIP):
                yield from ((f"{file.name}/{name}", each) for name, each in read_members(source))
            else:
                yield file.name, source
    except OSError as error:
        yield file.name, Source.failed(cannot_open(error))
    except InputError as error:
        yield file.name, Source.failed(str(error))
