"""An ASGI application that passes each request to the upstream, and streams the answer back."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

import aiohttp
from yarl import URL

from xssguard.gateway.forwarding_websockets import forward_websocket
from xssguard.gateway.headers import end_to_end, upstream_headers
from xssguard.gateway.protocol import CLIENT_LEFT
from xssguard.gateway.upstream import Upstream, answer_failure, as_text, record_failure
from xssguard.guard import Guard
from xssguard.inputs.request import Header
from xssguard.transport.asgi_io import Receive, Scope, Send, respond, respond_plainly


class Forwarder:
    def __init__(self, upstream: Upstream, guard: Guard) -> None:
        self._upstream = upstream
        self._guard = guard
        self._session: aiohttp.ClientSession | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        url = self._upstream.url(scope)
        headers = upstream_headers(scope, self._guard.config.trusted_proxies)
        if url is None:
            await respond_plainly(scope, send, 400, "The request's target is not a path.")
        elif scope["type"] == "websocket":
            await forward_websocket(self._upstream, url, headers, scope, receive, send)
        else:
            await self._forward(url, headers, scope, receive, send)

    async def close(self) -> None:
        if self._session is not None:
            await self._session.close()
        await self._upstream.close()

    async def _forward(
        self, url: URL, headers: list[Header], scope: Scope, receive: Receive, send: Send
    ) -> None:
        self._session = self._session or self._upstream.session(_invent_no_length)
        upload = _Upload(receive, self._upstream.settings.response_seconds)
        has_body = any(n in (b"content-length", b"transfer-encoding") for n, _ in scope["headers"])
        try:
            # In monitor mode nobody else would end this wait: the upstream knows nothing of it yet.
            async with asyncio.timeout(self._upstream.settings.client_seconds):
                data = await upload.start(has_body)
        except (TimeoutError, ConnectionAbortedError):
            await respond(scope, send, 408, [("content-length", "0"), ("connection", "close")], b"")
            return
        try:
            async with upload.deadline():
                response = await self._session.request(
                    scope["method"], url, headers=as_text(headers), data=data, allow_redirects=False
                )
        except (aiohttp.ClientError, OSError) as error:
            if not upload.abandoned:
                await answer_failure(scope, send, error)
            return
        async with response:
            if not 200 <= response.status < 600:
                await answer_failure(scope, send, aiohttp.ClientError())
                return
            headers = end_to_end(response.raw_headers)
            await send(
                {"type": "http.response.start", "status": response.status, "headers": headers}
            )
            if response.content.is_eof():
                await _relay(response, send)
            else:
                await _relay_until_client_leaves(response, send, scope["extensions"][CLIENT_LEFT])


class _Upload:
    """The request's body, and a deadline that runs only while it is the upstream's turn."""

    def __init__(self, receive: Receive, seconds: float) -> None:
        self.abandoned = False
        self._receive = receive
        self._seconds = seconds
        self._deadline: asyncio.Timeout | None = None
        self._finished = False

    async def start(self, has_body: bool) -> bytes | AsyncIterator[bytes] | None:
        first = await self._read()
        if not self._finished:
            return self._stream(first)
        return first if first or has_body else None

    @contextlib.asynccontextmanager
    async def deadline(self) -> AsyncIterator[None]:
        async with asyncio.timeout(self._seconds) as self._deadline:
            try:
                yield
            finally:
                self._deadline = None

    async def _stream(self, first: bytes) -> AsyncIterator[bytes]:
        yield first
        while not self._finished:
            self._set_deadline(None)
            chunk = await self._read()
            self._set_deadline(asyncio.get_running_loop().time() + self._seconds)
            yield chunk

    async def _read(self) -> bytes:
        message = await self._receive()
        self.abandoned = message["type"] == "http.disconnect"
        self._finished = not message.get("more_body")
        if self.abandoned:
            # Ending the stream quietly would hand the upstream half a body as if it were whole.
            raise ConnectionAbortedError
        return bytes(message.get("body", b""))

    def _set_deadline(self, when: float | None) -> None:
        if self._deadline is not None and not self._deadline.expired():
            self._deadline.reschedule(when)


async def _invent_no_length(
    request: aiohttp.ClientRequest, handler: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    if not isinstance(request.body, aiohttp.Payload):
        request.headers.popall("content-length", None)
    return await handler(request)


async def _relay(response: aiohttp.ClientResponse, send: Send) -> None:
    more = True
    while more:
        try:
            chunk = await response.content.readany()
        except (aiohttp.ClientError, OSError) as error:
            # An unfinished response closes the connection, so the client sees that it was cut.
            record_failure("cut-short", error)
            return
        more = not response.content.at_eof()
        await send({"type": "http.response.body", "body": chunk, "more_body": more})


async def _relay_until_client_leaves(
    response: aiohttp.ClientResponse, send: Send, client_left: asyncio.Event
) -> None:
    """An event stream may be quiet for hours, so only the client's leaving ends the wait."""
    relay = asyncio.create_task(_relay(response, send))
    leaving = asyncio.create_task(client_left.wait())
    try:
        await asyncio.wait([relay, leaving], return_when=asyncio.FIRST_COMPLETED)
        if relay.done():
            relay.result()
    finally:
        relay.cancel()
        leaving.cancel()
