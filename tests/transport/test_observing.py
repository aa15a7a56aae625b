"""Responses through both middlewares, driven by hand. The gateway is the ASGI middleware too."""

import asyncio
import gzip
import io
import json
import logging
import threading
from urllib.parse import quote
from wsgiref.util import setup_testing_defaults

import pytest
from prometheus_client import REGISTRY

from xssguard import Guard, Request, asgi, wsgi
from xssguard.alerts.outlet import flush_all
from xssguard.limits import MIB
from xssguard.policy.config import Config
from xssguard.policy.routes import RoutePolicy
from xssguard.records.alerts import Alert
from xssguard.transport import observing

NAME, ATTACK = "O'Brien <new>", "<img src=x onerror=alert(1)>"
HTML = [("content-type", "text/html")]


class Site:
    """Answers with `chunks`, and checks that each is sent before it makes the next."""

    def __init__(self, kind, caplog, **settings):
        self.kind, self._caplog = kind, caplog
        middleware = (asgi if kind == "asgi" else wsgi).GuardMiddleware
        self.middleware = middleware(getattr(self, f"_{kind}"), Guard(Config(**settings)))

    def ask(self, target, chunks, headers=HTML, body=b""):
        self._chunks, self._headers, self._received = chunks, headers, []
        path, _, query = target.partition("?")
        (self._call_asgi if self.kind == "asgi" else self._call_wsgi)(path, query, body)
        assert self._received == chunks
        assert self.middleware.enforcer.observer.wait(60)

    def holes(self):
        flush_all()
        lines = [r.message for r in self._caplog.records if r.name == "xssguard.alerts"]
        return [alert for alert in map(Alert.from_json, lines) if alert.echoes]

    def _stream(self):
        for number, chunk in enumerate(self._chunks):
            assert len(self._received) == number
            yield chunk

    async def _asgi(self, scope, receive, send):
        headers = ((name.encode(), value.encode()) for name, value in self._headers)
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        for chunk in self._stream():
            await send({"type": "http.response.body", "body": chunk, "more_body": True})

    def _wsgi(self, environ, start_response):
        start_response("200 OK", self._headers)
        yield from self._stream()

    def _wsgi_list(self, environ, start_response):
        start_response("200 OK", self._headers)
        return self._chunks

    def _call_asgi(self, path, query, body):
        async def send(message):
            if "body" in message:
                self._received.append(message["body"])
            else:
                assert len([*message["headers"]]) == len(self._headers)

        async def call():
            (incoming := asyncio.Queue()).put_nowait({"type": "http.request", "body": body})
            scope = {"type": "http", "method": "POST", "path": path, "headers": []}
            await self.middleware(scope | {"query_string": query.encode()}, incoming.get, send)

        asyncio.run(call())

    def _call_wsgi(self, path, query, body):
        environ = {"REQUEST_METHOD": "POST", "PATH_INFO": path, "QUERY_STRING": query}
        environ |= {"wsgi.input": io.BytesIO(body), "CONTENT_LENGTH": str(len(body))}
        setup_testing_defaults(environ)
        for chunk in self.middleware(environ, lambda *_: None):
            self._received.append(chunk)


@pytest.fixture(params=["asgi", "wsgi", "wsgi_list"])
def make(request, caplog):
    caplog.set_level(logging.WARNING)
    return lambda **settings: Site(request.param, caplog, **settings)


def counted(outcome):
    return REGISTRY.get_sample_value("xssguard_responses_total", {"outcome": outcome}) or 0


def test_by_default_an_attack_that_was_let_through_is_followed_into_its_page(make):
    site, packed = make(mode="monitor"), gzip.compress(f"<p>{ATTACK}</p>".encode())
    chunks, headers = [packed[:9], b"", packed[9:]], [*HTML, ("content-encoding", "gzip")]
    site.ask("/post", chunks, headers, json.dumps({"comment": ATTACK}).encode())
    (alert,) = site.holes()
    assert (alert.path, alert.is_attack, alert.status) == ("/post", True, 200)
    assert alert.message == "hole: json:comment came back live in the context html"
    assert json.loads(alert.to_json())["event"]["severity"] == 99


@pytest.mark.parametrize("mode", ["block", "monitor"])
@pytest.mark.parametrize(("observe", "count"), [("findings", 0), ("all", 1), ("never", 0)])
def test_honest_requests_are_followed_when_the_policy_asks_and_a_hole_is_said_once(
    make, mode, observe, count
):
    site = make(mode=mode, observe_responses=observe)
    for _ in range(2):
        site.ask("/find?q=" + quote(NAME), [b"<p>O'Bri", b"en <new></p>"])
    assert [(a.echoes[0].state, a.is_attack) for a in site.holes()] == [
        ("unescaped", False)
    ] * count


def test_watched_content_is_reported_on_another_page(make):
    site = make(fields={"query:bio": "watch"})
    site.ask("/save?bio=" + quote(ATTACK), [b"{}"], [("content-type", "application/json")])
    site.ask("/profile", [f"<h1>Ann</h1>{ATTACK}".encode()])
    (alert,) = site.holes()
    (echo,) = alert.echoes
    assert (alert.path, echo.field, echo.stored, echo.source) == (
        "/profile",
        "query:bio",
        True,
        "/save",
    )


def test_an_earlier_page_shows_what_is_the_pages_own(make):
    own = "<script>confirm(1)</script>"
    site = make(mode="monitor", observe_responses="all")
    site.ask("/find", [own.encode()])
    site.ask("/find?q=" + quote(own), [own.encode()])
    assert site.holes() == []


def test_what_is_not_read_is_counted_and_no_copy_is_left(make, monkeypatch):
    site, unread, full = make(mode="monitor"), counted("unread"), counted("full")
    site.ask("/find?q=" + quote(ATTACK), [b" " * MIB] * 3)
    monkeypatch.setattr(observing, "MOST_HELD_BYTES", 1000)
    site.ask("/find?q=" + quote(ATTACK), [b" " * 600, ATTACK.encode(), b" " * 600])
    assert (counted("unread") - unread, counted("full") - full) == (1, 1)
    assert site.middleware.enforcer.observer.room.used == 0


def test_a_thread_that_is_starting_may_collect_a_forgotten_recording(make, monkeypatch):
    site, start, finished = make(mode="monitor"), threading.Thread.start, []
    observer = site.middleware.enforcer.observer
    forgotten = [observing.Recording(observer, Request("GET", "/"), RoutePolicy())]
    forgotten[0].add(b"<p>")

    def start_after_collecting(thread):
        if thread.name == "xssguard-echoes":
            start(collector := threading.Thread(target=forgotten.clear))
            collector.join(10)
            finished.append(not collector.is_alive())
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", start_after_collecting)
    site.ask("/find?q=" + quote(ATTACK), [ATTACK.encode()])
    assert (finished, observer.room.used, len(site.holes())) == ([True], 0, 1)


@pytest.mark.parametrize("kind", ["asgi", "wsgi"])
def test_quoting_the_sites_own_markup_makes_no_hole(kind, caplog):
    site, own = Site(kind, caplog, mode="monitor"), '<script src="/static/app.js"></script>'
    site.ask("/", [f"{own}<h1>Home</h1>".encode()])
    site.ask("/report?c=" + quote(f"Your page has {own}, which fails"), [b"Thank you"])
    site.ask("/about", [f"{own}<h1>About</h1>".encode()])
    assert site.holes() == []
    site.ask("/report?c=" + quote(ATTACK), [b"Thank you"])
    site.ask("/wall", [f"{own}{ATTACK}".encode()])
    assert [alert.path for alert in site.holes()] == ["/wall"]
