"""An alert as the store files it: the columns that it is found, counted and grouped by."""

import hashlib
import re
from typing import NamedTuple

from xssguard.alerts.redaction import CUT, REDACTED
from xssguard.alerts.routes import with_placeholders
from xssguard.console.store.database import now
from xssguard.console.store.variants import variant_of
from xssguard.detect.vocabulary import ELEMENTS, EVENTS
from xssguard.echo import EchoState
from xssguard.records.alerts import Alert, AlertFinding

# PostgreSQL indexes at most 2,704 bytes, and a character takes up to four.
_KEY_CHARS = 256
_SHAPE_TOKENS = 32
_INVISIBLE = re.compile(
    "[\0-\x08\x0b-\x1f\x7f-\x9f\xad\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069"
    "\ud800-\udfff\ufeff]"
)
_ADDRESS = re.compile(r"(?:https?:)?//[\w.-]++[^\s\"'<>)]*+")
_ARGUMENT = re.compile(r"\((?:[\w\s]*+|'[^'()]*+'|\"[^\"()]*+\"|/\w++/)\)")
_TOKEN = re.compile(r"\w++|[^\w\s'\"]")
_SCRIPT_WORDS = re.compile(
    r"alert|confirm|prompt|eval|fetch|atob|import|constructor|document|cookie|location|window"
    r"|javascript|data|src|href|srcdoc|style"
)


class Entry(NamedTuple):
    incident: str
    time: int
    action: str
    variant: str
    route: str
    field: str
    sender: str
    instance: str
    campaign: str
    words: str
    model: str
    alert: str
    basis: str
    note: str
    dropped: int
    # Each one's field, context and source, and whether it was live.
    holes: tuple[tuple[str, str, str, bool], ...] = ()


def to_entry(alert: Alert, note: str = "") -> Entry:
    variant = variant_of(alert)
    fields = [part.field for part in alert.findings or alert.gaps or alert.echoes]
    words = [alert.sender, alert.host, alert.path, *fields, *map(text_of, alert.findings)]
    words += alert.method, alert.observer, *(part.reason for part in alert.findings or alert.gaps)
    return Entry(
        incident=_key(alert.id),
        # A wrong clock must not keep an alert at the top of the list, or past its retention.
        time=min(int(alert.time.timestamp() * 1000), now()),
        action=alert.action.value,
        variant=variant.name,
        route=_route(alert.path),
        field=_key(fields[0] if fields else ""),
        sender=_key(alert.sender or ""),
        instance=_key(alert.observer),
        campaign=hashlib.sha256(_likeness(alert).encode("utf-8", "replace")).hexdigest()[:16],
        words=visible(" ".join(filter(None, words))).lower(),
        model=_key(alert.model),
        alert=alert.to_json(),
        basis=variant.basis,
        note=visible(note),
        dropped=min(max(alert.dropped, 0), 10**12),
        holes=tuple(
            (_key(echo.field), echo.context, _route(echo.source), echo.state is EchoState.LIVE)
            for echo in alert.echoes
            if echo.state is not EchoState.ESCAPED
        ),
    )


def visible(text: str) -> str:
    """Spell out the characters that would hide or reorder others, or that a database refuses."""
    return _INVISIBLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def text_of(finding: AlertFinding) -> str:
    """All that is kept of the field: its excerpt, without the marks of where it was cut."""
    shown = finding.excerpt
    if shown is None:
        return ""
    return shown.before.removeprefix(CUT) + shown.match + shown.after.removesuffix(CUT)


def _route(path: str | None) -> str:
    return _key(with_placeholders(path or ""))


def _key(text: str) -> str:
    return visible(text)[:_KEY_CHARS]


def _likeness(alert: Alert) -> str:
    """The same for alerts that differ only in sender, target, markers, hosts, case or encoding."""
    if alert.echoes:
        return f"hole {alert.echoes[0].field} {alert.echoes[0].context}"
    if not alert.findings:
        return " ".join(gap.kind for gap in alert.gaps[:1])
    finding = alert.findings[0]
    if not finding.excerpt or not finding.excerpt.match:
        return f"{finding.reason} {finding.field}"
    text = finding.excerpt.match.lower().replace(REDACTED, "x")
    tokens: list[str] = []
    for token in _TOKEN.findall(_ARGUMENT.sub("()", _ADDRESS.sub("//", text))):
        is_known = token in EVENTS or _SCRIPT_WORDS.fullmatch(token)
        is_element = token in ELEMENTS and tokens[-1:] == ["<"]
        if is_known or is_element or not (token[0].isalnum() or token[0] == "_"):
            tokens.append(token)
        elif tokens[-1:] != ["word"]:
            tokens.append("word")
    return " ".join([finding.kind, *tokens[:_SHAPE_TOKENS]])
