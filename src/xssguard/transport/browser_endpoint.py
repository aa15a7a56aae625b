"""Serve the browser script and take its reports on the site's own origin."""

from collections.abc import Callable
from functools import cache
from hashlib import sha256
from http import HTTPStatus
from importlib.resources import files
from typing import NamedTuple

from xssguard.alerts.browser.limits import MOST_BYTES, DailyLimit, Throttle
from xssguard.alerts.browser.receiving import (
    ReportsRefusedError,
    admit_request,
    read_batch,
    too_many,
)
from xssguard.guard import Guard
from xssguard.inputs.request import Request
from xssguard.policy.routes import RoutePolicy
from xssguard.policy.runtime_settings import ServerSettings
from xssguard.records.alerts import Alert
from xssguard.transport.scheduler import scheduler
from xssguard.transport.spool import Spool
from xssguard.transport.turns import OverloadedError
from xssguard.verdict import Gap, GapKind

# Whatever the site's mode is, a report's body is read no further than its limit.
REPORTS_ROUTE = RoutePolicy()
_BODY_SECONDS = 30
_SCRIPT, _REPORTS = b"/xssguard.js", b"/reports"


class Answer(NamedTuple):
    status: int
    headers: list[tuple[str, str]]
    body: bytes = b""

    @property
    def status_line(self) -> str:
        return f"{self.status} {HTTPStatus(self.status).phrase}"


class BrowserEndpoint:
    """An adapter asks `owns`, then `answer_head`, and reads a body only if that gives None."""

    def __init__(self, guard: Guard, publish: Callable[[Alert], None]) -> None:
        self._guard, self._publish = guard, publish
        self._throttle, self._daily = Throttle(), DailyLimit()

    def owns(self, head: Request) -> bool:
        folder = self._guard.config.server.browser_path
        if folder is None or not head.target.startswith(prefix := folder.encode()):
            return False
        return head.raw_path.removeprefix(prefix) in (_SCRIPT, _REPORTS)

    def answer_head(self, head: Request) -> Answer | None:
        is_script = head.raw_path.endswith(_SCRIPT)
        methods = ("GET", "HEAD") if is_script else ("POST",)
        if head.method not in methods:
            return _plain(405, f"Use {methods[0]}.", ("allow", ", ".join(methods)))
        if is_script:
            return _script_for(head)
        try:
            admit_request(self._throttle, self._guard.sender(head))
        except ReportsRefusedError as refusal:
            return _plain(refusal.status, refusal.reason)
        return None

    @property
    def body_settings(self) -> ServerSettings:
        settings = self._guard.config.server
        seconds = min(settings.body_seconds, _BODY_SECONDS)
        return settings.model_copy(update={"body_bytes": MOST_BYTES, "body_seconds": seconds})

    def answer_reports(
        self, head: Request, body: Spool, gap: Gap | None, *, has_left: Callable[[], bool]
    ) -> Answer:
        if gap:
            return _plain(413 if gap.kind is GapKind.TOO_LARGE else 400, f"Refused: {gap.reason}.")
        sender = self._guard.sender(head)

        def judge() -> list[Alert]:
            return read_batch(self._guard, self._throttle, body.read(0, body.size), sender)

        try:
            kept, is_all = self._daily.admit(
                scheduler().run(judge, body.size, lambda: sender, has_left)
            )
            for alert in kept:
                self._publish(alert)
            if not is_all:
                raise too_many()
        except ReportsRefusedError as refusal:
            return _plain(refusal.status, refusal.reason)
        except OverloadedError:
            return _plain(503, "The server is overloaded.")
        return Answer(204, [])


def _plain(status: int, text: str, *more: tuple[str, str]) -> Answer:
    body = f"{text}\n".encode()
    return Answer(status, [*_describing(body, "text/plain"), *more], body)


def _describing(body: bytes, kind: str) -> list[tuple[str, str]]:
    return [
        ("content-type", f"{kind}; charset=utf-8"),
        ("content-length", str(len(body))),
        ("x-content-type-options", "nosniff"),
    ]


def _script_for(head: Request) -> Answer:
    script, tag = _script()
    caching = [("etag", tag), ("cache-control", "public, max-age=3600")]
    if tag in (head.header("if-none-match") or ""):
        return Answer(304, caching)
    return Answer(200, [*_describing(script, "text/javascript"), *caching], script)


@cache
def _script() -> tuple[bytes, str]:
    script = (files("xssguard") / "console/static/xssguard.js").read_bytes()
    return script, f'"{sha256(script).hexdigest()[:16]}"'
