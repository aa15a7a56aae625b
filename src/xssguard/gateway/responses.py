"""What aiohttp leaves to us in an upstream's response: early hints and transfer codings."""

import zlib
from collections.abc import AsyncIterator, Callable
from contextvars import ContextVar
from typing import Any

import aiohttp
from aiohttp.connector import Connection

from xssguard.gateway.headers import end_to_end
from xssguard.inputs.request import Header
from xssguard.transport.spool import CHUNK_BYTES

_WINDOW_BITS = {"gzip": 31, "x-gzip": 31, "deflate": 15}

on_early_hints: ContextVar[Callable[[list[Header]], None] | None] = ContextVar(
    "on_early_hints", default=None
)


class HintedResponse(aiohttp.ClientResponse):
    """aiohttp skips interim responses and offers no hook, so this listens as it reads them."""

    async def start(self, connection: Connection) -> aiohttp.ClientResponse:
        protocol: Any = connection.protocol
        read = protocol.read

        async def read_and_tell() -> Any:
            message, payload = await read()
            if message.code == 103 and (tell := on_early_hints.get()):
                tell(end_to_end(message.raw_headers))
            return message, payload

        protocol.read = read_and_tell
        try:
            return await super().start(connection)
        finally:
            del protocol.read


def content_of(response: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
    """The body without its transfer codings, which hold for one hop and cannot be passed on."""
    labels = ",".join(response.headers.getall("transfer-encoding", ())).lower().split(",")
    codings = [name for label in labels if (name := label.strip()) not in ("", "identity")]
    if codings[-1:] == ["chunked"]:
        codings.pop()
    chunks: AsyncIterator[bytes] = response.content.iter_any()
    for coding in reversed(codings):
        if coding not in _WINDOW_BITS:
            raise aiohttp.ClientPayloadError("an unknown transfer coding")
        chunks = _inflated(chunks, _WINDOW_BITS[coding])
    return chunks


async def _inflated(chunks: AsyncIterator[bytes], window_bits: int) -> AsyncIterator[bytes]:
    stream = None
    async for data in chunks:
        piece = b""
        while data or (len(piece) == CHUNK_BYTES and stream and not stream.eof):
            if stream is None or stream.eof:
                stream = zlib.decompressobj(window_bits)
            try:
                piece = stream.decompress(data, CHUNK_BYTES)
            except zlib.error as error:
                raise aiohttp.ClientPayloadError("a broken transfer coding") from error
            data = stream.unused_data if stream.eof else stream.unconsumed_tail
            yield piece
    if stream is not None and not stream.eof:
        raise aiohttp.ClientPayloadError("an unfinished transfer coding")
