"""Bytes and lines from a file or a pipe, compressed or not, in bounded memory."""

import bz2
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, BinaryIO, NamedTuple, TextIO

from xssguard.limits import MIB

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

MAX_LINE_CHARS = 16 * MIB
TOO_LONG = f"the line is over {MAX_LINE_CHARS // MIB} MiB, and only its start was inspected"
_BLOCK = 64 * 1024
_OPENERS: dict[bytes, Callable[[BinaryIO], io.BufferedIOBase]] = {
    rb"\x1f\x8b": lambda file: gzip.GzipFile(fileobj=file),
    rb"BZh[1-9]1AY&SY": bz2.BZ2File,
    rb"\xfd7zXZ\0": lzma.LZMAFile,
}
_LONGEST_SIGNATURE = 10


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
            self.fault = "the compressed data is cut short, so the end is missing"
        except (OSError, zlib.error, lzma.LZMAError) as error:
            cause = getattr(error, "strerror", None)
            damaged = "the compressed data is damaged, so the rest was not read"
            self.fault = f"reading failed: {cause}" if cause else damaged
        self._ended = not block
        return block


def decompressed(source: Source) -> Source:
    head = source.look(lambda head: len(head) >= _LONGEST_SIGNATURE or b"\n" in head)
    for signature, opener in _OPENERS.items():
        if re.match(signature, head):
            return Source(opener(io.BufferedReader(source)).read1)
    return source


class Line(NamedTuple):
    """`text` keeps its ending. A byte that is not UTF-8 has become U+FFFD."""

    number: int
    text: str
    is_cut: bool = False
    is_utf8: bool = True


def read_lines(file: TextIO, ending: str, lines_before: int = 0) -> Iterator[Line]:
    """`file` decodes with `surrogateescape`."""
    number = lines_before
    while text := file.readline(MAX_LINE_CHARS):
        number += 1
        is_cut = not text.endswith(ending) and bool(_skip_line(file, ending))
        clean = (
            text
            if text.isascii()
            else text.encode(errors="surrogateescape").decode(errors="replace")
        )
        yield Line(number, clean, is_cut, clean == text)


def read_whole_lines(file: TextIO, ending: str, least: int) -> str:
    """Of an endless line, this keeps enough for `read_lines` to cut it as it would in the file."""
    text = file.read(least)
    if text and not text.endswith(ending):
        text += (rest := file.readline(MAX_LINE_CHARS))
        if len(rest) == MAX_LINE_CHARS and not rest.endswith(ending):
            text += _skip_line(file, ending) + ending
    return text


def _skip_line(file: TextIO, ending: str) -> str:
    """Returns the first character in the rest of the line that is no space, if any."""
    first = ""
    while block := file.readline(_BLOCK):
        first = first or block.lstrip()[:1]
        if block.endswith(ending):
            break
    return first
