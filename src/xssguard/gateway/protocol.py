"""uvicorn's HTTP/1.1, with what a server at the edge also needs.

It is the h11 one. The faster httptools one drops a target's fragment, loses the body of a request
that offers `Upgrade: h2c` (as Java's client does), and sets no limit on the head.
"""

import asyncio
import contextlib
import re
from typing import Any

import h11
from uvicorn.protocols.http.h11_impl import H11Protocol
from websockets import http11

from xssguard.inputs.request import Header

HEAD_BYTES = 128 * 1024
# ASGI cannot tell `/a?` from `/a`.
EMPTY_QUERY = "xssguard.empty_query"
# An asyncio.Event. ASGI tells of a disconnection only after all of the body has been read.
CLIENT_LEFT = "xssguard.client_left"
# A function that sends the headers it is given as 103 Early Hints.
EARLY_HINTS = "xssguard.early_hints"
_NOT_ASCII = re.compile(rb"[\x80-\xff]+")

# A handshake is parsed again by websockets, whose own limit is less than a large cookie.
http11.MAX_LINE_LENGTH = HEAD_BYTES


class _Connection(h11.Connection):
    request: h11.Request | None = None

    def next_event(self) -> Any:
        if self.their_state is h11.IDLE:
            self._escape_request_line()
        event = super().next_event()
        if isinstance(event, h11.Request):
            self.request = event
        return event

    def _escape_request_line(self) -> None:
        """Clients such as curl send UTF-8 in a target as it is, which h11 would refuse."""
        data = self._receive_buffer._data
        end = data.find(b"\n")
        if end > 0 and not (line := data[:end]).isascii():
            data[:end] = _NOT_ASCII.sub(lambda run: b"%" + run[0].hex("%").upper().encode(), line)


class EdgeProtocol(H11Protocol):
    """Drops a client that keeps us waiting, for a request's head or for it to read a response.

    uvicorn's own timer starts only after a first response, and any byte cancels it.
    """

    def __init__(self, *arguments: Any, **named: Any) -> None:
        super().__init__(*arguments, **named)
        self.conn = self._connection = _Connection(h11.SERVER, HEAD_BYTES)
        self._application, self.app = self.app, self._serve
        self._timers: dict[str, asyncio.TimerHandle] = {}
        self._client_left = asyncio.Event()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_waiting("head")

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_waiting("head", "reader")
        super().connection_lost(exc)
        self._client_left.set()

    def on_response_complete(self) -> None:
        self._start_waiting("head")
        super().on_response_complete()

    def pause_writing(self) -> None:
        self._start_waiting("reader")
        super().pause_writing()

    def resume_writing(self) -> None:
        self._stop_waiting("reader")
        super().resume_writing()

    def handle_websocket_upgrade(self, event: h11.Request) -> None:
        self._stop_waiting("head", "reader")
        super().handle_websocket_upgrade(event)

    def _should_upgrade(self) -> bool:
        """Anything but a real handshake is an ordinary request, whatever its Upgrade says."""
        return (
            self.ws_protocol_class is not None
            and self.scope["method"] == "GET"
            and self._get_upgrade() == b"websocket"
            and any(name == b"sec-websocket-key" for name, _ in self.headers)
        )

    async def _serve(self, scope: Any, receive: Any, send: Any) -> None:
        self._stop_waiting("head")
        extensions = scope.setdefault("extensions", {})
        extensions[CLIENT_LEFT] = self._client_left
        if scope["http_version"] == "1.1":
            extensions[EARLY_HINTS] = self._send_hints
        request = self._connection.request
        if request and request.target.endswith(b"?") and not scope["query_string"]:
            extensions[EMPTY_QUERY] = True
        await self._application(scope, receive, send)

    def _send_hints(self, headers: list[Header]) -> None:
        # Only a hint, so one that is malformed, or that the client is not reading, is dropped.
        if not self.flow.write_paused and not self.transport.is_closing():
            with contextlib.suppress(h11.LocalProtocolError):
                hints = h11.InformationalResponse(
                    status_code=103, headers=headers, reason="Early Hints"
                )
                self.transport.write(self.conn.send(hints))

    def _start_waiting(self, what: str) -> None:
        self._stop_waiting(what)
        # `close` first sends what is buffered, which a client that does not read never allows.
        drop = self.transport.abort if what == "reader" else self.transport.close
        self._timers[what] = self.loop.call_later(self.timeout_keep_alive, drop)

    def _stop_waiting(self, *whats: str) -> None:
        for what in whats:
            if timer := self._timers.pop(what, None):
                timer.cancel()
