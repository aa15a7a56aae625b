"""Answer Envoy's `ext_authz` filter over HTTP: 200 allows, a 5xx is a failure, the rest refuse."""

from contextlib import closing

from xssguard.gateway.proxies.judge import CUT_SHORT, answer_over_http, judge
from xssguard.inputs.request import Request
from xssguard.transport.asgi_body import RecordedBody
from xssguard.transport.asgi_io import Receive, Scope, Send, head_from
from xssguard.transport.enforcer import Enforcer

PREFIX = "/ext-authz"
_PARTIAL = b"x-envoy-auth-partial-body"
# Envoy replaces Content-Length with the length that it sends, and does not call a body partial
# if a piece of it ends just at the limit. So the recipe gives both figures in headers of its own.
_LENGTH, _LIMIT = b"x-xssguard-length", b"x-xssguard-limit"


async def answer(enforcer: Enforcer, scope: Scope, receive: Receive, send: Send) -> None:
    asked = head_from(scope)
    head = Request(
        asked.method,
        asked.target.removeprefix(PREFIX.encode()) or b"/",
        asked.headers,
        client=asked.client,
    )
    route = enforcer.route(head)
    with closing(RecordedBody(receive, enforcer.settings, route)) as body:
        await body.read_all(head)
        if body.disconnected:
            return
        gap = body.gap or (CUT_SHORT if _is_cut_short(head, body.spool.size) else None)
        if ruling := await judge(enforcer, head, route, body, gap, "proxy"):
            # The connection stays open: closing it on an unread body could lose the refusal.
            await answer_over_http(scope, send, ruling.refusal)


def _is_cut_short(head: Request, size: int) -> bool:
    """Any one sign is enough, so a client that adds a header can only be refused for it."""
    for name, value in head.headers:
        number = int(value) if name in (_LENGTH, _LIMIT) and _is_number(value) else None
        if (
            (name == _PARTIAL and value != b"false")
            or (name == _LENGTH and number is not None and size < number)
            or (name == _LIMIT and number is not None and size >= number)
            # Envoy holds back no body of what looks like a WebSocket handshake.
            or (name == b"upgrade" and head.method != "GET" and not size)
        ):
            return True
    return False


def _is_number(value: bytes) -> bool:
    return value.isdigit() and len(value) < 100
