"""Answer a proxy that asks whether to let a request through: 200, 403, or a 5xx for no verdict."""

from contextlib import closing

from xssguard.alerts.notices import notice
from xssguard.gateway.proxies.judge import answer_over_http, judge
from xssguard.inputs.request import Header, Request
from xssguard.transport.asgi_body import RecordedBody
from xssguard.transport.asgi_io import Receive, Scope, Send, head_from
from xssguard.transport.enforcer import Enforcer
from xssguard.transport.spool import UNREAD
from xssguard.verdict import Gap, GapKind

PATH = "/forward-auth"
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


async def answer(enforcer: Enforcer, scope: Scope, receive: Receive, send: Send) -> None:
    asked = head_from(scope)
    originals = _originals(asked)
    heads = originals or [Request(asked.method, "/", asked.headers, client=asked.client)]
    routes = [enforcer.route(head) for head in heads]
    with closing(RecordedBody(receive, enforcer.settings, routes[0])) as body:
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
        for head, route in zip(heads, routes, strict=True):
            shown = head if body.spool.size else _without_body(head)
            ruling = await judge(enforcer, shown, route, body, gap, "forward-auth")
            if ruling is None:
                return
            if ruling.refusal:
                await answer_over_http(scope, send, ruling.refusal, close=not body.complete)
                return
        await answer_over_http(scope, send, None, close=not body.complete)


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
