"""Inspect what a client sends over an accepted WebSocket."""

import asyncio
import contextlib

from xssguard.inputs.request import Request
from xssguard.policy.routes import Mode
from xssguard.transport.asgi_io import (
    App,
    Message,
    Receive,
    Scope,
    Send,
    off_loop,
    unless_client_leaves,
)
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
        self._ahead: asyncio.Future[Message] | None = None
        self._closed: Message | None = None

    async def serve(self, app: App, scope: Scope) -> None:
        try:
            with contextlib.suppress(_ClosedError):
                await app(scope, self.receive, self.send)
        finally:
            for pending in (self._next, self._ahead):
                if pending is not None:
                    pending.cancel()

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
        ahead, self._ahead = self._ahead, None
        message = await (ahead or self._receive())
        content = message.get("text") or message.get("bytes")
        if message["type"] != "websocket.receive" or not content:
            return message
        inspection = off_loop(self._enforcer.rule_on_message, self._handshake, content)
        ruling = await unless_client_leaves(inspection, self._read_ahead, self._is_dropped)
        if ruling is None:
            return await self._receive_inspected()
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

    def _read_ahead(self) -> "asyncio.Future[Message]":
        self._ahead = asyncio.ensure_future(self._receive())
        return self._ahead

    def _is_dropped(self, message: Message) -> bool:
        """A client that closes properly still expects its last message to be delivered."""
        # uvicorn reports a lost connection as 1005 with no reason.
        code = message.get("code")
        is_lost = code == 1006 or (code == 1005 and "reason" not in message)
        return is_lost and self._enforcer.route(self._handshake).mode is not Mode.MONITOR
