"""Middleware for FastAPI, Starlette, Django and any other ASGI application on asyncio."""

import asyncio
from contextlib import closing
from urllib.parse import unquote

from xssguard.guard import Guard
from xssguard.inputs.request import Body, Request
from xssguard.policy.routes import Mode, RoutePolicy
from xssguard.transport.asgi_body import RecordedBody
from xssguard.transport.asgi_io import (
    App,
    Message,
    Receive,
    Scope,
    Send,
    head_from,
    off_loop,
    respond,
)
from xssguard.transport.asgi_messages import GuardedSocket
from xssguard.transport.browser_endpoint import REPORTS_ROUTE
from xssguard.transport.enforcer import Enforcer, Ruling
from xssguard.transport.observing import Recording
from xssguard.transport.refusals import Refusal
from xssguard.transport.rewriting import framed_headers
from xssguard.transport.spool import CHUNK_BYTES, STALLED, TOO_SLOW, UNREAD

# Monitor mode waits this long for a body, so that it sees those the application never reads.
_READ_AHEAD_SECONDS = 0.05


class GuardMiddleware:
    def __init__(self, app: App, guard: Guard | None = None) -> None:
        self.app = app
        self.enforcer = Enforcer(guard)
        self.guard = self.enforcer.guard

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] not in ("http", "websocket"):
            await self.app(scope, receive, send)
            return
        if not isinstance(scope["headers"], list | tuple):
            # ASGI allows an iterator, which we would use up.
            scope["headers"] = list(scope["headers"])
        head = head_from(scope)
        route = self.enforcer.route(head)
        if scope["type"] == "websocket":
            await self._guard_socket(scope, receive, send, head, route)
            return
        if self.enforcer.browser.owns(head):
            await self._answer_browser(scope, receive, send, head)
            return
        body = RecordedBody(receive, self.enforcer.settings, route)
        try:
            serve = self._monitor if route.mode is Mode.MONITOR else self._enforce
            await serve(scope, body, send, head, route)
        finally:
            body.close()

    async def _answer_browser(
        self, scope: Scope, receive: Receive, send: Send, head: Request
    ) -> None:
        endpoint = self.enforcer.browser
        if not (answer := endpoint.answer_head(head)):
            with closing(RecordedBody(receive, endpoint.body_settings, REPORTS_ROUTE)) as body:
                await body.read_all(head)
                if body.disconnected:
                    return
                answer = await off_loop(endpoint.answer_reports, head, body.spool, body.gap)
        await respond(scope, send, *answer)

    async def _enforce(
        self, scope: Scope, body: RecordedBody, send: Send, head: Request, route: RoutePolicy
    ) -> None:
        await body.read_all(head)
        if body.disconnected:
            return
        ruling = self.enforcer.rule_at_once(head, route, body.spool) if body.complete else None
        ruling = ruling or await body.unless_client_leaves(self._rule(head, route, body))
        if ruling is None:
            return
        if ruling.refusal:
            await _refuse(scope, send, ruling.refusal, close=body.gap in (STALLED, TOO_SLOW))
        elif request := ruling.rewritten:
            await self.app(_rewrite(scope, request), _replacing(body, request.body), send)
        elif recording := self.enforcer.observer.record(head, route, ruling.verdict, body.spool):
            try:
                await self.app(scope, body.receive, _copying(send, recording))
            finally:
                recording.finish()
        else:
            await self.app(scope, body.receive, send)

    async def _monitor(
        self, scope: Scope, body: RecordedBody, send: Send, head: Request, route: RoutePolicy
    ) -> None:
        ruling: asyncio.Future[Ruling] | None = None
        recording = Recording(self.enforcer.observer, head, route)

        async def report_once() -> None:
            nonlocal ruling
            is_first, ruling = ruling is None, ruling or self._rule(head, route, body)
            verdict = (await asyncio.shield(ruling)).verdict
            if is_first:
                recording.judged(verdict, body.spool)

        # Reading would send "100 Continue", which is the application's decision.
        if head.header("expect") is None:
            await body.read_ahead(_READ_AHEAD_SECONDS)
        if body.settled:
            await report_once()
        try:
            await self.app(scope, body.streaming(report_once), _copying(send, recording))
        finally:
            await report_once()
            recording.finish()

    async def _guard_socket(
        self, scope: Scope, receive: Receive, send: Send, head: Request, route: RoutePolicy
    ) -> None:
        ruling = await off_loop(self.enforcer.rule, head, route, b"")
        if ruling.refusal:
            await receive()
            await _refuse(scope, send, ruling.refusal)
            return
        if ruling.rewritten:
            scope = _rewrite(scope, ruling.rewritten)
        await GuardedSocket(self.enforcer, head, receive, send).serve(self.app, scope)

    def _rule(
        self, head: Request, route: RoutePolicy, body: RecordedBody
    ) -> "asyncio.Future[Ruling]":
        gap = None if body.complete else body.gap or UNREAD
        return off_loop(self.enforcer.rule, head, route, body.spool, gap)


async def _refuse(scope: Scope, send: Send, refusal: Refusal, *, close: bool = False) -> None:
    headers = list(refusal.headers)
    if close and scope.get("http_version", "1.1").startswith("1."):
        headers.append(("connection", "close"))
    await respond(scope, send, refusal.status, headers, refusal.body)


def _copying(send: Send, recording: Recording) -> Send:
    async def copy(message: Message) -> None:
        if recording.is_over:
            return await send(message)
        if message["type"] == "http.response.start":
            # ASGI allows an iterator, which we would use up.
            message = {**message, "headers": [*message.get("headers", ())]}
            recording.start(message["status"], message["headers"])
        elif message["type"] == "http.response.body":
            recording.add(message.get("body", b""))
        elif message["type"] in ("http.response.pathsend", "http.response.zerocopysend"):
            recording.give_up("file")
        return await send(message)

    return copy


def _rewrite(scope: Scope, request: Request) -> Scope:
    path, _, query = request.target.partition(b"?")
    rewritten = {
        **scope,
        "path": unquote(path.decode("utf-8", "replace")),
        "raw_path": path,
        "query_string": query,
        "headers": framed_headers(request),
    }
    if "subprotocols" in scope:
        # The server parsed these from a header, which may be the field that was cleaned.
        offered = request.header("sec-websocket-protocol") or ""
        rewritten["subprotocols"] = [name for name in scope["subprotocols"] if name in offered]
    return rewritten


def _replacing(original: RecordedBody, body: Body) -> Receive:
    original.skip_recorded()
    starts = iter(range(0, max(len(body), 1), CHUNK_BYTES))

    async def receive() -> Message:
        start = next(starts, None)
        if start is None:
            return await original.receive()
        end = start + CHUNK_BYTES
        return {"type": "http.request", "body": body[start:end], "more_body": end < len(body)}

    return receive
