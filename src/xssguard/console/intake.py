"""Alerts, scan results and browsers' reports as entries for the store."""

import hashlib
import json
import uuid
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlsplit

from pydantic import ValidationError

from xssguard.alerts.describe import MOST_FINDINGS, MOST_GAPS, describe_finding, describe_gap
from xssguard.alerts.redaction import NAME_CHARS, redact_start
from xssguard.captures.browser_reports import PAGE_ADDRESS
from xssguard.captures.records import Record, Value
from xssguard.console.store.entries import Entry, to_entry
from xssguard.console.store.variants import DOM, REFLECTED, UNKNOWN
from xssguard.errors import InputError
from xssguard.guard import Guard
from xssguard.records.alerts import Alert
from xssguard.records.traces import CspReport, Trace
from xssguard.verdict import Action, Finding, FindingKind, Gap, Place

SCAN_VERSION = 1
# Twice what a guard sends. A list shows 50 alerts whole, and a preview reads 2,000.
MAX_ALERT_BYTES = 128 * 1024
BROWSER = "browser"
# Anybody chooses a report's path, and it is stored several times over.
_PATH_CHARS = 256


def read_line(line: bytes) -> Entry:
    """An alert, or a line of `xssguard scan --format jsonl`."""
    entry = _parse(line)
    if len(entry.alert) > MAX_ALERT_BYTES:
        raise InputError(f"This alert is over {MAX_ALERT_BYTES // 1024} KiB.")
    return entry


def _parse(line: bytes) -> Entry:
    try:
        document = json.loads(line)
        if isinstance(document, dict) and {"file", "findings"} <= document.keys():
            return _from_scan(document)
        return to_entry(Alert.from_json(line))
    except ValidationError:
        raise InputError("This scan result has missing or wrong fields.") from None
    except (ValueError, RecursionError):
        raise InputError("This is not an alert or a scan result, as one line of JSON.") from None
    except (KeyError, TypeError, AttributeError, OverflowError):
        raise InputError("This alert or scan result has missing or wrong fields.") from None


def _from_scan(result: dict[str, Any]) -> Entry:
    if result["version"] > SCAN_VERSION:
        raise InputError("This scan result comes from a newer release. Upgrade xssguard.")
    method, _, path = (result["route"] or "").partition(" ")
    if method.startswith("/"):
        method, path = "", result["route"]
    findings = [f | {"place": f["field"].partition(":")[0]} for f in result["findings"]]
    gaps = result["gaps"]
    alert = Alert(
        # The same result is stored once, however often it is loaded.
        id=hashlib.sha256(json.dumps(result, sort_keys=True).encode()).hexdigest()[:32],
        time=datetime.now(UTC),
        action=Action.ALERT,
        status=None,
        sender=result["sender"],
        method=method or None,
        host=None,
        path=path or None,
        observer=result["file"],
        channel="scan",
        route="default",
        mode="monitor",
        model="",
        is_attack=any(finding["kind"] != FindingKind.LISTED_SENDER for finding in findings),
        score=max((finding["score"] for finding in findings), default=0),
        findings=tuple(findings[:MOST_FINDINGS]),
        gaps=tuple(gaps[:MOST_GAPS]),
        omitted=len(findings[MOST_FINDINGS:]) + len(gaps[MOST_GAPS:]),
    )
    note = f"Line {int(result['line']):,} of {result['file']}. Its time is when it was loaded."
    return to_entry(alert, note)


def from_browser(guard: Guard, record: Record, sender: str | None) -> Entry | None:
    """None for a record that is no report about script."""
    report = record.report
    if report is None or (isinstance(report, CspReport) and not report.is_about_script):
        return None
    findings: list[Finding] = []
    gaps: list[Gap] = []
    for value in record.values:
        if value.context or value.name == PAGE_ADDRESS:
            verdict = guard.check(value.text, value.judged_in)
            findings += value.findings(verdict.findings)
            gaps += verdict.gaps
    score = max((finding.score for finding in findings), default=0.0)
    if isinstance(report, Trace):
        variant = DOM
        note = f"During a {_short(report.event)} event. " if report.event else ""
        note += "" if report.value else "The text was withheld, as a person may have typed it. "
    else:
        in_address = any(finding.name == PAGE_ADDRESS for finding in findings)
        variant = REFLECTED if in_address else UNKNOWN
        if findings and report.blocked == "trusted-types-sink":
            variant = DOM
        note = f"It breaks the page's {_short(report.directive)} directive. "
        findings = findings or [_violation(record.values[0], report)]
    host, path = _host_and_path(report.page)
    alert = Alert(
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
    )
    note += "The sender is the visitor whose browser reported it. Anybody can forge such a report."
    return to_entry(alert, note, variant)


def _violation(sample: Value, report: CspReport) -> Finding:
    text = sample.text or report.blocked.partition("?")[0]
    reason = "script that the page's policy does not allow; the detector finds no attack in it"
    return Finding(
        place=Place.VALUE,
        name=sample.name,
        steps=(),
        span=(0, len(text)),
        context=sample.context,
        reason=reason,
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


def _short(text: str) -> str:
    return redact_start(text, NAME_CHARS)
