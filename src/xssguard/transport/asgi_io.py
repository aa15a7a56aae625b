"""ASGI's types, and the small steps that the middleware and the server both take."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Iterable, MutableMapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeAlias, TypeVar
from urllib.parse import quote, unquote

from xssguard.inputs.request import Request
from xssguard.transport.rewriting import PATH_CHARACTERS
from xssguard.transport.spool import MEMORY_BYTES

Scope: TypeAlias = MutableMapping[str, Any]
Message: TypeAlias = MutableMapping[str, Any]
Receive: TypeAlias = Callable[[], Awaitable[Message]]
Send: TypeAlias = Callable[[Message], Awaitable[None]]
App: TypeAlias = Callable[[Scope, Receive, Send], Awaitable[None]]

_Result = TypeVar("_Result")


def head_from(scope: Scope) -> Request:
    path = scope.get("raw_path") or b""
    # The application routes on `path`, which an outer middleware may have rewritten.
    if b"?" in path or unquote(path.decode("utf-8", "replace")) != scope["path"]:
        path = quote(scope["path"], PATH_CHARACTERS, errors="replace").encode()
    query = scope.get("query_string")
    client = scope.get("client")
    return Request(
        scope.get("method", "GET"),
        path + b"?" + query if query else path,
        scope["headers"],
        client=client[0] if client else None,
    )


async def respond(
    scope: Scope, send: Send, status: int, headers: Iterable[tuple[str, str]], body: bytes
) -> None:
    """Answer a request, or turn down a WebSocket handshake."""
    prefix = "http"
    if scope["type"] == "websocket":
        if "websocket.http.response" not in (scope.get("extensions") or {}):
            await send({"type": "websocket.close", "code": 1008})
            return
        prefix = "websocket.http"
    encoded = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers]
    await send({"type": f"{prefix}.response.start", "status": status, "headers": encoded})
    body = b"" if scope.get("method") == "HEAD" else body
    await send({"type": f"{prefix}.response.body", "body": body})


async def respond_plainly(scope: Scope, send: Send, status: int, text: str) -> None:
    body = f"{text}\n".encode()
    headers = [
        ("content-type", "text/plain; charset=utf-8"),
        ("content-length", str(len(body))),
        ("cache-control", "no-store"),
    ]
    await respond(scope, send, status, headers, body)


def off_loop(size: int, work: Callable[..., _Result], *arguments: Any) -> "asyncio.Future[_Result]":
    """Inspect on threads of our own. Large bodies queue apart, so they hold up no small one."""
    pool = _pool(os.getpid(), size > MEMORY_BYTES)
    return asyncio.get_running_loop().run_in_executor(pool, work, *arguments)


@cache
def _pool(pid: int, for_large_bodies: bool) -> ThreadPoolExecutor:
    # Keyed by process, because a pool that came through a fork has no threads.
    return ThreadPoolExecutor(2 if for_large_bodies else 4, "xssguard-inspect")
