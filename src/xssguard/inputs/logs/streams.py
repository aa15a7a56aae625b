"""Bytes and lines from a file or a pipe, gzipped or not, in bounded memory."""

import gzip
import io
import zlib
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple, TextIO

from xssguard.limits import MIB

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

MAX_LINE_CHARS = 16 * MIB
TOO_LONG = f"the line is over {MAX_LINE_CHARS // MIB} MiB, and only its start was inspected"
_BLOCK = 64 * 1024
_GZIP = b"\x1f\x8b"


class Source(io.RawIOBase):
    """A stream whose start can be looked at first. A fault ends it, and is kept in `fault`.

    Raising instead would lose the text that buffers above this one have already taken.
    """

    def __init__(self, read: Callable[[int], bytes]) -> None:
        self._read = read
        self._ahead = b""
        self._ended = False
        self.fault: str | None = None

    def look(self, is_enough: Callable[[bytes], bool]) -> bytes:
        while len(self._ahead) < _BLOCK and not is_enough(self._ahead):
            if not (block := self._next(_BLOCK - len(self._ahead))):
                break
            self._ahead += block
        return self._ahead

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer)
        block = self._ahead[: len(view)] or self._next(len(view))
        self._ahead = self._ahead[len(block) :]
        view[: len(block)] = block
        return len(block)

    def _next(self, size: int) -> bytes:
        block = b""
        try:
            block = b"" if self._ended else self._read(size)
        except EOFError:
            self.fault = "the gzip data is cut short, so the end is missing"
        except (gzip.BadGzipFile, zlib.error):
            self.fault = "the gzip data is damaged, so the rest was not read"
        except OSError as error:
            self.fault = f"reading failed: {error.strerror}"
        self._ended = not block
        return block


def decompressed(source: Source) -> Source:
    if not source.look(lambda head: len(head) >= len(_GZIP)).startswith(_GZIP):
        return source
    return Source(gzip.GzipFile(fileobj=io.BufferedReader(source)).read1)


class Line(NamedTuple):
    """`text` keeps its ending. A byte that is not UTF-8 has become U+FFFD."""

    number: int
    text: str
    is_cut: bool = False
    is_utf8: bool = True


def read_lines(file: TextIO, ending: str) -> Iterator[Line]:
    """`file` decodes with `surrogateescape`."""
    number = 0
    while text := file.readline(MAX_LINE_CHARS):
        number += 1
        rest, is_cut = text, False
        while not rest.endswith(ending) and (rest := file.readline(_BLOCK)):
            is_cut = is_cut or bool(rest.strip())
        clean = (
            text
            if text.isascii()
            else text.encode(errors="surrogateescape").decode(errors="replace")
        )
        yield Line(number, clean, is_cut, clean == text)
