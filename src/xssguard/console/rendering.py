"""Templates. Every value is escaped, and its invisible characters are spelled out."""

import re
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlencode

from fastapi import Request
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from xssguard.console.store.database import DAY, HOUR, MINUTE, now
from xssguard.console.store.entries import visible
from xssguard.terminal import counted

# What a form that marks alerts adds to the address that it returns to.
_OUTCOME = ("marked", "undo", "undone")
_WORDS = {
    "block": "Blocked",
    "sanitise": "Sanitised",
    "alert": "Reported",
    "allow": "Allowed",
    "false-alarm": "False alarm",
    "dom": "DOM",
    "http": "HTTP request",
    "websocket": "WebSocket message",
    "api": "API call",
    "trace": "Browser trace",
    "csp": "CSP report",
}


def link(path: str, **query: object) -> str:
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"{path}?{urlencode(given)}" if given else path


def clock(time: int, pattern: str = "%Y-%m-%d %H:%M:%S UTC") -> str:
    return datetime.fromtimestamp(time / 1000, UTC).strftime(pattern)


def _ago(time: int) -> str:
    age = now() - time
    for length, unit in ((DAY, "d"), (HOUR, "h"), (MINUTE, "min")):
        if age >= length:
            return f"{age // length} {unit} ago"
    # An instance that has gone silent was not heard from just now.
    return "just now" if age < MINUTE / 2 else f"{age // 1000} s ago"


def _shown(value: Any) -> Any:
    return visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value


_templates = Environment(
    loader=PackageLoader("xssguard.console"),
    autoescape=True,
    finalize=_shown,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals["link"] = link
_templates.filters.update(
    ago=_ago,
    clock=clock,
    plural=counted,
    short_ids=lambda text: re.sub(r"\b([0-9a-f]{8})[0-9a-f]{24}\b", r"\1", text),
    number="{:,}".format,
    words=lambda name: _WORDS.get(name, name.capitalize()),
)


def render(request: Request, template: str, status: int = 200, **values: Any) -> HTMLResponse:
    token = getattr(request.state, "form_token", None)
    query = [pair for pair in request.query_params.multi_items() if pair[0] not in _OUTCOME]
    outcome = {name: request.query_params.get(name, "") for name in _OUTCOME}
    page = _templates.get_template(f"{template}.html").render(
        form_token=token,
        has_sign_on=hasattr(request.app.state, "sign_on"),
        here=request.url.path + (f"?{urlencode(query)}" if query else ""),
        user=getattr(request.state, "user", None),
        outcome={name: int(n) for name, n in outcome.items() if n.isdecimal() and len(n) < 12},
        **values,
    )
    return HTMLResponse(page, status)


def see(address: str) -> RedirectResponse:
    return RedirectResponse(address, 303)
