"""What belongs to one hop: logins, retries, transfer codings and interim responses."""

import gzip
import http.client
import threading
import zlib

import pytest
from runtime_servers import (
    ATTACK,
    OK,
    PNG,
    chunked,
    connect,
    exchange,
    message,
    read_reply,
    serve,
)

from xssguard.policy.runtime_settings import ServerSettings

TEXT = b"good morning " * 100_000


@pytest.fixture(scope="module")
def proxy(tmp_path_factory, shared_recorder):
    with serve(tmp_path_factory.mktemp("proxy"), shared_recorder.url) as server:
        yield server


@pytest.mark.parametrize("scheme", ["NTLM", "negotiate"])
def test_a_connection_that_logged_in_serves_only_its_own_client(proxy, upstream, scheme):
    def logged_in(connection):
        upstream.answer = OK
        while True:
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nalice")
            if not connection.recv(4096):
                return closed.set()

    closed, upstream.answer = threading.Event(), logged_in
    with connect(proxy.port) as alice:
        alice.sendall(message("GET", "/", [("Authorization", f"{scheme} TlRMTVNTUAAD")]))
        assert read_reply(alice).body == b"alice"
        assert proxy.ask("GET", "/").body == b"ok"
        alice.sendall(message("GET", "/"))
        assert read_reply(alice).body == b"alice"
    assert closed.wait(30)


def test_a_streamed_upload_is_never_sent_again_in_part(proxy, upstream):
    def hang_up(connection):
        upstream.answer = OK

    upstream.answer, body = hang_up, PNG + bytes(1_000_000)
    reply = proxy.ask("PUT", "/", [("Transfer-Encoding", "chunked")], chunked(body))
    assert (reply.status, [each.body for each in upstream.received]) == (502, [body])


def coded(label, body):
    return b"HTTP/1.1 200 OK\r\nTransfer-Encoding: %s\r\n\r\n%s" % (label, chunked(body))


@pytest.mark.parametrize(
    ("label", "body"),
    [
        (b"gzip, chunked", gzip.compress(TEXT)),
        (b"GZIP\r\nTransfer-Encoding: chunked", gzip.compress(TEXT[:9]) + gzip.compress(TEXT[9:])),
        (b"deflate, gzip, chunked", gzip.compress(zlib.compress(TEXT))),
    ],
    ids=["gzip", "two-lines-and-members", "stacked"],
)
def test_a_transfer_coding_is_undone(proxy, upstream, label, body):
    upstream.answer = coded(label, body)
    reply = proxy.ask("GET", "/")
    assert (reply.body, reply.headers["content-encoding"]) == (TEXT, None)


def test_an_unknown_or_unfinished_transfer_coding_is_not_passed_off_as_the_body(proxy, upstream):
    upstream.answer = coded(b"compress, chunked", b"\x1f\x9d")
    assert proxy.ask("GET", "/").status == 502
    upstream.answer = coded(b"gzip, chunked", gzip.compress(TEXT)[:-20])
    with pytest.raises(http.client.IncompleteRead):
        proxy.ask("GET", "/")


HINTS = b"HTTP/1.1 103 Early Hints\r\nlink: </a.css>; rel=preload\r\n\r\n"


def test_early_hints_arrive_before_the_response_is_ready(proxy, upstream):
    seen = threading.Event()
    upstream.answer = lambda c: (c.sendall(HINTS), seen.wait(30), c.sendall(OK))
    with connect(proxy.port) as connection:
        connection.sendall(message("GET", "/"))
        assert connection.recv(1000) == HINTS
        seen.set()
        assert read_reply(connection).body == b"ok"


def test_an_old_client_gets_no_hints(proxy, upstream):
    upstream.answer = HINTS + OK
    assert exchange(proxy.port, b"GET / HTTP/1.0\r\n\r\n").status == 200


def test_raw_utf8_in_a_target_is_escaped_and_inspected(proxy, upstream):
    target = "/Köln?q=中".encode().decode("latin-1")
    assert proxy.ask("GET", target, [], "é").status == 200
    assert proxy.ask("GET", target + ATTACK).status == 403
    [passed] = upstream.received
    assert (passed.target, passed.body) == (b"/K%C3%B6ln?q=%E4%B8%AD", "é".encode())


def test_the_default_deadline_outlasts_a_long_poll():
    assert ServerSettings().response_seconds > 120
