"""An ASGI application that passes each request to the upstream, and streams the answer back."""

import asyncio
import contextlib
import re
from collections.abc import AsyncIterator

import aiohttp
from yarl import URL

from xssguard.gateway.forwarding_websockets import forward_websocket
from xssguard.gateway.headers import end_to_end, upstream_headers
from xssguard.gateway.protocol import CLIENT_LEFT, EARLY_HINTS
from xssguard.gateway.responses import content_of, on_early_hints
from xssguard.gateway.upstream import Upstream, answer_failure, as_text, record_failure
from xssguard.guard import Guard
from xssguard.inputs.request import Header
from xssguard.transport.asgi_io import Receive, Scope, Send, respond, respond_plainly

# These log in a connection, not a request: whoever uses it next is served as the same user.
_CONNECTION_LOGIN = re.compile(rb"(?:^|,)\s*+(?:ntlm|nego|kerberos)", re.IGNORECASE)


class Forwarder:
    def __init__(self, upstream: Upstream, guard: Guard) -> None:
        self._upstream = upstream
        self._guard = guard
        self._shared: aiohttp.ClientSession | None = None
        self._private: dict[asyncio.Event, aiohttp.ClientSession] = {}
        self._closers: set[asyncio.Task[None]] = set()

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
        for session in (self._shared, *self._private.values()):
            if session is not None:
                await session.close()

    def _session_for(self, headers: list[Header], left: asyncio.Event) -> aiohttp.ClientSession:
        """`left` stands for the client's connection, which keeps its own upstream after a login."""
        if left not in self._private and any(
            name == b"authorization" and _CONNECTION_LOGIN.search(value) for name, value in headers
        ):
            self._private[left] = self._upstream.session(_send_faithfully, for_one_client=True)
            closer = asyncio.create_task(self._close_after(left))
            self._closers.add(closer)
            closer.add_done_callback(self._closers.discard)
        self._shared = self._shared or self._upstream.session(_send_faithfully)
        return self._private.get(left, self._shared)

    async def _close_after(self, left: asyncio.Event) -> None:
        await left.wait()
        await self._private.pop(left).close()

    async def _forward(
        self, url: URL, headers: list[Header], scope: Scope, receive: Receive, send: Send
    ) -> None:
        client_left = scope["extensions"][CLIENT_LEFT]
        on_early_hints.set(scope["extensions"].get(EARLY_HINTS))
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
                response = await self._session_for(headers, client_left).request(
                    scope["method"], url, headers=as_text(headers), data=data, allow_redirects=False
                )
        except (aiohttp.ClientError, OSError) as error:
            if not upload.abandoned and not client_left.is_set():
                await answer_failure(scope, send, error)
            return
        async with response:
            try:
                if not 200 <= response.status < 600:
                    raise aiohttp.ClientError
                content = content_of(response)
            except aiohttp.ClientError as error:
                await answer_failure(scope, send, error)
                return
            headers = end_to_end(response.raw_headers)
            await send(
                {"type": "http.response.start", "status": response.status, "headers": headers}
            )
            if response.content.is_eof():
                await _relay(content, send)
            else:
                await _relay_until_client_leaves(content, send, client_left)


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


async def _send_faithfully(
    request: aiohttp.ClientRequest, handler: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    if not isinstance(request.body, aiohttp.Payload):
        request.headers.popall("content-length", None)
    is_streamed = isinstance(request.body, aiohttp.AsyncIterablePayload)
    try:
        return await handler(request)
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        if is_streamed and not isinstance(error, aiohttp.ClientConnectorError):
            # After these two aiohttp may try again, with only what is left of the stream.
            raise aiohttp.ClientConnectionError from error
        raise


async def _relay(content: AsyncIterator[bytes], send: Send) -> None:
    while True:
        try:
            chunk = await anext(content, None)
        except (aiohttp.ClientError, OSError) as error:
            # An unfinished response closes the connection, so the client sees that it was cut.
            record_failure("cut-short", error)
            return
        more = chunk is not None
        await send({"type": "http.response.body", "body": chunk or b"", "more_body": more})
        if not more:
            return


async def _relay_until_client_leaves(
    content: AsyncIterator[bytes], send: Send, client_left: asyncio.Event
) -> None:
    """An event stream may be quiet for hours, so only the client's leaving ends the wait."""
    relay = asyncio.create_task(_relay(content, send))
    leaving = asyncio.create_task(client_left.wait())
    try:
        await asyncio.wait([relay, leaving], return_when=asyncio.FIRST_COMPLETED)
        if relay.done():
            relay.result()
    finally:
        relay.cancel()
        leaving.cancel()
