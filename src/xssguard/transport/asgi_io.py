"""ASGI's types, and the small steps that the middleware and the server both take."""

import asyncio
import os
import threading
from collections.abc import Awaitable, Callable, Iterable, MutableMapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Any, TypeAlias, TypeVar
from urllib.parse import quote, unquote

from xssguard.inputs.request import Request
from xssguard.transport.rewriting import PATH_CHARACTERS
from xssguard.transport.scheduler import MOST_JOBS

Scope: TypeAlias = MutableMapping[str, Any]
Message: TypeAlias = MutableMapping[str, Any]
Receive: TypeAlias = Callable[[], Awaitable[Message]]
Send: TypeAlias = Callable[[Message], Awaitable[None]]
App: TypeAlias = Callable[[Scope, Receive, Send], Awaitable[None]]

_CHEAP_THREADS = 8
# A quick inspection is left to finish: a client may send a beacon and go.
_PATIENT_SECONDS = 0.05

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
        mount=(scope.get("root_path") or "").encode("utf-8", "replace"),
        roles=scope.get("xssguard.roles") or (),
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


def off_loop(work: Callable[..., _Result], *arguments: Any) -> "asyncio.Future[_Result]":
    """Inspect on a thread of our own. Cancelling the future tells `work`, through `has_left`."""
    unwanted = threading.Event()
    call = partial(work, *arguments, has_left=unwanted.is_set)
    future = asyncio.get_running_loop().run_in_executor(_pool(os.getpid()), call)
    future.add_done_callback(lambda _: unwanted.set())
    return future


async def unless_client_leaves(
    work: "asyncio.Future[_Result]",
    next_message: Callable[[], "asyncio.Future[Message]"],
    is_leaving: Callable[[Message], bool],
) -> _Result | None:
    """None if `work` was cancelled because the next message says that nobody waits for it."""
    try:
        await asyncio.wait([work], timeout=_PATIENT_SECONDS)
        if not work.done():
            incoming = next_message()
            either: list[asyncio.Future[Any]] = [work, incoming]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if not work.done() and not incoming.exception() and is_leaving(incoming.result()):
                return None
        return await work
    finally:
        work.cancel()


@cache
def _pool(pid: int) -> ThreadPoolExecutor:
    # Keyed by process, because a pool that came through a fork has no threads. An inspection
    # keeps its thread while it waits for a turn, so there are always some more for cheap ones.
    return ThreadPoolExecutor(MOST_JOBS + _CHEAP_THREADS, "xssguard-inspect")
