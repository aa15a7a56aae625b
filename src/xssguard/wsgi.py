"""Middleware for Flask, Django and any other WSGI application."""

import io
from collections.abc import Iterable
from contextlib import closing
from urllib.parse import quote, unquote_to_bytes
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from xssguard.guard import Guard
from xssguard.inputs.request import Request
from xssguard.limits import AbandonedError
from xssguard.policy.routes import Mode, RoutePolicy
from xssguard.transport.browser_endpoint import REPORTS_ROUTE
from xssguard.transport.enforcer import Enforcer
from xssguard.transport.observing import Recording
from xssguard.transport.rewriting import PATH_CHARACTERS, framed_headers
from xssguard.transport.spool import UNREAD
from xssguard.transport.wsgi_body import BodyReader, RecordedInput
from xssguard.transport.wsgi_response import Relay, copy_response

_UNPREFIXED = ("CONTENT_TYPE", "CONTENT_LENGTH")
_RAW_TARGETS = ("RAW_URI", "REQUEST_URI")


class GuardMiddleware:
    def __init__(self, app: WSGIApplication, guard: Guard | None = None) -> None:
        self.app = app
        self.enforcer = Enforcer(guard)
        self.guard = self.enforcer.guard

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        head = _head_from(environ)
        route = self.enforcer.route(head)
        if self.enforcer.browser.owns(head):
            return self._answer_browser(environ, start_response, head)
        body = RecordedInput(environ, self.enforcer.settings, route)
        serve = self._monitor if route.mode is Mode.MONITOR else self._enforce
        try:
            return serve(environ, start_response, body, head, route)
        except BaseException:
            body.spool.close()
            raise

    def _answer_browser(
        self, environ: WSGIEnvironment, start_response: StartResponse, head: Request
    ) -> Iterable[bytes]:
        endpoint = self.enforcer.browser
        if not (answer := endpoint.answer_head(head)):
            body = RecordedInput(environ, endpoint.body_settings, REPORTS_ROUTE)
            with closing(body.spool):
                body.read_all()
                # A browser that has gone still wants its reports taken.
                answer = endpoint.answer_reports(head, body.spool, body.gap, has_left=lambda: False)
        start_response(answer.status_line, answer.headers)
        return [b"" if head.method == "HEAD" else answer.body]

    def _enforce(
        self,
        environ: WSGIEnvironment,
        start_response: StartResponse,
        body: RecordedInput,
        head: Request,
        route: RoutePolicy,
    ) -> Iterable[bytes]:
        body.read_all()
        try:
            ruling = self.enforcer.rule(head, route, body.spool, body.gap, has_left=body.has_left)
        except AbandonedError:
            body.spool.close()
            # WSGI demands an answer. This is the status that nginx logs for the same event.
            start_response("499 Client Closed Request", [("content-length", "0")])
            return []
        if refusal := ruling.refusal:
            body.spool.close()
            start_response(refusal.status_line, refusal.headers)
            return [b"" if head.method == "HEAD" else refusal.body]
        if ruling.rewritten:
            _rewrite(environ, ruling.rewritten)
        else:
            environ["wsgi.input"] = body.stream()
        observer = self.enforcer.observer
        recording = (
            None if ruling.rewritten else observer.record(head, route, ruling.verdict, body.spool)
        )
        if recording:
            response = copy_response(self.app, environ, start_response, recording, recording.finish)
        else:
            response = self.app(environ, start_response)
        # Unwrapped, a response keeps the server's shortcuts, such as sendfile.
        return Relay(response, body.spool.close) if body.spool.on_disk else response

    def _monitor(
        self,
        environ: WSGIEnvironment,
        start_response: StartResponse,
        body: RecordedInput,
        head: Request,
        route: RoutePolicy,
    ) -> Iterable[bytes]:
        reported = False
        recording = Recording(self.enforcer.observer, head, route)

        def report_once() -> None:
            nonlocal reported
            if not reported:
                reported = True
                body.read_small_rest()
                gap = None if body.complete else body.gap or UNREAD
                verdict = self.enforcer.rule(head, route, body.spool, gap).verdict
                recording.judged(verdict, body.spool)

        def finish() -> None:
            report_once()
            recording.finish()
            body.spool.close()

        def submit() -> None:
            if reported:
                recording.finish()

        if not body.announced:
            report_once()
        body.on_settled = report_once
        environ["wsgi.input"] = body.stream()
        try:
            response = copy_response(self.app, environ, start_response, recording, submit)
        except BaseException:
            report_once()
            raise
        if body.received_all:
            report_once()
            if isinstance(response, list | tuple):
                submit()
        return response if reported and not body.spool.on_disk else Relay(response, finish)


def _head_from(environ: WSGIEnvironment) -> Request:
    # Not the server's raw target: rewrite rules make it differ from what the application reads.
    path = _as_sent(environ.get("SCRIPT_NAME", "") + environ.get("PATH_INFO", ""))
    target = quote(path, PATH_CHARACTERS).encode() or b"/"
    if query := environ.get("QUERY_STRING"):
        target += b"?" + _as_sent(query)
    headers = [
        (key.removeprefix("HTTP_").replace("_", "-").lower(), _as_sent(value))
        for key, value in environ.items()
        if _is_header(key) and isinstance(value, str) and value
    ]
    client = environ.get("REMOTE_ADDR") or None
    method, mount = environ.get("REQUEST_METHOD", "GET"), _as_sent(environ.get("SCRIPT_NAME", ""))
    roles = environ.get("xssguard.roles") or ()
    return Request(method, target, headers, client=client, mount=mount, roles=roles)


def _is_header(key: str) -> bool:
    # Frameworks read CONTENT_TYPE, so a forged HTTP_CONTENT_TYPE must not stand before it.
    return key in _UNPREFIXED or (key.startswith("HTTP_") and key[5:] not in _UNPREFIXED)


def _as_sent(text: str) -> bytes:
    try:
        return text.encode("latin-1")
    except UnicodeEncodeError:
        # Against the WSGI rules, but test clients and serverless adapters do it.
        return text.encode("utf-8", "replace")


def _rewrite(environ: WSGIEnvironment, request: Request) -> None:
    path, _, query = request.target.partition(b"?")
    whole_path = unquote_to_bytes(path).decode("latin-1")
    environ["PATH_INFO"] = whole_path.removeprefix(environ.get("SCRIPT_NAME", ""))
    environ["QUERY_STRING"] = query.decode("latin-1")
    for key in environ.keys() & _RAW_TARGETS:
        environ[key] = request.target.decode("latin-1")
    for key in [key for key, value in environ.items() if _is_header(key) and value]:
        del environ[key]
    for name, value in framed_headers(request):
        key = name.decode("latin-1").upper().replace("-", "_")
        environ[key if key in _UNPREFIXED else f"HTTP_{key}"] = value.decode("latin-1")
    environ["wsgi.input"] = io.BufferedReader(BodyReader(request.body))
