"""Rule on a request that a proxy holds, before the proxy would give up waiting."""

import asyncio
from dataclasses import replace

from xssguard.inputs.request import Request
from xssguard.policy.routes import RoutePolicy
from xssguard.records.alerts import Channel
from xssguard.transport.asgi_body import RecordedBody
from xssguard.transport.asgi_io import Scope, Send, off_loop, respond
from xssguard.transport.enforcer import Enforcer, Ruling
from xssguard.transport.refusals import Refusal
from xssguard.transport.spool import body_gap
from xssguard.verdict import Action, Gap, GapKind

CUT_SHORT = body_gap(GapKind.TOO_LARGE, "the proxy sent only the start of the body")
_LATE = Gap(
    kind=GapKind.FAILURE,
    field="request",
    reason="the verdict took longer than a proxy waits",
    setting="server.decision_seconds",
)


async def judge(
    enforcer: Enforcer,
    head: Request,
    route: RoutePolicy,
    body: RecordedBody,
    gap: Gap | None,
    channel: Channel,
) -> Ruling | None:
    """None if the proxy has left."""
    ruling = None if gap else enforcer.rule_at_once(head, route, body.spool, channel)
    return ruling or await judge_in_turn(enforcer, head, route, body, gap, channel)


async def judge_in_turn(
    enforcer: Enforcer,
    head: Request,
    route: RoutePolicy,
    body: RecordedBody,
    gap: Gap | None,
    channel: Channel,
) -> Ruling | None:
    try:
        async with asyncio.timeout(enforcer.settings.decision_seconds):
            inspection = off_loop(enforcer.rule, head, route, body.spool, gap, channel)
            return await body.unless_client_leaves(inspection)
    except TimeoutError:
        # A proxy that fails open would pass whatever is slow enough to inspect.
        return enforcer.rule(head, replace(route, on_gap=Action.BLOCK), b"", _LATE, channel)


async def answer_over_http(
    scope: Scope, send: Send, refusal: Refusal | None, *, close: bool = False
) -> None:
    answer = refusal or Refusal(200, [("content-length", "0")], b"")
    closing = [("connection", "close")] if close else []
    await respond(scope, send, answer.status, answer.headers + closing, answer.body)
