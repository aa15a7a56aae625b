"""Alerts, scan results and browsers' reports as entries for the store."""

import hashlib
import json
from datetime import UTC, datetime
from typing import Any

from pydantic import ValidationError

from xssguard.alerts.browser.describing import describe_report
from xssguard.alerts.describe import MOST_FINDINGS, MOST_GAPS
from xssguard.captures.records import Record
from xssguard.console.store.entries import Entry, to_entry
from xssguard.errors import InputError
from xssguard.guard import Guard
from xssguard.records.alerts import Alert, AlertReport
from xssguard.verdict import Action, FindingKind

SCAN_VERSION = 1
# Twice what a guard sends. A list shows 50 alerts whole, and a preview reads 2,000.
MAX_ALERT_BYTES = 128 * 1024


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
        return entry_for(Alert.from_json(line))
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


def from_browser(guard: Guard, record: Record) -> Entry | None:
    """None for a record that is no report, or is noise."""
    alert = describe_report(guard, record, None)
    return entry_for(alert) if alert else None


def entry_for(alert: Alert) -> Entry:
    return to_entry(alert, _note(alert.report) if alert.report else "")


def _note(report: AlertReport) -> str:
    line = f", line {report.line:,}" if report.line else ""
    sentences = [
        report.event and f"During a {report.event} event.",
        report.withheld and "The text was withheld, as a person may have typed it.",
        report.directive and f"It breaks the page's {report.directive} directive.",
        report.source_file and f"It comes from {report.source_file}{line}.",
        "The sender is the visitor whose browser reported it. Anybody can forge such a report.",
    ]
    return " ".join(sentence for sentence in sentences if isinstance(sentence, str) and sentence)
