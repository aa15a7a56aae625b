"""Bytes and lines from a file or a pipe, compressed or not, in bounded memory."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, BinaryIO, NamedTuple, Protocol, Self, TextIO

from xssguard.limits import MIB

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    # Unlike zstandard's reader, it tells a file that is cut short from a whole one.
    from backports import zstd

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

MAX_LINE_CHARS = 16 * MIB
TOO_LONG = f"the line is over {MAX_LINE_CHARS // MIB} MiB, and only its start was inspected"
NOT_UTF8 = "it is not UTF-8; save the file as UTF-8"
_BLOCK = 64 * 1024
_OPENERS: dict[bytes, Callable[[BinaryIO], io.BufferedIOBase]] = {
    rb"\x1f\x8b": lambda file: gzip.GzipFile(fileobj=file),
    rb"BZh[1-9]1AY&SY": bz2.BZ2File,
    rb"\xfd7zXZ\0": lzma.LZMAFile,
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": zstd.ZstdFile,
}
_UTF16 = re.compile(rb"\xff\xfe(?!\0\0)|\xfe\xff")
_LONGEST_SIGNATURE = 10


class Stream(Protocol):
    def read(self, size: int, /) -> bytes: ...

    def read1(self, size: int, /) -> bytes: ...

    def readline(self, size: int, /) -> bytes: ...

    def seek(self, offset: int, /) -> int: ...

    def close(self) -> None: ...


class Source(io.RawIOBase):
    """A stream whose start can be looked at first. A fault ends it, and is kept in `fault`.

    Raising instead would lose the text that buffers above this one have already taken.
    """

    def __init__(self, read: Callable[[int], bytes], below: "Source | None" = None) -> None:
        self._read, self._below = read, below
        self._ahead = b""
        self._ended = False
        self._fault: str | None = None

    @classmethod
    def failed(cls, fault: str) -> Self:
        source = cls(lambda _: b"")
        source._fault = fault
        return source

    @property
    def fault(self) -> str | None:
        return (self._below and self._below.fault) or self._fault

    def signature(self) -> bytes:
        return self.look(lambda head: len(head) >= _LONGEST_SIGNATURE or b"\n" in head)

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
        data = self._ahead or self._next(len(view))
        block, self._ahead = data[: len(view)], data[len(view) :]
        view[: len(block)] = block
        return len(block)

    def _next(self, size: int) -> bytes:
        block = b""
        try:
            block = b"" if self._ended else self._read(size)
        except EOFError:
            self._fault = "the compressed data is cut short, so the end is missing"
        except (OSError, zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile) as error:
            cause = getattr(error, "strerror", None)
            damaged = "the compressed data is damaged, so the rest was not read"
            self._fault = f"reading failed: {cause}" if cause else damaged
        self._ended = not block
        return block


def decompressed(source: Source) -> Source:
    head = source.signature()
    for signature, opener in _OPENERS.items():
        if re.match(signature, head):
            return Source(opener(io.BufferedReader(source)).read1, source)
    return source


def is_compressed(head: bytes) -> bool:
    return any(re.match(signature, head) for signature in _OPENERS)


def plain_name(name: str) -> str:
    """In lower case, and as it was before it was compressed."""
    return re.sub(r"\.(?:gz|bz2|xz|zst)$", "", name.lower())


def as_utf8(source: Source) -> Source:
    """Decompressed, and recoded if it is UTF-16, as PowerShell writes it."""
    if not _UTF16.match((source := decompressed(source)).signature()):
        return source
    blocks = iter(partial(source.read, _BLOCK), b"")
    texts = codecs.iterdecode(blocks, "utf-16", "replace")
    return Source(lambda _: next(texts, "").encode(), source)


class Line(NamedTuple):
    """`text` keeps its ending. A byte that is not UTF-8 has become U+FFFD.

    A line with such bytes is also given `undecoded`, with a surrogate for each.
    """

    number: int
    text: str
    is_cut: bool = False
    undecoded: str = ""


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
        yield Line(number, clean, is_cut, "" if clean == text else text)


def read_whole_lines(read: Callable[[int], bytes], ending: bytes, size: int) -> Iterator[bytes]:
    """Blocks that end where a line does, without waiting for more of a live log.

    Of an endless line, this keeps enough for `read_lines` to cut it as it would the whole.
    """
    held = bytearray()
    while block := read(size):
        if end := block.rfind(ending) + 1:
            yield b"".join((held, block[:end]))
            held = bytearray(block[end:])
        else:
            held += block if len(held) <= 4 * MAX_LINE_CHARS else block.lstrip()[:1]
    if held:
        yield bytes(held)


def _skip_line(file: TextIO, ending: str) -> str:
    """Returns the first character in the rest of the line that is no space, if any."""
    first = ""
    while block := file.readline(_BLOCK):
        first = first or block.lstrip()[:1]
        if block.endswith(ending):
            break
    return first
