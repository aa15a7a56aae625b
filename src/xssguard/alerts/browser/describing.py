"""Turn a browser's report into an alert. Anybody can forge one, so it is cut and redacted."""

import re
import uuid
from datetime import UTC, datetime
from urllib.parse import urlsplit

from xssguard.alerts.describe import MOST_FINDINGS, MOST_GAPS, describe_finding, describe_gap
from xssguard.alerts.redaction import NAME_CHARS, redact_start
from xssguard.captures.browser_reports import PAGE_ADDRESS
from xssguard.captures.records import Record, Value
from xssguard.guard import Guard
from xssguard.records.alerts import Alert, AlertReport
from xssguard.records.traces import CspReport, Trace
from xssguard.verdict import Action, Finding, FindingKind, Gap, Place

BROWSER = "browser"
# A path is stored several times over.
_PATH_CHARS = 256
_QUERY_OR_FRAGMENT = re.compile(r"[?#].*", re.DOTALL)


def describe_report(guard: Guard, record: Record, sender: str | None) -> Alert | None:
    """None for a record that is no report, or is noise."""
    report = record.report
    if report is None or (isinstance(report, CspReport) and report.is_noise):
        return None
    findings: list[Finding] = []
    gaps: list[Gap] = []
    for value in record.values:
        if value.context or value.name == PAGE_ADDRESS:
            verdict = guard.check(value.text, value.judged_in)
            findings += value.findings(verdict.findings)
            gaps += verdict.gaps
    score = max((finding.score for finding in findings), default=0.0)
    if isinstance(report, CspReport) and not findings:
        findings = [_violation(record.values[0], report)]
    host, path = _host_and_path(report.page)
    return Alert(
        id=uuid.uuid4().hex,
        time=datetime.now(UTC),
        action=Action.BLOCK if report.refused else Action.ALERT,
        status=None,
        sender=sender,
        method=None,
        host=host,
        path=path,
        observer=BROWSER,
        channel="trace" if isinstance(report, Trace) else "csp",
        route="default",
        mode="block" if report.refused else "monitor",
        model=guard.model_id,
        is_attack=score > 0,
        score=score,
        findings=tuple(map(describe_finding, findings[:MOST_FINDINGS])),
        gaps=tuple(map(describe_gap, gaps[:MOST_GAPS])),
        report=_details(report),
    )


def _details(report: Trace | CspReport) -> AlertReport:
    if isinstance(report, Trace):
        return AlertReport(event=_short(report.event), withheld=not report.value)
    return AlertReport(
        directive=_short(report.directive),
        blocked=_address(report.blocked),
        source_file=_address(report.source_file),
        line=report.line,
    )


def _violation(sample: Value, report: CspReport) -> Finding:
    text = sample.text or _QUERY_OR_FRAGMENT.sub("", report.blocked)
    return Finding(
        place=Place.VALUE,
        name=sample.name,
        steps=(),
        span=(0, len(text)),
        context=sample.context,
        reason="a breach of the page's policy, with no sign of an attack",
        score=0.0,
        kind=FindingKind.RULE,
        reading=text,
    )


def _host_and_path(page: str) -> tuple[str | None, str | None]:
    try:
        parts = urlsplit(page)
    except ValueError:
        return None, None
    path = redact_start(parts.path, _PATH_CHARS)
    return parts.hostname and _short(parts.hostname), path or None


def _address(url: str) -> str:
    return redact_start(_QUERY_OR_FRAGMENT.sub("", url), _PATH_CHARS)


def _short(text: str) -> str:
    return redact_start(text, NAME_CHARS)
