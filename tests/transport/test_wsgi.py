"""The WSGI middleware against the letter of PEP 3333, and servers unlike gunicorn."""

import io
from wsgiref.util import setup_testing_defaults
from wsgiref.validate import validator

import pytest
from runtime_servers import ATTACK, ATTACK_QUERY, PNG, chunked

from xssguard import Guard
from xssguard.alerts.outlet import flush_all
from xssguard.policy.config import Config
from xssguard.transport.spool import QUOTA
from xssguard.wsgi import GuardMiddleware


def in_mode(mode):
    return Guard(Config.model_validate({"mode": mode}))


def echo(environ, start_response):
    start_response("200 OK", [("Content-Type", "text/plain")])
    stream = environ["wsgi.input"]
    return [stream.readline(), stream.read(3), *stream.readlines()]


def call(app, body=b"", **more):
    environ = {"REQUEST_METHOD": "POST", "QUERY_STRING": "", "CONTENT_LENGTH": str(len(body))}
    environ |= {"SCRIPT_NAME": "", "PATH_INFO": "/", "wsgi.input": io.BytesIO(body), **more}
    setup_testing_defaults(environ)
    statuses = []
    response = app(environ, lambda status, headers: statuses.append(status))
    content = b"".join(response)
    getattr(response, "close", lambda: None)()
    return int(statuses[0][:3]), content


@pytest.mark.parametrize("mode", ["block", "sanitise", "monitor"])
@pytest.mark.parametrize(
    "body", [b"", b"one\ntwo\nthree", PNG + bytes(600_000)], ids=["none", "lines", "spooled"]
)
def test_both_sides_keep_to_the_standard(mode, body):
    app = validator(GuardMiddleware(validator(echo), in_mode(mode)))
    assert call(app, body) == (200, body)
    assert call(app, body, QUERY_STRING=ATTACK_QUERY)[0] == (403 if mode == "block" else 200)
    assert QUOTA.used == 0


@pytest.mark.parametrize("length", ["2", "-1", "two", ""])
def test_application_cannot_read_past_what_was_inspected(guard, length):
    reply = call(GuardMiddleware(echo, guard), f"hi{ATTACK}".encode(), CONTENT_LENGTH=length)
    assert reply == (200, b"hi" if length == "2" else b"")


def test_length_does_not_hide_the_rest_of_a_terminated_input(guard):
    more = {"CONTENT_LENGTH": "2", "wsgi.input_terminated": True}
    assert call(GuardMiddleware(echo, guard), f"hi{ATTACK}".encode(), **more)[0] == 403


def test_chunks_that_the_server_leaves_undecoded_are_a_gap(guard):
    body, more = chunked(b"hello"), {"CONTENT_LENGTH": "", "HTTP_TRANSFER_ENCODING": "chunked"}
    assert call(GuardMiddleware(echo, guard), body, **more)[0] == 400
    assert call(GuardMiddleware(echo, in_mode("monitor")), body, **more) == (200, body)


def test_broken_input_is_refused_or_in_monitor_mode_left_to_the_application(guard):
    class Broken:
        def read(self, size):
            raise OSError("bad chunk")

    more = {"CONTENT_LENGTH": "5", "wsgi.input": Broken()}
    assert call(GuardMiddleware(echo, guard), **more)[0] == 400
    with pytest.raises(OSError, match="bad chunk"):
        call(GuardMiddleware(echo, in_mode("monitor")), **more)


def test_monitor_mode_alerts_when_the_application_fails(caplog):
    def failing(environ, start_response):
        raise LookupError

    with pytest.raises(LookupError):
        call(GuardMiddleware(failing, in_mode("monitor")), ATTACK.encode(), PATH_INFO="/failing")
    flush_all()
    assert any('"/failing"' in line and '"is_attack":true' in line for line in caplog.messages)


def test_streamed_response_can_still_read_a_spooled_body(guard):
    def lazy(environ, start_response):
        start_response("200 OK", [])
        yield environ["wsgi.input"].read()

    body = PNG + bytes(600_000)
    assert call(GuardMiddleware(lazy, guard), body) == (200, body)


@pytest.mark.parametrize("mode", ["block", "monitor"])
def test_response_is_not_wrapped_so_sendfile_still_works(mode):
    response = [b"a file"]
    environ = {"REQUEST_METHOD": "GET", "PATH_INFO": "/", "wsgi.input": io.BytesIO()}
    assert GuardMiddleware(lambda *_: response, in_mode(mode))(environ, None) is response


def test_sanitising_a_mounted_application_leaves_no_raw_copy():
    def app(environ, start_response):
        seen.update(environ)
        return echo(environ, start_response)

    seen = {}
    more = {"SCRIPT_NAME": "/shop", "PATH_INFO": "/caf\xc3\xa9", "QUERY_STRING": f"q=a{ATTACK}"}
    call(GuardMiddleware(app, in_mode("sanitise")), RAW_URI=f"/shop/caf%C3%A9?q=a{ATTACK}", **more)
    assert (seen["SCRIPT_NAME"], seen["PATH_INFO"]) == ("/shop", "/caf\xc3\xa9")
    assert (seen["QUERY_STRING"], seen["RAW_URI"]) == ("q=a", "/shop/caf%C3%A9?q=a")
