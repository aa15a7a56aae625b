"""Files of one or more saved HTTP/1.1 requests."""

import re
from collections.abc import Iterator
from typing import BinaryIO

from xssguard.captures.records import Record
from xssguard.inputs.request import Request
from xssguard.limits import MIB

MAX_REQUEST_BYTES = 64 * MIB
_REQUEST_LINE = re.compile(rb"[A-Z][A-Z_-]{2,31} [^\r\n]+ HTTP/\d(?:\.\d)?[ \t]*+(?:\r?\n|\Z)")
_LENGTH = re.compile(rb"content-length:\s*+(\d{1,18})\s*+$", re.IGNORECASE)
_CHUNKED = re.compile(rb"transfer-encoding:.*chunked", re.IGNORECASE)
_LAST_CHUNK = re.compile(rb"\n0\r?\n\s++\Z")
_BOM = b"\xef\xbb\xbf"


def starts_request(text: str) -> bool:
    return _REQUEST_LINE.match(text.lstrip().encode()) is not None


def read_saved_requests(file: BinaryIO) -> Iterator[Record]:
    number, current = 1, _Saved(1)
    while line := file.readline(MAX_REQUEST_BYTES):
        if not current.data and not line.removeprefix(_BOM).strip():
            current = _Saved(number + 1)
        elif (start := current.next_request_in(line)) is not None:
            current.add(line[:start])
            yield current.record()
            current = _Saved(number)
            current.add(line[start:])
        else:
            current.add(line)
        number += line.endswith(b"\n")
    if current.data:
        yield current.record()


class _Saved:
    def __init__(self, line: int) -> None:
        self.data = bytearray()
        self._line = line
        self._head_lines = 0
        self._body_start: int | None = None
        self._length: int | None = None
        self._chunked = False
        self._too_large = False

    def add(self, line: bytes) -> None:
        room = MAX_REQUEST_BYTES - len(self.data)
        self._too_large |= len(line) > room
        self.data += line[:room]
        if self._body_start is not None:
            return
        self._head_lines += 1
        if line in (b"\n", b"\r\n"):
            self._body_start = len(self.data)
        elif length := _LENGTH.match(line):
            self._length = int(length[1])
        elif _CHUNKED.match(line):
            self._chunked = True

    def next_request_in(self, line: bytes) -> int | None:
        """Where in `line` another request starts. A body that quotes one is not cut there."""
        start = 0
        if self._body_start is None:
            may_end = self._head_lines == 1
        elif self._chunked:
            may_end = _LAST_CHUNK.search(self.data[-32:]) is not None
        elif self._length is None:
            may_end = self.data.endswith((b"\n\n", b"\n\r\n"))
        else:
            start = max(0, self._body_start + self._length - len(self.data))
            may_end = start < len(line)
        return start if may_end and _REQUEST_LINE.match(line, start) else None

    def record(self) -> Record:
        if self._body_start is not None and self._length is not None and not self._chunked:
            # An editor's last newline is no part of a compressed body.
            end = self._body_start + self._length
            if not self.data[end:].strip():
                del self.data[end:]
        return Record(
            line=self._line,
            kind="saved request",
            requests=[Request.parse(bytes(self.data))],
            unread=f"the request is over {MAX_REQUEST_BYTES // MIB} MiB"
            if self._too_large
            else None,
        )
