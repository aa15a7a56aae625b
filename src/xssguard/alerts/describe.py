"""Turn a verdict into an alert. All of the sender's text is redacted here, before any queue."""

import re
import socket
import uuid
from collections.abc import Iterable
from datetime import UTC, datetime

from xssguard.alerts.redaction import (
    NAME_CHARS,
    excerpt,
    redact_field,
    redact_gap_field,
    redact_start,
    redact_target,
)
from xssguard.echo import Echo, EchoState
from xssguard.inputs.request import Request
from xssguard.policy.routes import RoutePolicy
from xssguard.records.alerts import Alert, AlertEcho, AlertExcerpt, AlertFinding, AlertGap, Channel
from xssguard.verdict import Action, Finding, Gap, Verdict, field_label

# A request may have 100,000 findings, and an alert has to fit in a datagram.
MOST_FINDINGS = 10
MOST_GAPS = 5
MOST_BYTES = 60_000

_PORT = re.compile(r":\d*\Z")


def describe(
    verdict: Verdict,
    request: Request | None,
    route: RoutePolicy,
    channel: Channel,
    sender: str | None = None,
    status: int | None = None,
) -> Alert:
    findings, gaps = verdict.findings[:MOST_FINDINGS], verdict.gaps[:MOST_GAPS]
    alert = Alert(
        id=uuid.uuid4().hex,
        time=datetime.now(UTC),
        action=verdict.action,
        status=status,
        sender=sender and _short(sender),
        method=_short(request.method) if request else None,
        host=_host(request) if request else None,
        # The query is left out: only the application knows all that is secret in it.
        path=redact_target(request.raw_path) if request else None,
        observer=socket.gethostname(),
        channel=channel,
        route=route.name,
        mode=route.mode,
        model=verdict.model_id,
        is_attack=verdict.is_attack,
        score=verdict.score,
        findings=tuple(map(describe_finding, findings)),
        gaps=tuple(map(describe_gap, gaps)),
        omitted=len(verdict.findings) - len(findings) + len(verdict.gaps) - len(gaps),
    )
    while alert.findings[1:] and len(alert.to_json()) >= MOST_BYTES:
        fewer = {"findings": alert.findings[:-1], "omitted": alert.omitted + 1}
        alert = alert.model_copy(update=fewer)
    return alert


def describe_holes(
    holes: Iterable[Echo],
    request: Request,
    route: RoutePolicy,
    model: str,
    sender: str | None,
    status: int,
) -> Alert:
    """`status` is the application's own."""
    ranked = sorted(holes, key=lambda echo: echo.state is not EchoState.LIVE)
    is_live = ranked[0].state is EchoState.LIVE
    verdict = Verdict(
        action=Action.ALERT, score=float(is_live), findings=(), gaps=(), model_id=model
    )
    # Whoever asked for a page did not put a stored echo there.
    alert = describe(verdict, request, route, "http", None if ranked[0].stored else sender, status)
    echoes = tuple(map(describe_echo, ranked[:MOST_FINDINGS]))
    omitted = len(ranked) - len(echoes)
    return alert.model_copy(update={"echoes": echoes, "is_attack": is_live, "omitted": omitted})


def describe_echo(echo: Echo) -> AlertEcho:
    return AlertEcho(
        field=field_label(echo.place, _short(echo.name)),
        context=echo.context,
        state=echo.state,
        line=echo.line,
        stored=echo.stored,
        source=echo.source and _whole_characters(redact_target(echo.source)),
    )


def describe_finding(finding: Finding) -> AlertFinding:
    shown = excerpt(finding)
    return AlertFinding(
        kind=finding.kind,
        place=finding.place,
        field=_whole_characters(redact_field(finding)),
        in_name=finding.in_name,
        context=finding.context,
        steps=finding.steps,
        span=finding.span,
        reason=finding.reason,
        score=finding.score,
        conclusive=finding.conclusive,
        excerpt=shown
        and AlertExcerpt(
            before=_whole_characters(shown.before),
            match=_whole_characters(shown.match),
            after=_whole_characters(shown.after),
        ),
    )


def describe_gap(gap: Gap) -> AlertGap:
    field = _whole_characters(redact_gap_field(gap))
    return AlertGap(kind=gap.kind, field=field, reason=gap.reason, setting=gap.setting)


def _host(request: Request) -> str | None:
    host = request.header("host")
    return host and _short(_PORT.sub("", host.rpartition("@")[2]))


def _short(text: str) -> str:
    return _whole_characters(redact_start(text, NAME_CHARS))


def _whole_characters(text: str) -> str:
    # JSON escapes can spell half a surrogate pair, which stores and serialisers refuse.
    return text.encode("utf-8", "replace").decode()
