"""Notice when the files behind a policy change, and tell whether their writer has finished."""

import contextlib
import logging
import os
import signal
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple, TypeVar

log = logging.getLogger("xssguard")
Loaded = TypeVar("Loaded")

# How long a file that was rewritten in place must stay as it is; longer if its end is missing.
SETTLE_SECONDS = 1.0
CUT_SHORT_SECONDS = 60.0


class _Stamp(NamedTuple):
    inode: int
    size: int
    modified: int
    changed: int


class _Outline(NamedTuple):
    lines: int
    # Two lines, because one such as `mode = "block"` may also stand further up.
    ending: bytes


class Sources:
    """The files that a state was read from, each as it was just before it was read."""

    def __init__(self) -> None:
        self._stamps: dict[Path, _Stamp | None] = {}
        # Of the files in force, whereas `_stamps` also follows a load that failed.
        self._outlines: dict[Path, tuple[_Stamp, _Outline]] = {}
        self._held: tuple[object, float] = (None, 0.0)

    def watch(self, paths: Iterable[Path]) -> None:
        for path in paths:
            stamp = self._stamps[path] = _stamp(path)
            if stamp and path.is_file():
                self._outlines[path] = stamp, _outline(path)

    def watch_folder(self, folder: Path) -> None:
        self._stamps.update({path: _stamp(path) for path in (folder, *folder.glob("*"))})

    def changed(self) -> bool:
        return any(_stamp(path) != stamp for path, stamp in self._stamps.items())

    def reload(self, load: Callable[["Sources"], Loaded]) -> Loaded | None:
        """None if nothing changed, or a file may be half-written. A bad file raises once."""
        if not self.changed() or self._must_wait():
            return None
        fresh = Sources()
        try:
            loaded = load(fresh)
        except Exception:
            self._stamps = fresh._stamps
            raise
        if any(map(self._rewritten, fresh._stamps)):
            time.sleep(SETTLE_SECONDS)
        if any(map(_has_writer, fresh._stamps)) or fresh.changed() or self._must_wait():
            return None
        self._stamps, self._outlines = fresh._stamps, fresh._outlines
        return loaded

    def _rewritten(self, path: Path) -> bool:
        """Changed in place. A file that was renamed over the old one is another inode."""
        before, now = self._outlines.get(path), _stamp(path)
        return bool(before and now and now != before[0] and now.inode == before[0].inode)

    def _cut_short(self, path: Path) -> bool:
        if not self._rewritten(path):
            return False
        before, now = self._outlines[path][1], _outline(path)
        if now.lines == before.lines:
            return now.ending != before.ending and before.ending.startswith(now.ending)
        return now.lines < before.lines and now.ending != before.ending

    def _must_wait(self) -> bool:
        writing = [path for path in self._stamps if _has_writer(path)]
        suspects = writing or [path for path in self._outlines if self._cut_short(path)]
        if not suspects:
            return False
        seen = bool(writing), [_stamp(path) for path in suspects]
        if seen != self._held[0]:
            self._held = seen, time.monotonic()
            log.warning(
                "%s may be half-written. It will be loaded once it %s.",
                suspects[0],
                "is closed" if writing else f"has not changed for {CUT_SHORT_SECONDS:.0f} seconds",
            )
        return bool(writing) or time.monotonic() - self._held[1] < CUT_SHORT_SECONDS


def _stamp(path: Path) -> _Stamp | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return _Stamp(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def _outline(path: Path) -> _Outline:
    try:
        text = path.read_bytes().strip()
    except OSError:
        text = b""
    return _Outline(text.count(b"\n"), b"\n".join(text.rsplit(b"\n", 2)[-2:]))


def _has_writer(path: Path) -> bool:
    """Linux refuses a read lease on a file that is open for writing. It tells only the owner."""
    if sys.platform != "linux" or not path.is_file():
        return False
    import fcntl

    try:
        with path.open("rb") as file:
            # A writer that arrives during the lease sends a signal, and the usual one is fatal.
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_UNLCK)
    except OSError as error:
        # NFS refuses in the same way whenever it holds no delegation, even for a file at rest.
        return isinstance(error, BlockingIOError) and not _is_remote(path)
    return False


def _is_remote(path: Path) -> bool:
    with contextlib.suppress(OSError):
        device = path.stat().st_dev
        number = f"{os.major(device)}:{os.minor(device)}"
        mounts = Path("/proc/self/mountinfo").read_text("utf-8", "replace").splitlines()
        kinds = (line.partition(" - ")[2] for line in mounts if line.split()[2] == number)
        return any(kind.startswith(("nfs", "cifs", "smb")) for kind in kinds)
    return False
