"""Middleware for Flask, Django and any other WSGI application."""

import io
from collections.abc import Callable, Iterable, Iterator
from urllib.parse import quote, unquote_to_bytes
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from xssguard.guard import Guard
from xssguard.inputs.request import Request
from xssguard.limits import AbandonedError
from xssguard.policy.routes import Mode, RoutePolicy
from xssguard.transport.enforcer import Enforcer
from xssguard.transport.rewriting import PATH_CHARACTERS, framed_headers
from xssguard.transport.spool import UNREAD
from xssguard.transport.wsgi_body import BodyReader, RecordedInput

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
        body = RecordedInput(environ, self.enforcer.settings, route)
        serve = self._monitor if route.mode is Mode.MONITOR else self._enforce
        try:
            return serve(environ, start_response, body, head, route)
        except BaseException:
            body.spool.close()
            raise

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
        response = self.app(environ, start_response)
        # Unwrapped, a response keeps the server's shortcuts, such as sendfile.
        return _Response(response, body.spool.close) if body.spool.on_disk else response

    def _monitor(
        self,
        environ: WSGIEnvironment,
        start_response: StartResponse,
        body: RecordedInput,
        head: Request,
        route: RoutePolicy,
    ) -> Iterable[bytes]:
        reported = False

        def report_once() -> None:
            nonlocal reported
            if not reported:
                reported = True
                body.read_small_rest()
                gap = None if body.complete else body.gap or UNREAD
                self.enforcer.rule(head, route, body.spool, gap)

        def finish() -> None:
            report_once()
            body.spool.close()

        if not body.announced:
            report_once()
        body.on_settled = report_once
        environ["wsgi.input"] = body.stream()
        try:
            response = self.app(environ, start_response)
        except BaseException:
            report_once()
            raise
        if body.received_all:
            report_once()
        return response if reported and not body.spool.on_disk else _Response(response, finish)


class _Response:
    """Calls `finish` when the response has ended. Test clients often never close one."""

    def __init__(self, chunks: Iterable[bytes], finish: Callable[[], None]) -> None:
        self._chunks = chunks
        self._finish = finish

    def __iter__(self) -> Iterator[bytes]:
        # `yield from` would close the application's response a second time.
        for chunk in self._chunks:  # noqa: UP028
            yield chunk
        self._finish()

    def close(self) -> None:
        try:
            if hasattr(self._chunks, "close"):
                self._chunks.close()
        finally:
            self._finish()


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
