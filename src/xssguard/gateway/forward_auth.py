"""Answer a proxy that asks whether to let a request through: 200, 403, or 503 if overloaded."""

from xssguard.alerts.notices import notice
from xssguard.inputs.request import Header, Request
from xssguard.transport.asgi_body import RecordedBody
from xssguard.transport.asgi_io import Receive, Scope, Send, head_from, off_loop, respond
from xssguard.transport.enforcer import Enforcer
from xssguard.transport.spool import UNREAD
from xssguard.verdict import Gap, GapKind

# Each pair is a convention for the original target and method. A client can send whichever its
# proxy does not overwrite, so every pair that is present is judged.
_CONVENTIONS = (
    (b"x-forwarded-uri", b"x-forwarded-method"),
    (b"x-original-uri", b"x-original-method"),
)
_DESCRIBING = {name for pair in _CONVENTIONS for name in pair}
_ABOUT_THE_BODY = (b"content-length", b"content-encoding", b"transfer-encoding")
# Proxies that pass a body have buffered it first, so it comes at once or never.
_WITHHELD_SECONDS = 2
_NO_TARGET = Gap(
    kind=GapKind.UNREADABLE,
    field="path",
    reason="the proxy must send the request's target once, in X-Forwarded-Uri",
)


class ForwardAuth:
    def __init__(self, enforcer: Enforcer) -> None:
        self._enforcer = enforcer

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        asked = head_from(scope)
        originals = _originals(asked)
        heads = originals or [Request(asked.method, "/", asked.headers, client=asked.client)]
        routes = [self._enforcer.route(head) for head in heads]
        body = RecordedBody(receive, self._enforcer.settings, routes[0])
        try:
            withheld = not await body.read_next(_WITHHELD_SECONDS)
            if withheld:
                notice("The proxy announces a body that it does not send. Clear Content-Length.")
            else:
                await body.read_all(asked)
            if body.disconnected:
                return
            gap = None if body.complete or withheld else body.gap or UNREAD
            if not originals or _is_ambiguous(asked):
                gap = _NO_TARGET
            closing = [] if body.complete else [("connection", "close")]
            for head, route in zip(heads, routes, strict=True):
                inspection = off_loop(
                    self._enforcer.rule,
                    head if body.spool.size else _without_body(head),
                    route,
                    body.spool,
                    gap,
                    "forward-auth",
                )
                ruling = await body.unless_client_leaves(inspection)
                if ruling is None:
                    return
                if refusal := ruling.refusal:
                    headers = refusal.headers + closing
                    await respond(scope, send, refusal.status, headers, refusal.body)
                    return
            await respond(scope, send, 200, [("content-length", "0"), *closing], b"")
        finally:
            body.close()


def _is_ambiguous(asked: Request) -> bool:
    described = {header for header in asked.headers if header[0] in _DESCRIBING}
    return len(dict(described)) < len(described)


def _originals(asked: Request) -> list[Request]:
    values = dict(asked.headers)
    headers = list(asked.headers)
    if host := asked.header("x-forwarded-host"):
        headers = [(b"host", host.encode()), *(h for h in headers if h[0] != b"host")]
    lines = {
        (values.get(method, asked.method.encode()), values[target]): None
        for target, method in _CONVENTIONS
        if values.get(target)
    }
    return [
        Request(method, target, _others(headers, method, target), client=asked.client)
        for method, target in lines
    ]


def _others(headers: list[Header], *line: bytes) -> list[Header]:
    """One that describes another request is the client's own, and may reach the site."""
    return [
        (name, value) for name, value in headers if name not in _DESCRIBING or value not in line
    ]


def _without_body(head: Request) -> Request:
    """The values are still inspected, but no longer promise a body."""
    headers = [(b"x-withheld-" + n if n in _ABOUT_THE_BODY else n, v) for n, v in head.headers]
    return Request(head.method, head.target, headers, client=head.client)
