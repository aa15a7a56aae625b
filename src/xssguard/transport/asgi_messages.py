"""Inspect what a client sends over an accepted WebSocket."""

import asyncio
import contextlib

from xssguard.inputs.request import Request
from xssguard.transport.asgi_io import App, Message, Receive, Scope, Send, off_loop
from xssguard.transport.enforcer import Enforcer

_CLOSE_CODES = {400: 1008, 403: 1008, 413: 1009, 503: 1011}


class _ClosedError(ConnectionError):
    """ASGI asks for an OSError when an application sends on a closed connection."""


class GuardedSocket:
    def __init__(
        self, enforcer: Enforcer, handshake: Request, receive: Receive, send: Send
    ) -> None:
        self._enforcer = enforcer
        self._handshake = handshake
        self._receive = receive
        self._send = send
        self._next: asyncio.Task[Message] | None = None
        self._closed: Message | None = None

    async def serve(self, app: App, scope: Scope) -> None:
        try:
            with contextlib.suppress(_ClosedError):
                await app(scope, self.receive, self.send)
        finally:
            if self._next is not None:
                self._next.cancel()

    async def receive(self) -> Message:
        # Applications poll with timeouts, and a timeout must not lose the message being inspected.
        self._next = self._next or asyncio.create_task(self._receive_inspected())
        message = await asyncio.shield(self._next)
        self._next = None
        return message

    async def send(self, message: Message) -> None:
        if self._closed is None:
            await self._send(message)
        elif message["type"] != "websocket.close":
            raise _ClosedError("xssguard closed this WebSocket")

    async def _receive_inspected(self) -> Message:
        if self._closed is not None:
            return self._closed
        message = await self._receive()
        content = message.get("text") or message.get("bytes")
        if message["type"] != "websocket.receive" or not content:
            return message
        ruling = await off_loop(
            len(content), self._enforcer.rule_on_message, self._handshake, content
        )
        if ruling.refusal is None:
            return message
        why = {
            "code": _CLOSE_CODES[ruling.refusal.status],
            "reason": f"Incident: {ruling.incident}",
        }
        self._closed = {"type": "websocket.disconnect", **why}
        # Either side may have closed during the inspection.
        with contextlib.suppress(OSError, RuntimeError):
            await self._send({"type": "websocket.close", **why})
        return self._closed
