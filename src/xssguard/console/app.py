"""The application: its routes, the headers on every answer, and its error pages."""

import logging
from pathlib import Path

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from pydantic import ValidationError
from starlette.datastructures import URL
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from xssguard.console import ingest
from xssguard.console.access import NotLoggedInError, require_session
from xssguard.console.pages import (
    account,
    alerts,
    cures,
    fleet,
    holes,
    learning,
    marking,
    sign_on,
    team,
    trends,
)
from xssguard.console.rendering import link, render, see
from xssguard.console.site import Site
from xssguard.console.store.credentials import report_key
from xssguard.console.store.database import StoreError
from xssguard.errors import InputError

STATIC = Path(__file__).parent / "static"
# The pages show attacks all day, so they have no script at all.
POLICY = (
    "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = [
    (b"content-security-policy", POLICY.encode()),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cross-origin-opener-policy", b"same-origin"),
]

log = logging.getLogger("xssguard")


def build_app(site: Site, provider: sign_on.Provider | None = None) -> FastAPI:
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.state.site, app.state.report_key = site, report_key(site.database)
    app.include_router(ingest.router)
    app.include_router(account.open_router)
    for pages in (trends, alerts, cures, marking, holes, learning, account, team, fleet):
        app.include_router(pages.router, dependencies=[Depends(require_session)])
    if provider:
        sign_on.offer(app, site, provider)
    app.mount("/static", StaticFiles(directory=STATIC))
    app.add_middleware(_Headers)
    app.add_exception_handler(NotLoggedInError, _ask_for_login)
    faults = (HTTPException, RequestValidationError, ValidationError, StoreError, ClientDisconnect)
    for fault in (*faults, InputError):
        app.add_exception_handler(fault, _explain)
    return app


class _Headers:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                keep = b"no-cache" if is_static else b"no-store"
                message["headers"] = [*message["headers"], *_HEADERS, (b"cache-control", keep)]
            await send(message)

        is_static = scope.get("path", "").startswith("/static/")
        await self._app(scope, receive, send_with_headers)


def _ask_for_login(request: Request, _: Exception) -> Response:
    is_lost = request.method != "GET" and request.url.path != "/logout"
    page = request.url
    if request.method != "GET":
        page = URL(request.headers.get("referer", "/") if is_lost else "/")
    back = page.path + (f"?{page.query}" if page.query else "")
    return see(link("/login", back=None if back == "/" else back, lost=1 if is_lost else None))


def _explain(request: Request, error: Exception) -> Response:
    status, message, headers = 400, "The request ended early.", None
    if isinstance(error, HTTPException):
        status, message, headers = error.status_code, error.detail, error.headers
    elif isinstance(error, RequestValidationError | ValidationError):
        detail = error.errors()[0]
        message = f"Check {('the request', *detail['loc'])[-1]}: {detail['msg']}."
    elif isinstance(error, InputError):
        message = str(error)
    elif isinstance(error, StoreError):
        log.error("%s", error)
        status, message = 503, "The database cannot be used. The console's log says why."
    if request.url.path.startswith(("/api/", "/reports/")):
        return JSONResponse({"error": message}, status, headers)
    response = render(request, "error", status, code=status, message=message)
    response.headers.update(headers or {})
    return response
