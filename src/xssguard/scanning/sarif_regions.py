"""Where in its file a finding stands, in SARIF's lines and columns."""

import re
from collections.abc import Generator
from functools import partial
from pathlib import Path

from xssguard.captures.archives import ZIP
from xssguard.captures.streams import is_compressed
from xssguard.scanning.files import STDIN

_LINE_BYTES = 64 * 1024
# How URLs, access logs and JSON write one byte.
_ESCAPE = re.compile(rb'(?:%|\\x|\\u00)([0-9A-Fa-f]{2})|\\(["\\/])')


class Regions:
    """Reads a local text file a second time, as far as its last finding."""

    def __init__(self) -> None:
        self._file, self._number, self._line = "", 0, b""
        self._lines: Generator[bytes, None, None] | None = None

    def of(self, file: str, line: int, match: str) -> dict[str, int]:
        """The match if it is on that line, else the whole line, else only the line's start."""
        line = max(line, 1)
        text = self._read(file, line)
        start, end = _find(match.encode(errors="replace"), text) or (0, len(text))
        return {
            "startLine": line,
            "startColumn": _column(text[:start]),
            "endLine": line,
            "endColumn": _column(text[:end]),
        }

    def close(self) -> None:
        if self._lines:
            self._lines.close()

    def _read(self, file: str, number: int) -> bytes:
        if self._lines is None or file != self._file or number < self._number:
            self.close()
            self._file, self._number, self._lines = file, 0, _read_lines(file)
        while self._number < number:
            self._number, self._line = self._number + 1, next(self._lines, b"")
        line = self._line.removeprefix(b"\xef\xbb\xbf").rstrip(b"\r\n")
        return b"" if b"\0" in line or b"\r" in line else line


def _read_lines(file: str) -> Generator[bytes, None, None]:
    """A line that is too long comes empty. A pipe could not be read twice, and gives none."""
    try:
        if file == STDIN or not Path(file).is_file():
            return
        with Path(file).open("rb") as stream:
            if is_compressed(head := stream.peek()) or head.startswith(ZIP):
                return
            is_long = False
            for piece in iter(partial(stream.readline, _LINE_BYTES), b""):
                if len(piece) == _LINE_BYTES and not piece.endswith(b"\n"):
                    is_long = True
                else:
                    yield b"" if is_long else piece
                    is_long = False
    except OSError:
        return


def _find(match: bytes, line: bytes) -> tuple[int, int] | None:
    if not match:
        return None
    if (start := line.find(match)) >= 0:
        return start, start + len(match)
    plain = _ESCAPE.sub(lambda escape: escape[2] or bytes([int(escape[1], 16)]), line)
    if (start := plain.replace(b"+", b" ").find(match.replace(b"+", b" "))) < 0:
        return None
    end = start + len(match)
    for escape in _ESCAPE.finditer(line):
        if escape.start() >= end:
            break
        start += len(escape[0]) - 1 if escape.start() < start else 0
        end += len(escape[0]) - 1
    return start, end


def _column(before: bytes) -> int:
    return len(before.decode(errors="replace").encode("utf-16-le")) // 2 + 1
