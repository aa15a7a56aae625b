"""Undoes Content-Encoding in small steps, so that a bomb costs no more than the limit."""

import zlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

import brotli
import zstandard

from xssguard.inputs.collector import Collector
from xssguard.inputs.request import Body

# Small, because zlib copies the unused input at the end of every member.
_INPUT_STEP = 4096
_OUTPUT_STEP = 64 * 1024
_GZIP_MAGIC = b"\x1f\x8b"


class Unpacked(NamedTuple):
    """`data` is what came out before the end, the fault or the limit."""

    data: bytes
    damaged: bool = False
    too_large: bool = False


def unpack(body: Body, coding: bytes, most: int, out: Collector) -> Unpacked:
    output = bytearray()
    try:
        for chunk in CODINGS[coding](body, out):
            output += chunk
            if len(output) > most:
                return Unpacked(bytes(output[:_OUTPUT_STEP]), too_large=True)
    except (zlib.error, brotli.error, zstandard.ZstdError):
        return Unpacked(bytes(output), damaged=True)
    return Unpacked(bytes(output))


def _inflate(body: Body, out: Collector) -> Iterator[bytes]:
    """Clients say gzip or deflate for any of the three framings, and servers oblige."""
    start = body[:2]
    is_zlib = len(start) == 2 and start[0] & 0x0F == 8 and int.from_bytes(start) % 31 == 0
    framing = 31 if start == _GZIP_MAGIC else 15 if is_zlib else -15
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
    with zstandard.ZstdDecompressor().stream_reader(body[:], read_across_frames=True) as stream:
        while chunk := stream.read(_OUTPUT_STEP):
            yield chunk


CODINGS: dict[bytes, Callable[[Body, Collector], Iterator[bytes]]] = {
    b"gzip": _inflate,
    b"x-gzip": _inflate,
    b"deflate": _inflate,
    b"br": _unbrotli,
    b"zstd": _unzstd,
}
