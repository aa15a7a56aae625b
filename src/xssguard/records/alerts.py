"""One alert, stored as a line of JSON in Elastic Common Schema (ECS)."""

import json
import socket
import uuid
from datetime import UTC, datetime
from ipaddress import ip_address
from typing import Any, Literal, Self

from pydantic import AwareDatetime, BaseModel, ConfigDict, ValidationError

from xssguard.echo import EchoContext, EchoState
from xssguard.errors import InputError
from xssguard.verdict import Action, Context, FindingKind, GapKind, Place

ALERT_VERSION = 1
ECS_VERSION = "8.11.0"

Channel = Literal["http", "websocket", "forward-auth", "proxy", "api", "scan", "trace", "csp"]


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class AlertExcerpt(_Record):
    before: str
    match: str
    after: str


class AlertFinding(_Record):
    kind: FindingKind
    place: Place
    field: str
    in_name: bool
    context: Context | None
    steps: tuple[str, ...]
    span: tuple[int, int]
    reason: str
    score: float
    conclusive: bool
    excerpt: AlertExcerpt | None


class AlertGap(_Record):
    kind: GapKind
    field: str
    reason: str
    setting: str | None


class AlertEcho(_Record):
    field: str
    context: EchoContext
    state: EchoState
    line: int
    stored: bool
    source: str | None


class AlertReport(_Record):
    """What a trace or a CSP report says besides its text. Addresses have no query."""

    event: str = ""
    withheld: bool = False
    directive: str = ""
    blocked: str = ""
    source_file: str = ""
    line: int | None = None


class Alert(_Record):
    """All text is already redacted, but it is still the sender's: escape it before showing it."""

    id: str
    time: AwareDatetime
    action: Action
    status: int | None
    sender: str | None
    method: str | None
    host: str | None
    path: str | None
    observer: str
    channel: Channel
    route: str
    mode: str
    model: str
    is_attack: bool
    score: float
    findings: tuple[AlertFinding, ...]
    gaps: tuple[AlertGap, ...]
    omitted: int = 0
    dropped: int = 0
    # An alert about a response has these, the worst first, in place of findings.
    echoes: tuple[AlertEcho, ...] = ()
    report: AlertReport | None = None

    @property
    def message(self) -> str:
        if self.echoes:
            echo = self.echoes[0]
            return f"hole: {echo.field} came back {echo.state} in the context {echo.context}"
        if self.dropped and self.gaps:
            return self.gaps[0].reason
        if self.findings and (self.is_attack or not self.gaps):
            return f"{self.action}: {self.findings[0].reason} in {self.findings[0].field}"
        if not self.gaps:
            return str(self.action)
        gap = self.gaps[0]
        remedy = f" (see {gap.setting})" if gap.setting else ""
        return f"{self.action}: not fully inspected: {gap.reason}{remedy}"

    def to_json(self) -> str:
        unused = {name for name in ("dropped", "echoes", "report") if not getattr(self, name)}
        fields = self.model_dump(mode="json", exclude=unused)
        del fields["time"]
        time = self.time.astimezone(UTC).isoformat(timespec="milliseconds")
        document: dict[str, Any] = {
            "@timestamp": time.replace("+00:00", "Z"),
            "message": self.message,
            "ecs": {"version": ECS_VERSION},
            "event": {
                "kind": "alert",
                "category": ["intrusion_detection"],
                "type": ["denied" if self.action is Action.BLOCK else "allowed"],
                "module": "xssguard",
                "dataset": "xssguard.alerts",
            },
        }
        for name, path in _ECS_FIELDS.items():
            _put(document, path, fields.pop(name))
        _put(document, "event.severity", _SEVERITIES[self.echoes[0].state] if self.echoes else None)
        _put(document, "source.ip", if_address(self.sender))
        document["xssguard"] = {"version": ALERT_VERSION, **fields}
        return json_line(document)

    @classmethod
    def from_json(cls, line: str | bytes) -> Self:
        """Reads ECS, and what `to_ocsf` writes."""
        try:
            document = json.loads(line)
        except (ValueError, RecursionError):
            raise InputError("An alert is not valid JSON.") from None
        in_ocsf = _get(document, "unmapped.xssguard")
        version = _get(in_ocsf or _get(document, "xssguard"), "version")
        if not isinstance(version, int):
            raise InputError("This is not an xssguard alert: it has no xssguard.version.")
        if version > ALERT_VERSION:
            raise InputError(
                f"An alert has format version {version}, but this release reads {ALERT_VERSION}. "
                "Upgrade xssguard."
            )
        shared = {name: _get(document, path) for name, path in _ECS_FIELDS.items()}
        try:
            return cls.model_validate(
                in_ocsf or {**document["xssguard"], **shared, "time": document.get("@timestamp")}
            )
        except ValidationError as error:
            names = sorted({str(detail["loc"][0]) for detail in error.errors()})
            raise InputError(f"An alert has a missing or wrong {', '.join(names)}.") from None


def json_line(document: dict[str, Any]) -> str:
    """One line of ASCII, so that no terminal or log reader acts on the sender's text."""
    return json.dumps(document, separators=(",", ":")).replace("\x7f", r"\u007f")


def loss_report(count: int, observer: str | None = None) -> Alert:
    """Stands for alerts that had to be dropped. As a gap, any release's console can show it."""
    reason = f"{count:,} alerts were dropped from a full spool, repeats first"
    gap = AlertGap(
        kind=GapKind.FAILURE, field="alerts", reason=reason, setting="alerts.spool_bytes"
    )
    return Alert(
        id=uuid.uuid4().hex,
        time=datetime.now(UTC),
        action=Action.ALERT,
        status=None,
        sender=None,
        method=None,
        host=None,
        path=None,
        observer=observer or socket.gethostname(),
        channel="api",
        route="default",
        mode="monitor",
        model="",
        is_attack=False,
        score=0.0,
        findings=(),
        gaps=(gap,),
        dropped=count,
    )


# Elastic's scores for "critical", "high" and "low".
_SEVERITIES = {EchoState.LIVE: 99, EchoState.UNESCAPED: 73, EchoState.ESCAPED: 21}

# What ECS has a name for. The other fields stand under `xssguard`.
_ECS_FIELDS = {
    "id": "event.id",
    "action": "event.action",
    "status": "http.response.status_code",
    "sender": "source.address",
    "method": "http.request.method",
    "host": "url.domain",
    "path": "url.path",
    "observer": "observer.hostname",
}


def _put(document: dict[str, Any], path: str, value: object) -> None:
    if value is None:
        return
    *parents, name = path.split(".")
    for parent in parents:
        document = document.setdefault(parent, {})
    document[name] = value


def _get(document: Any, path: str) -> Any:
    for name in path.split("."):
        document = document.get(name) if isinstance(document, dict) else None
    return document


def if_address(sender: str | None) -> str | None:
    # Elasticsearch rejects the whole document if `source.ip` is anything else.
    try:
        return str(ip_address((sender or "").partition("%")[0]))
    except ValueError:
        return None
