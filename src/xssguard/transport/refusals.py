"""What a refused client is told: why, what to do next and an incident id, but none of its input."""

import html
import json
import re
from dataclasses import dataclass
from http import HTTPStatus

from xssguard.errors import ConfigError
from xssguard.inputs.request import Request
from xssguard.policy.runtime_settings import ServerSettings
from xssguard.records.alerts import Channel
from xssguard.verdict import Gap, GapKind, Verdict

OVERLOADED = Gap(
    kind=GapKind.FAILURE,
    field="request",
    reason="the server is overloaded, and this sender's requests cost the most",
)

_GAP_STATUS = {
    GapKind.TOO_LARGE: 413,
    GapKind.TOO_MANY_FIELDS: 413,
    GapKind.TOO_MUCH_WORK: 413,
    GapKind.TOO_DEEP: 400,
    GapKind.UNREADABLE: 400,
    GapKind.FAILURE: 503,
}
_TITLE_AND_ADVICE = {
    400: ("The request could not be read.", "Check its format and encoding, and send it again."),
    403: (
        "The request was refused.",
        "It may hold text that a browser would run as code. "
        "Go back, remove any HTML or script, and try again.",
    ),
    413: ("The request is too large.", "Go back, and send less at a time."),
} | dict.fromkeys((429, 500, 503), ("The request could not be checked.", "Try again in a moment."))
# The sender chooses a field's name, so only a short, plain identifier is repeated.
_PLAIN_FIELD = re.compile(
    r"(?:query|form|json|multipart|xml|cookie|header):"
    r"([A-Za-z_]{1,24}\d{0,2}(?:[.-][A-Za-z_]{1,24}|\.\d{1,3}|\[[A-Za-z_]{0,24}\d{0,3}\]){0,3})",
    re.ASCII,
)
_PLACEHOLDER = re.compile(r"\{\{ *(status|title|detail|field|incident|contact) *\}\}")
_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>{{title}}</title>
<style>
body { font: 1.1rem/1.5 system-ui, sans-serif; max-width: 36rem; margin: 10vh auto; }
main { padding: 0 1rem; overflow-wrap: anywhere; }
code { user-select: all; }
</style>
<main>
<h1>{{title}}</h1>
<p>{{detail}}</p>
<p>Incident: <code>{{incident}}</code></p>
</main>
</html>
"""
_PAGE_POLICY = ("content-security-policy", "default-src 'none'; style-src 'unsafe-inline'")


def refusal_status(verdict: Verdict, channel: Channel = "http") -> int:
    """A request that only ran into a limit is not called an attack."""
    status = _GAP_STATUS[verdict.gaps[0].kind] if verdict.gaps and not verdict.is_attack else 403
    if channel not in ("forward-auth", "proxy"):
        return status
    if status == 503 and not verdict.findings and all(map(_is_our_fault, verdict.gaps)):
        return 500
    if channel == "forward-auth":
        return 503 if OVERLOADED in verdict.gaps else 403
    # A proxy may let a request pass after a 5xx, so a sender must have no way to earn one.
    return 429 if status == 503 else status


def _is_our_fault(gap: Gap) -> bool:
    """Senders can overload the processor and fill the spool, so those do not count."""
    return gap.kind is GapKind.FAILURE and gap.setting is None and gap != OVERLOADED


@dataclass(frozen=True, slots=True)
class Refusal:
    status: int
    headers: list[tuple[str, str]]
    body: bytes

    @property
    def status_line(self) -> str:
        return f"{self.status} {HTTPStatus(self.status).phrase}"


class RefusalWriter:
    """Writes each refusal in the format that its client reads."""

    def __init__(self, settings: ServerSettings) -> None:
        self._contact = settings.contact
        path = settings.refusal_page
        try:
            self._own_page = path.read_text("utf-8") if path else None
        except (OSError, UnicodeError) as error:
            raise ConfigError(f"server.refusal_page: {path} is no readable UTF-8 file.") from error

    def write(self, status: int, incident: str, verdict: Verdict, head: Request | None) -> Refusal:
        facts = self._facts(status, incident, verdict)
        headers = [
            ("cache-control", "no-store"),
            ("x-content-type-options", "nosniff"),
            ("x-incident-id", incident),
            *([("retry-after", "1")] if status in (429, 503) else []),
        ]
        accepted = ((head and head.header("accept")) or "").lower()
        if "text/html" in accepted and not accepted.startswith("application/json"):
            kind, page = "text/html; charset=utf-8", self._own_page or _PAGE
            text = _PLACEHOLDER.sub(lambda name: html.escape(str(facts.get(name[1], ""))), page)
            headers += [] if self._own_page else [_PAGE_POLICY]
        elif "text/plain" in accepted and "json" not in accepted:
            kind = "text/plain; charset=utf-8"
            text = f"{facts['title']}\nIncident: {incident}\n{facts['detail']}\n"
        else:
            kind, text = "application/problem+json", json.dumps(facts) + "\n"
        body = text.encode()
        framing = [("content-type", kind), ("content-length", str(len(body)))]
        return Refusal(status, framing + headers, body)

    def _facts(self, status: int, incident: str, verdict: Verdict) -> dict[str, str | int]:
        title, advice = _TITLE_AND_ADVICE[status]
        named = _PLAIN_FIELD.fullmatch(verdict.findings[0].field) if verdict.findings else None
        cause = f"The cause is in the field “{named[1]}”. " if named else ""
        helper = self._contact or "the people who run this site"
        facts = {
            "status": status,
            "title": title,
            "detail": f"{cause}{advice} If that does not help, give the incident id to {helper}.",
            "incident": incident,
            "field": named and named[1],
            "contact": self._contact,
        }
        return {name: fact for name, fact in facts.items() if isinstance(fact, str | int)}
