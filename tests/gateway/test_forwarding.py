"""What the gateway passes on, byte for byte, and where it cannot be sent."""

import contextlib
import gzip
import http.client
import socket
import threading

import pytest
from runtime_servers import (
    ATTACK,
    ATTACK_QUERY,
    FORM,
    Recorder,
    begin_reply,
    chunked,
    connect,
    exchange,
    message,
    read_reply,
    serve,
    wait_for,
)

CONFIG = """
trusted_proxies = ["127.0.0.2"]

[[routes]]
path = "/monitor/*"
mode = "monitor"

[server]
response_seconds = 1.5
client_seconds = 2
"""
HANDSHAKE = [
    ("Connection", "Upgrade"),
    ("Upgrade", "websocket"),
    ("Sec-WebSocket-Version", "13"),
    ("Sec-WebSocket-Key", "p4Tz8aaaaaaaaaaaaaaaaQ=="),
]
STREAM = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nfirst\r\n"


@pytest.fixture(scope="module")
def elsewhere():
    with Recorder() as recorder:
        yield recorder
        assert recorder.received == []


@pytest.fixture(scope="module")
def proxy(tmp_path_factory, shared_recorder, elsewhere):
    env = dict.fromkeys(["http_proxy", "HTTP_PROXY", "ALL_PROXY", "WS_PROXY"], elsewhere.url)
    env |= {"no_proxy": "", "NO_PROXY": ""}
    folder = tmp_path_factory.mktemp("proxy")
    with serve(folder, shared_recorder.url, config=CONFIG, env=env) as server:
        yield server


@pytest.mark.parametrize(
    "target",
    [
        "/a%2Fb/%7e/%e4%B8%AD?x=%2f+%20&x=&&y",
        "/a/../b/./c//d/",
        "//double/slash",
        "/a?",
        "/a??",
        "/a;v=1?q=100%+sure&r=%zz",
        "/a?ids[]=1&f={b}|c^d",
        "/a?b=1#fragment",
        "/healthz",
        "/metrics",
        "/docs",
        "/forward-auth",
    ],
)
def test_target_arrives_unchanged(proxy, upstream, target):
    assert proxy.ask("GET", target).body == b"ok"
    assert upstream.received[0].target == target.encode()


@pytest.mark.parametrize("method", ["GET", "POST", "DELETE", "PROPFIND", "HEAD"])
def test_only_the_forwarding_headers_are_added(proxy, upstream, method):
    assert proxy.ask(method, "/", [("Host", "shop.example")]).status == 200
    assert upstream.received[0].method == method
    assert upstream.received[0].headers == [
        (b"host", b"shop.example"),
        (b"x-forwarded-for", b"127.0.0.1"),
        (b"x-forwarded-proto", b"http"),
    ]


def test_a_body_gets_no_invented_type(proxy, upstream):
    proxy.ask("GET", "/", [], "good morning")
    proxy.ask("POST", "/", [("Content-Length", 0)])
    assert [r.body for r in upstream.received] == [b"good morning", b""]
    assert [r.values(b"content-length") for r in upstream.received] == [[b"12"], [b"0"]]
    assert [r.values(b"content-type") for r in upstream.received] == [[], []]


def test_headers_keep_their_repeats_and_bytes(proxy, upstream):
    cookie = 'name=Ren\xe9; b="x y"; city=K\xc3\xb6ln'
    proxy.ask("GET", "/", [("X-Tag", "a"), ("Cookie", cookie), ("x-tag", "b"), ("X-Tag", "a")])
    assert upstream.received[0].values(b"x-tag") == [b"a", b"b", b"a"]
    assert upstream.received[0].values(b"cookie") == [cookie.encode("latin-1")]


def test_hop_by_hop_headers_are_dropped_but_not_those_that_the_verdict_rests_on(proxy, upstream):
    hops = [("Keep-Alive", "5"), ("TE", "trailers"), ("Proxy-Authorization", "x"), ("X-Hop", "1")]
    proxy.ask("POST", "/", [("Connection", "X-Hop, Content-Type, Host"), FORM, *hops], "a=1")
    names = {name for name, _ in upstream.received[0].headers if b"forwarded" not in name}
    assert names == {b"host", b"content-type", b"content-length"}


@pytest.mark.parametrize("upgrade", ["h2c", "websocket"])
def test_post_that_offers_an_upgrade_keeps_its_body_and_is_inspected(proxy, upstream, upgrade):
    headers = [FORM, ("Connection", "Upgrade"), ("Upgrade", upgrade)]
    assert proxy.ask("POST", "/", headers, f"a={ATTACK}").status == 403
    assert proxy.ask("POST", "/", headers, "a=1").status == 200
    assert [(r.body, r.values(b"upgrade")) for r in upstream.received] == [(b"a=1", [])]


def test_conflicting_lengths_smuggle_nothing(proxy, upstream):
    inner = b"GET /hidden HTTP/1.1\r\nHost: localhost\r\n\r\n"
    proxy.ask(
        "POST", "/", [("Content-Length", 0), ("Transfer-Encoding", "chunked")], chunked(inner)
    )
    proxy.ask("GET", "/next")
    assert [(r.target, r.body) for r in upstream.received] == [(b"/", inner), (b"/next", b"")]


def test_expect_is_answered_by_the_gateway(proxy, upstream):
    with connect(proxy.port) as connection:
        connection.sendall(message("PUT", "/", [("Expect", "100-continue"), ("Content-Length", 2)]))
        assert connection.recv(100).startswith(b"HTTP/1.1 100")
        connection.sendall(b"hi")
        assert read_reply(connection).status == 200
    assert (upstream.received[0].body, upstream.received[0].values(b"expect")) == (b"hi", [])


def test_response_is_untouched_and_its_cookies_are_not_kept(proxy, upstream):
    body = gzip.compress(b"good morning")
    upstream.answer = (
        b"HTTP/1.1 201 Created\r\nSet-Cookie: a=1; Path=/\r\nSet-Cookie: b=\xe9\r\n"
        b"Content-Encoding: gzip\r\nConnection: x-hop\r\nX-Hop: 1\r\nContent-Length: %d\r\n\r\n%s"
    ) % (len(body), body)
    reply = proxy.ask("GET", "/")
    assert (reply.status, reply.body) == (201, body)
    assert reply.headers.items() == [
        ("set-cookie", "a=1; Path=/"),
        ("set-cookie", "b=\xe9"),
        ("content-encoding", "gzip"),
        ("content-length", str(len(body))),
    ]
    proxy.ask("GET", "/")
    assert upstream.received[1].values(b"cookie") == []


@pytest.mark.parametrize("status", [204, 304])
def test_responses_without_a_body_keep_the_connection_usable(proxy, upstream, status):
    upstream.answer = b"HTTP/1.1 %d Nothing\r\nETag: x\r\n\r\n" % status
    with connect(proxy.port) as connection:
        for _ in range(2):
            connection.sendall(message("GET", "/"))
            assert read_reply(connection).status == status


def test_no_target_or_header_steers_the_gateway(proxy, upstream, elsewhere):
    other = f"127.0.0.1:{elsewhere.port}"
    headers = [("Host", other), ("X-Forwarded-Host", other), ("Proxy", elsewhere.url)]
    for target in [f"http://{other}/a?b", f"//{other}/a", f"/\\{other}", f"/@{other}", "/"]:
        assert proxy.ask("GET", target, headers).status == 200
    assert [r.target.decode() for r in upstream.received] == [
        "/a?b",
        f"//{other}/a",
        f"/\\{other}",
        f"/@{other}",
        "/",
    ]
    for method, target in [("GET", f"@{other}/"), ("GET", f"ws://{other}/"), ("CONNECT", other)]:
        assert proxy.ask(method, target, headers).status == 400
    assert proxy.ask("GET", f"@{other}/", HANDSHAKE).status == 400
    assert elsewhere.received == []


@pytest.mark.parametrize("headers", [[], HANDSHAKE], ids=["http", "websocket"])
def test_redirect_is_passed_on_and_not_followed(proxy, upstream, elsewhere, headers):
    location = elsewhere.url.encode()
    upstream.answer = b"HTTP/1.1 302 Found\r\nLocation: %s\r\nContent-Length: 0\r\n\r\n" % location
    reply = proxy.ask("GET", "/", headers)
    assert (reply.status, reply.headers["location"]) == (302, elsewhere.url)
    assert elsewhere.received == []


def test_forged_forwarding_headers_do_not_reach_the_upstream(proxy, upstream):
    names = ["X-Forwarded-For", "X_Forwarded_For", "X-Real-IP", "Forwarded", "X-Forwarded-Host"]
    proxy.ask("GET", "/", [(name, "203.0.113.9") for name in names])
    assert upstream.received[0].values(b"x-forwarded-for") == [b"127.0.0.1"]
    assert "203.0.113.9" not in str(upstream.received[0].headers)


def test_trusted_proxy_is_believed_only_about_its_own_peer(proxy, upstream):
    headers = [("X-Forwarded-For", "198.51.100.1, 203.0.113.9"), ("X-Forwarded-Proto", "https")]
    with socket.create_connection(("127.0.0.1", proxy.port), 30, ("127.0.0.2", 0)) as connection:
        connection.sendall(message("GET", "/", headers))
        read_reply(connection)
        connection.sendall(message("GET", f"/?{ATTACK_QUERY}", headers))
        assert proxy.alert_for(read_reply(connection))["source"]["ip"] == "203.0.113.9"
    [passed] = upstream.received
    assert passed.values(b"x-forwarded-for") == [b"198.51.100.1, 203.0.113.9, 127.0.0.2"]
    assert passed.values(b"x-forwarded-proto") == [b"https"]


def test_silent_upstream_gives_504(proxy, upstream):
    upstream.answer = lambda connection: connection.recv(1)
    assert proxy.ask("GET", "/").status == 504
    assert proxy.metric("xssguard_upstream_errors_total", reason="timeout") == 1


def test_broken_response_gives_502_and_leaks_nothing(proxy, upstream):
    upstream.answer = lambda connection: connection.sendall(b"HTTP/1.1 200 OK\r\nhush 1\r\n\r\n")
    assert proxy.ask("POST", "/reset?token=hush2", [("Cookie", "s=hush3")]).status == 502
    assert exchange(proxy.port, b"GET /hush4 hush5 HTTP/1.1\r\n\r\n").status == 400
    wait_for(lambda: "(bad-response)" in proxy.log())
    assert "hush" not in proxy.log()


def test_response_cut_short_is_not_passed_off_as_whole(proxy, upstream):
    seen = threading.Event()
    upstream.answer = lambda connection: (connection.sendall(STREAM), seen.wait(30))
    with connect(proxy.port) as connection:
        connection.sendall(message("GET", "/"))
        response = begin_reply(connection)
        assert response.read(5) == b"first"
        seen.set()
        with pytest.raises(http.client.IncompleteRead):
            response.read()


def test_upload_cut_short_is_not_passed_off_as_whole(proxy, upstream):
    with connect(proxy.port) as connection:
        headers = [("Transfer-Encoding", "chunked"), ("Expect", "100-continue")]
        connection.sendall(message("PUT", "/monitor/a", headers))
        connection.recv(100)
        connection.sendall(b"5\r\nfirst\r\n")
        # Longer than response_seconds: waiting for the client is not the upstream's fault.
        connection.settimeout(2)
        with pytest.raises(TimeoutError):
            connection.recv(1)
    wait_for(lambda: upstream.cut_short)
    assert upstream.received == []


def test_quiet_stream_stays_open_until_the_client_leaves(proxy, upstream):
    released = threading.Event()
    upstream.answer = lambda c: (c.sendall(STREAM), c.recv(1), released.set())
    with connect(proxy.port) as connection:
        connection.sendall(message("GET", "/"))
        with begin_reply(connection) as response:
            assert response.read(5) == b"first"
            assert not released.wait(2.5)
    assert released.wait(30)


def test_clients_that_send_no_head_or_read_no_response_are_dropped(proxy, upstream):
    released = threading.Event()

    def flood(connection):
        try:
            connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            for _ in range(1024):
                connection.sendall(bytes(1024 * 1024))
        except ConnectionError:
            released.set()

    upstream.answer = flood
    with contextlib.ExitStack() as stack:
        silent, slow, bodiless, deaf = (stack.enter_context(connect(proxy.port)) for _ in range(4))
        bodiless.sendall(message("PUT", "/monitor/a", [("Content-Length", 5)]))
        slow.sendall(b"GET / HTTP/1.1\r\nHost: loc")
        deaf.sendall(message("GET", "/"))
        assert (silent.recv(1), slow.recv(1)) == (b"", b"")
        assert read_reply(bodiless).status == 408
        assert released.wait(30)


def test_endless_head_is_refused(proxy, upstream):
    assert exchange(proxy.port, b"GET / HTTP/1.1\r\nX: " + b"a" * 140_000).status == 400
