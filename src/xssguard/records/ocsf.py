"""An alert as a Detection Finding of the Open Cybersecurity Schema Framework (OCSF)."""

from functools import cache
from importlib.metadata import version
from typing import Any

from xssguard.records.alerts import ALERT_VERSION, Alert, if_address, json_line
from xssguard.verdict import Action

OCSF_VERSION = "1.8.0"

_CLASS = {
    "class_uid": 2004,
    "class_name": "Detection Finding",
    "category_uid": 2,
    "category_name": "Findings",
    "activity_id": 1,
    "activity_name": "Create",
    "type_uid": 200401,
    "type_name": "Detection Finding: Create",
}
_OUTCOMES = {
    Action.BLOCK: (2, "Denied", 2, "Blocked"),
    Action.SANITISE: (4, "Modified", 11, "Corrected"),
    Action.ALERT: (3, "Observed", 19, "Alert"),
    Action.ALLOW: (1, "Allowed", 1, "Allowed"),
}
# OCSF takes no other method, and a sender must not be able to get an alert rejected.
_METHODS = ("OPTIONS", "GET", "HEAD", "POST", "PUT", "DELETE", "TRACE", "CONNECT", "PATCH")


def to_ocsf(alert: Alert) -> str:
    """One line of ASCII. `unmapped.xssguard` holds the whole alert, for `Alert.from_json`."""
    severity_id, severity = _severity(alert)
    outcome = _OUTCOMES[alert.action]
    event = {
        **_CLASS,
        "time": int(alert.time.timestamp() * 1000),
        "metadata": {
            "log_name": "xssguard.alerts",
            "version": OCSF_VERSION,
            "profiles": ["security_control"],
            "uid": alert.id,
            "product": {"name": "xssguard", "vendor_name": "xssguard", "version": _release()},
            "reporter": {"name": alert.observer},
        },
        "message": alert.message,
        "severity_id": severity_id,
        "severity": severity,
        **dict(zip(("action_id", "action", "disposition_id", "disposition"), outcome, strict=True)),
        "is_alert": True,
        "finding_info": {"uid": alert.id, "title": alert.message, "types": _types(alert)},
        "evidences": [_evidence(alert)],
        "unmapped": {"xssguard": {"version": ALERT_VERSION, **alert.model_dump(mode="json")}},
    }
    return json_line(event)


def _severity(alert: Alert) -> tuple[int, str]:
    if alert.echoes:
        return (5, "Critical") if alert.is_attack else (4, "High")
    return (3, "Medium") if alert.is_attack else (2, "Low")


def _types(alert: Alert) -> list[str]:
    others = ["hole"] * bool(alert.echoes) + ["gap"] * bool(alert.gaps)
    return [*dict.fromkeys(finding.kind for finding in alert.findings), *others]


def _evidence(alert: Alert) -> dict[str, Any]:
    fields = [part.field for parts in (alert.findings, alert.echoes, alert.gaps) for part in parts]
    evidence: dict[str, Any] = {"data": {"field": next(iter(fields), None), "route": alert.route}}
    if alert.sender:
        address = if_address(alert.sender)
        evidence["src_endpoint"] = {"ip": address} if address else {"name": alert.sender}
    if alert.path is not None:
        host = {"hostname": alert.host} if alert.host else {}
        method = {"http_method": alert.method} if alert.method in _METHODS else {}
        evidence["http_request"] = {**method, "url": {**host, "path": alert.path}}
    if alert.status is not None:
        evidence["http_response"] = {"code": alert.status}
    return evidence


@cache
def _release() -> str:
    return version("xssguard")
