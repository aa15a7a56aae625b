"""Hold a request's body while it is judged: in memory if small, else in an unlinked file."""

import io
import mmap
import os
import tempfile
from typing import IO

from xssguard.alerts.notices import cause
from xssguard.inputs.request import Body
from xssguard.policy.routes import Mode, RoutePolicy
from xssguard.policy.runtime_settings import ServerSettings
from xssguard.transport.quota import Quota
from xssguard.verdict import Gap, GapKind

MEMORY_BYTES = 256 * 1024
CHUNK_BYTES = 256 * 1024


def body_gap(kind: GapKind, reason: str, setting: str | None = None) -> Gap:
    return Gap(kind=kind, field="body", reason=reason, setting=setting)


TOO_SLOW = body_gap(GapKind.UNREADABLE, "the body took too long", "server.body_seconds")
STALLED = body_gap(GapKind.UNREADABLE, "the body stopped arriving", "server.body_idle_seconds")
UNREAD = body_gap(GapKind.UNREADABLE, "the request ended before all of its body was read")


# What this process has in spool files.
QUOTA = Quota()


class Spool:
    def __init__(self, settings: ServerSettings, route: RoutePolicy) -> None:
        self.size = 0
        self._settings = settings
        self._memory = bytearray()
        self._file: IO[bytes] | None = None
        self._taken = 0
        self._limit, self._setting = settings.body_bytes, "server.body_bytes"
        if route.mode is Mode.MONITOR and route.limits.text_bytes < self._limit:
            # Monitor mode holds nothing back: it keeps a copy only of as much as could be text.
            self._limit, self._setting = route.limits.text_bytes, "limits.text_bytes"

    @property
    def on_disk(self) -> bool:
        return self._file is not None

    def needs_disk(self, chunk: bytes) -> bool:
        return self.size + len(chunk) > MEMORY_BYTES

    def check_size(self, size: int) -> Gap | None:
        if size <= self._limit:
            return None
        reason = f"the body is larger than {self._limit} bytes"
        return body_gap(GapKind.TOO_LARGE, reason, self._setting)

    def add(self, chunk: bytes) -> Gap | None:
        """Keep all of `chunk`, or none of it and say why. After a gap, add nothing more."""
        if gap := self.check_size(self.size + len(chunk)):
            return gap
        if not self.needs_disk(chunk):
            self._memory += chunk
        elif gap := self._write(chunk):
            return gap
        self.size += len(chunk)
        return None

    def view(self) -> Body:
        """A map outlives `close`, and is released with its last reference."""
        if self._file is None:
            return bytes(self._memory)
        return mmap.mmap(self._file.fileno(), self.size, access=mmap.ACCESS_READ)

    def read(self, start: int, count: int = CHUNK_BYTES) -> bytes:
        count = min(count, self.size - start)
        if self._file is None:
            return bytes(self._memory[start : start + count])
        self._file.seek(start)
        return self._file.read(count)

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
        taken, self._taken = self._taken, 0
        QUOTA.give_back(taken)

    __del__ = close

    def _write(self, chunk: bytes) -> Gap | None:
        data = bytes(self._memory) + chunk
        if not QUOTA.take(len(data), self._settings.spool_bytes):
            return body_gap(GapKind.FAILURE, "the spool's quota is used up", "server.spool_bytes")
        self._taken += len(data)
        try:
            file = self._file or self._open()
            file.seek(0, io.SEEK_END)
            rest = memoryview(data)
            while rest:
                rest = rest[os.write(file.fileno(), rest) :]
        except OSError as error:
            reason = f"the body could not be spooled: {cause(error)}"
            return body_gap(GapKind.FAILURE, reason, "server.spool_directory")
        self._file = file
        self._memory.clear()
        return None

    def _open(self) -> IO[bytes]:
        return tempfile.TemporaryFile(dir=self._settings.spool_directory, buffering=0)
