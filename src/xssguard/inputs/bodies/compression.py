"""Undoes Content-Encoding in small steps, so that a bomb costs no more than the limit."""

import zlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

import brotli
import cramjam
import zstandard

from xssguard.inputs.bodies.content import release_pages
from xssguard.inputs.collector import Collector
from xssguard.inputs.request import CHUNK_SIZE, Body
from xssguard.limits import PastLimitError
from xssguard.verdict import GapKind

# Small, because zlib copies the unused input at the end of every member.
_INPUT_STEP = 4096
_OUTPUT_STEP = 64 * 1024
_WINDOW = 1024 * 1024
_WINDOW_OVERLAP = 4096
_SNAPPY_STREAM = b"\xff\x06\x00\x00sNaPpY"
_SNAPPY_MOST_GROWTH = 22
GZIP_MAGIC = b"\x1f\x8b"


class _FramingError(Exception):
    pass


DAMAGE = (zlib.error, brotli.error, zstandard.ZstdError, cramjam.DecompressionError, _FramingError)


class Unpacked(NamedTuple):
    """`data` is what came out before the end, the fault or the limit."""

    data: bytes
    damaged: bool = False
    too_large: bool = False


def unpack(body: Body, coding: bytes, most: int, out: Collector) -> Unpacked:
    output = bytearray()
    try:
        for chunk in CODINGS[coding](body, out):
            out.count_unpacked(len(chunk))
            output += chunk
            if len(output) > most:
                return Unpacked(bytes(output[:_OUTPUT_STEP]), too_large=True)
    except DAMAGE:
        return Unpacked(bytes(output), damaged=True)
    return Unpacked(bytes(output))


def unpack_in_windows(body: Body, coding: bytes, out: Collector) -> Iterator[bytes]:
    """Overlapping stretches of content that is too large to hold. Raises one of `DAMAGE`."""
    window = bytearray()
    for chunk in CODINGS[coding](body, out):
        out.count_unpacked(len(chunk))
        window += chunk
        if len(window) >= _WINDOW:
            yield bytes(window)
            del window[:-_WINDOW_OVERLAP]
            release_pages(body)
    yield bytes(window)


def _inflate(body: Body, out: Collector) -> Iterator[bytes]:
    """Clients say gzip or deflate for any of the three framings, and servers oblige."""
    start = body[:2]
    is_zlib = len(start) == 2 and start[0] & 0x0F == 8 and int.from_bytes(start) % 31 == 0
    framing = 31 if start == GZIP_MAGIC else 15 if is_zlib else -15
    position = 0
    while position < len(body):
        out.count_extra()
        member = zlib.decompressobj(framing)
        while position < len(body) and not member.eof:
            step = body[position : position + _INPUT_STEP]
            yield member.decompress(step)  # Deflate expands at most 1,032 times.
            position += len(step) - len(member.unused_data)
        while body[position : position + _INPUT_STEP].startswith(b"\x00"):
            step = body[position : position + _INPUT_STEP]
            position += len(step) - len(step.lstrip(b"\x00"))


def _unbrotli(body: Body, out: Collector) -> Iterator[bytes]:
    stream = brotli.Decompressor()
    for position in range(0, len(body), _INPUT_STEP):
        step = body[position : position + _INPUT_STEP]
        while (chunk := stream.process(step, output_buffer_limit=_OUTPUT_STEP)) or (
            not stream.can_accept_more_data()
        ):
            yield chunk
            step = b""


def _unzstd(body: Body, out: Collector) -> Iterator[bytes]:
    decompressor = zstandard.ZstdDecompressor()
    with decompressor.stream_reader(_Source(body), read_across_frames=True) as stream:
        while chunk := stream.read(_OUTPUT_STEP):
            yield chunk


def _unsnap(body: Body, out: Collector) -> Iterator[bytes]:
    """One block, as Prometheus sends it, or a stream of them. A block unpacks only whole."""
    if len(body) > out.text_left:
        raise PastLimitError(GapKind.TOO_LARGE)
    if body[: len(_SNAPPY_STREAM)] != _SNAPPY_STREAM:
        size = cramjam.snappy.decompress_raw_len(body[:8])
        if size > _SNAPPY_MOST_GROWTH * len(body):
            raise _FramingError
        if size > out.text_left:
            raise PastLimitError(GapKind.TOO_LARGE)
        yield bytes(cramjam.snappy.decompress_raw(body[:]))
        return
    position = 0
    while position < len(body):
        out.count_extra()
        stop = position + 4 + int.from_bytes(body[position + 1 : position + 4], "little")
        yield bytes(cramjam.snappy.decompress(_SNAPPY_STREAM + body[position:stop]))
        position = stop


class _Source:
    """Reads a mapped body without copying all of it, or moving its own position."""

    def __init__(self, body: Body) -> None:
        self._body = body
        self._position = 0

    def read(self, size: int = -1, /) -> bytes:
        size = len(self._body) if size < 0 else size
        self._position += size
        return self._body[self._position - size : self._position]


def _join_aws_chunks(body: Body, out: Collector) -> Iterator[bytes]:
    """S3 clients frame an upload as HTTP's chunks, to add signatures or a checksum."""
    position = 0
    while line := CHUNK_SIZE.match(body, position):
        out.count_extra()
        if not (size := int(line[1], 16)):
            return
        stop = min(line.end() + size, len(body))
        for start in range(line.end(), stop, _OUTPUT_STEP):
            yield body[start : min(start + _OUTPUT_STEP, stop)]
        if body[stop : stop + 2] != b"\r\n":
            break
        position = stop + 2
    raise _FramingError


CODINGS: dict[bytes, Callable[[Body, Collector], Iterator[bytes]]] = {
    b"gzip": _inflate,
    b"x-gzip": _inflate,
    b"deflate": _inflate,
    b"br": _unbrotli,
    b"zstd": _unzstd,
    b"snappy": _unsnap,
    b"x-snappy-framed": _unsnap,
    b"aws-chunked": _join_aws_chunks,
}
