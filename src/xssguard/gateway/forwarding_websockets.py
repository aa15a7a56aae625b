"""Join a client's WebSocket to one with the upstream."""

import asyncio
import contextlib

import aiohttp
from aiohttp import WSMsgType
from yarl import URL

from xssguard.gateway.headers import end_to_end
from xssguard.gateway.responses import content_of
from xssguard.gateway.upstream import Upstream, answer_failure, as_text
from xssguard.inputs.request import Header
from xssguard.transport.asgi_io import Receive, Scope, Send

_REFUSAL_BYTES = 1024 * 1024
_GOING_AWAY, _SERVER_ERROR = 1001, 1011


class _NotUpgradedError(Exception):
    pass


class _Handshake:
    """Keeps the upstream's answer. Left alone, aiohttp would follow a redirect to any host."""

    def __init__(self) -> None:
        self.status = 0
        self.headers: list[Header] = []
        self.body = b""

    async def __call__(
        self, request: aiohttp.ClientRequest, handler: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        response = await handler(request)
        self.status, self.headers = response.status, _portable(end_to_end(response.raw_headers))
        if response.status == 101:
            return response
        async with response:
            async for chunk in content_of(response):
                self.body += chunk
                if len(self.body) > _REFUSAL_BYTES:
                    break
        raise _NotUpgradedError


async def forward_websocket(
    upstream: Upstream, url: URL, headers: list[Header], scope: Scope, receive: Receive, send: Send
) -> None:
    await receive()
    handshake = _Handshake()
    async with upstream.session(handshake, for_one_client=True) as session:
        try:
            async with asyncio.timeout(upstream.settings.response_seconds):
                socket = await session.ws_connect(
                    url,
                    headers=as_text(_portable(headers)),
                    protocols=scope.get("subprotocols", ()),
                    max_msg_size=0,
                )
        except _NotUpgradedError:
            start = {"status": handshake.status, "headers": handshake.headers}
            await send({"type": "websocket.http.response.start", **start})
            await send({"type": "websocket.http.response.body", "body": handshake.body})
            return
        except (aiohttp.ClientError, OSError) as error:
            await answer_failure(scope, send, error)
            return
        async with socket:
            accepted = {"subprotocol": socket.protocol, "headers": handshake.headers}
            await send({"type": "websocket.accept", **accepted})
            outward = asyncio.create_task(_to_client(socket, send))
            try:
                await _to_upstream(receive, socket)
            finally:
                outward.cancel()


def _portable(headers: list[Header]) -> list[Header]:
    """Each side of the gateway has its own key, compression and framing."""
    return [h for h in headers if not h[0].startswith((b"sec-websocket-", b"content-length"))]


async def _to_upstream(receive: Receive, socket: aiohttp.ClientWebSocketResponse) -> None:
    while (message := await receive())["type"] == "websocket.receive":
        # If the upstream has gone, the other direction closes the client and so ends this loop.
        with contextlib.suppress(ConnectionError):
            if message.get("text") is not None:
                await socket.send_str(message["text"])
            else:
                await socket.send_bytes(message["bytes"])
    reason = message.get("reason") or ""
    await socket.close(code=_sendable(message.get("code"), _GOING_AWAY), message=reason.encode())


async def _to_client(socket: aiohttp.ClientWebSocketResponse, send: Send) -> None:
    # uvicorn raises either of these once the client has gone.
    with contextlib.suppress(OSError, RuntimeError):
        while (message := await socket.receive()).type in (WSMsgType.TEXT, WSMsgType.BINARY):
            key = "text" if message.type is WSMsgType.TEXT else "bytes"
            await send({"type": "websocket.send", key: message.data})
        if message.type is WSMsgType.CLOSE:
            why = {"code": _sendable(message.data, _SERVER_ERROR), "reason": message.extra or ""}
            await send({"type": "websocket.close", **why})
        elif message.type is not WSMsgType.CLOSING:
            await send({"type": "websocket.close", "code": _SERVER_ERROR})


def _sendable(code: int | None, if_broken: int) -> int:
    """1005 and 1006 describe a close to a program, and may not be sent to a peer."""
    if not code or code == 1005:
        return 1000
    return if_broken if code == 1006 else code
