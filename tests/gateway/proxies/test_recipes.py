"""Requests with bodies, through real nginx, HAProxy and Traefik. They are set to fail open."""

import base64
import contextlib
import gzip
import hashlib
import json
import random
import socket
import subprocess
from urllib.parse import quote, urlencode

import pytest
from proxy_servers import TOKEN, proxy
from runtime_servers import (
    ATTACK,
    ATTACK_QUERY,
    FORM,
    PATIENCE,
    PNG,
    chunked,
    connect,
    message,
    read_reply,
)
from support import need_program
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect as connect_websocket

JSON = ("Content-Type", "application/json")
UPLOAD = ("Content-Type", "multipart/form-data; boundary=b")
CHUNKED = ("Transfer-Encoding", "chunked")
HONEST = "Tom & Jerry's café, 3 < 4"
# More than nginx, or the service, keeps in memory.
PHOTO = PNG + random.Random(0).randbytes(600_000)
# Traefik's limit is lowered to HAProxy's. nginx sends all of a body.
LIMIT = 1024 * 1024
SMALL_LIMIT = {"maxBodyBytes: 16777216": f"maxBodyBytes: {LIMIT}"}


@pytest.fixture(scope="module", params=["nginx", "haproxy", "traefik"])
def front(request, tmp_path_factory, decider, shared_recorder):
    where = tmp_path_factory.mktemp("front"), decider.port, shared_recorder.port
    with proxy(request.param, *where, fail_open=True, edits=SMALL_LIMIT) as server:
        yield server


def upload(caption, photo=PHOTO):
    return (
        b'--b\r\nContent-Disposition: form-data; name="photo"; filename="a.png"\r\n'
        b"Content-Type: image/png\r\n\r\n%b\r\n"
        b'--b\r\nContent-Disposition: form-data; name="text"\r\n\r\n%b\r\n--b--\r\n'
    ) % (photo, caption.encode())


def form(text):
    return urlencode({"text": text}).encode()


BODIES = {
    "form": ([FORM], form),
    "json": ([JSON], lambda text: json.dumps({"text": text}).encode()),
    "gzip": ([FORM, ("Content-Encoding", "gzip")], lambda text: gzip.compress(form(text))),
    "upload": ([UPLOAD], upload),
}


def over_http2(front, target, headers, body, *, with_length):
    command = [
        need_program("curl"),
        "-s",
        "--noproxy",
        "*",
        "--http2-prior-knowledge",
        "-X",
        "POST",
    ]
    command += ["--data-binary", "@-"] if with_length else ["-T", "-"]
    command += [word for header in headers for word in ("-H", ": ".join(header))]
    command += ["-w", "\n%{http_version} %{http_code}", f"127.0.0.1:{front.http2_port}{target}"]
    output = subprocess.run(command, input=body, capture_output=True, timeout=PATIENCE).stdout
    version, status = output.rpartition(b"\n")[2].split()
    assert version == b"2" or not int(status)
    return int(status)


def post(front, framing, target, headers, body):
    if framing.startswith("http2"):
        return over_http2(front, target, headers, body, with_length=framing == "http2")
    if framing == "chunked":
        headers, body = [*headers, CHUNKED], chunked(body[:9], body[9:])
    return front.ask("POST", target, headers, body).status


FRAMINGS = pytest.mark.parametrize("framing", ["length", "chunked", "http2", "http2-stream"])


@FRAMINGS
@pytest.mark.parametrize("kind", BODIES)
def test_honest_body_arrives_whole_and_a_hostile_one_never(front, upstream, kind, framing):
    headers, write = BODIES[kind]
    honest = write(HONEST)
    assert post(front, framing, "/a", headers, honest) == 200
    assert post(front, framing, "/a", headers, write(ATTACK)) == 403
    assert [request.body for request in upstream.received] == [honest]


@FRAMINGS
def test_attack_beyond_the_proxys_buffer_is_not_let_through(front, decider, upstream, framing):
    path = f"/long/{front.name}/{framing}"
    # curl may miss an answer that comes while it is still sending.
    assert post(front, framing, path, [UPLOAD], upload(ATTACK, PHOTO * 2)) in (0, 403, 413)
    status = decider.alert_at(path)["http"]["response"]["status_code"]
    assert (status, upstream.received) == (403 if front.name == "nginx" else 413, [])


def test_no_size_near_the_buffers_end_lets_an_attack_through(front, upstream):
    for size in [*range(LIMIT - 4500, LIMIT - 4100, 40), LIMIT - 1, LIMIT, LIMIT + 1, LIMIT + 2]:
        body = upload(ATTACK, (PHOTO * 2)[: size - len(upload(ATTACK, b""))])
        assert post(front, "chunked", "/a", [UPLOAD], body) in (403, 413)
    assert upstream.received == []


def test_where_gaps_pass_a_long_body_arrives_whole_and_is_reported(front, decider, upstream):
    body, path = upload(HONEST, PHOTO * 3), f"/lenient/{front.name}"
    assert front.ask("POST", path, [UPLOAD], body).status == 200
    assert (
        front.ask("POST", f"{path}/x", [FORM], form(ATTACK) + b"&b=" + b"b" * LIMIT).status == 403
    )
    assert [request.body for request in upstream.received] == [body]
    if front.name != "nginx":
        [gap, *_] = decider.alert_at(path)["xssguard"]["gaps"]
        assert gap["reason"] == "the proxy sent only the start of the body"


def test_refusal_keeps_its_page_and_incident(front, decider):
    headers = [("Host", "shop.example"), ("X-Forwarded-For", "192.0.2.1"), FORM]
    reply = front.ask("POST", "/a", [*headers, ("Accept", "text/html")], form(ATTACK))
    assert (reply.status, reply.headers.get_all("content-type")) == (
        403,
        ["text/html; charset=utf-8"],
    )
    assert f"<code>{reply.headers['x-incident-id']}</code>".encode() in reply.body
    assert reply.headers["content-security-policy"].startswith("default-src 'none'")
    assert (reply.headers["cache-control"], reply.headers["x-content-type-options"]) == (
        "no-store",
        "nosniff",
    )
    alert = decider.alert_for(reply)
    assert (alert["xssguard"]["channel"], alert["url"]["domain"]) == ("proxy", "shop.example")
    assert alert["source"]["ip"] == "127.0.0.1"
    assert TOKEN not in decider.log()

    reply = front.ask("POST", "/small/a", [FORM], form("shoes " * 1000))
    assert (reply.status, reply.headers["content-type"]) == (413, "application/problem+json")
    assert json.loads(reply.body)["incident"] == reply.headers["x-incident-id"]
    assert front.ask("HEAD", f"/?{ATTACK_QUERY}").status == 403


def test_no_request_of_a_burst_is_left_waiting(front, upstream):
    with contextlib.ExitStack() as stack:
        browser = [stack.enter_context(connect(front.port)) for _ in range(6)]
        for count in [*range(1, 7)] * 3:
            for connection in browser[:count]:
                connection.sendall(message("GET", f"/?{ATTACK_QUERY}"))
            assert [read_reply(each).status for each in browser[:count]] == [403] * count


def test_nginx_asks_once_whatever_it_redirects(tmp_path, decider, upstream):
    rules = "location /a { rewrite ^ /b last; } location /b { try_files /none /c; } location / {"
    with proxy(
        "nginx", tmp_path, decider.port, upstream.port, edits={"location / {": rules}
    ) as front:
        before = decider.metric("xssguard_requests_total", channel="proxy")
        assert front.ask("POST", "/a", [FORM], form(HONEST)).body == b"ok"
        assert front.ask("POST", "/a", [FORM], form(ATTACK)).status == 403
        assert decider.metric("xssguard_requests_total", channel="proxy") == before + 2


def test_haproxy_refuses_a_body_that_it_gave_up_waiting_for(tmp_path, decider, upstream):
    edits = {"wait-for-body time 30s": "wait-for-body time 50ms"}
    with proxy(
        "haproxy", tmp_path, decider.port, upstream.port, fail_open=True, edits=edits
    ) as front:
        assert front.ask("POST", "/a", [FORM, CHUNKED], b"3\r\na=b\r\n").status == 408


def test_the_sites_own_answer_is_left_alone(front, upstream):
    upstream.answer = b"HTTP/1.1 403 No\r\nContent-Type: a/b\r\nContent-Length: 2\r\n\r\nno"
    for target in ("/a", "/crash", f"/monitor/a?{ATTACK_QUERY}"):
        reply = front.ask("GET", target)
        assert (reply.body, reply.headers["content-type"]) == (b"no", "a/b")
        assert not {"x-incident-id", "cache-control"} & set(map(str.lower, reply.headers))
    assert TOKEN not in str(upstream.received)


CLAIMS = [
    *[("X-Forwarded-Uri", "/monitor/a"), ("X-Original-URI", "/monitor/a")],
    *[("X-Xssguard-Token", "wrong"), ("X-Envoy-Auth-Partial-Body", "false"), ("Status", "200")],
]
ODD_REQUESTS = {
    "path": message("GET", f"/a/{quote(ATTACK)}"),
    "second-cookie": message("GET", "/", [("Cookie", "a=b"), ("Cookie", f"c={quote(ATTACK)}")]),
    "cannot-rewrite": message("GET", f"/sanitise/a?{ATTACK_QUERY}"),
    "claims": message("POST", "/a", [FORM, *CLAIMS], form(ATTACK)),
    "absolute-target": message("GET", f"http://localhost/a?{ATTACK_QUERY}"),
    "dots": message("GET", f"/monitor/../a?{ATTACK_QUERY}"),
    "raw-bytes": message("POST", "/a?\xff=\xfe", [FORM, ("X-A", "\xff\xfe")], form(ATTACK)),
    "old-version": message("POST", "/a", [FORM], form(ATTACK)).replace(b"/1.1", b"/1.0"),
    "expect": message("POST", "/a", [FORM, ("Expect", "100-continue")], form(ATTACK)),
    "upgrade-with-body": message(
        "POST", "/a", [FORM, ("Connection", "Upgrade"), ("Upgrade", "websocket")], form(ATTACK)
    ),
    "both-framings": message(
        "POST", "/", [FORM, CHUNKED, ("Content-Length", 0)], chunked(form(ATTACK))
    ),
    "many-chunks": message(
        "POST", "/", [FORM, CHUNKED], chunked(*[b"+"] * 5000, b"&", form(ATTACK))
    ),
    **{
        method: message(method, "/a", [FORM], form(ATTACK))
        for method in ("GET", "OPTIONS", "DELETE", "PROPFIND", "M-SEARCH", "post", "X" * 500)
    },
    **{
        f"{count}-headers": message(
            "GET", "/", [*[(f"A{n}", "a") for n in range(count)], ("Z", ATTACK)]
        )
        for count in (90, 900, 9000)
    },
    **{
        f"header-of-{size}": message("POST", "/", [FORM, ("A", "a" * size)], form(ATTACK))
        for size in (239, 240, 2288, 7000, 130_000, 132_000, 300_000, 1_040_000)
    },
    "long-target": message("GET", f"/{'a' * 200_000}?{ATTACK_QUERY}"),
}


@pytest.mark.parametrize("name", ODD_REQUESTS, ids=lambda name: name[:20])
def test_no_odd_request_passes_for_a_failure_of_ours(front, upstream, name):
    with connect(front.port) as connection, contextlib.suppress(ConnectionError):
        connection.sendall(ODD_REQUESTS[name])
        assert read_reply(connection).status // 100 == 4
    assert upstream.received == []
    assert front.ask("GET", f"/?{ATTACK_QUERY}").status == 403


def test_body_that_stops_half_way_never_reaches_the_site(front, upstream):
    with connect(front.port) as connection:
        connection.sendall(message("POST", "/a", [FORM, CHUNKED], b"3\r\na=b\r\n"))
        connection.shutdown(socket.SHUT_WR)
        assert not connection.recv(12).endswith(b"200")
    assert (upstream.received, upstream.cut_short) == ([], 0)


def test_websocket_is_carried_unless_its_handshake_is_hostile(front, upstream):
    def greet(connection):
        [key] = upstream.received[-1].values(b"sec-websocket-key")
        digest = hashlib.sha1(key + b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11").digest()
        connection.sendall(
            b"HTTP/1.1 101 Go\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
            b"Sec-WebSocket-Accept: %b\r\n\r\n" % base64.b64encode(digest)
        )
        frame = connection.recv(8, socket.MSG_WAITALL)
        connection.sendall(bytes([0x81, 2, frame[6] ^ frame[2], frame[7] ^ frame[3]]))

    upstream.answer, url = greet, f"ws://127.0.0.1:{front.port}/chat"
    with connect_websocket(url, proxy=None, close_timeout=0) as client:
        client.send("hi")
        assert client.recv(PATIENCE) == "hi"
    with pytest.raises(InvalidStatus, match="403"):
        connect_websocket(f"{url}?{ATTACK_QUERY}", proxy=None).__enter__()
    assert len(upstream.received) == 1


@pytest.mark.parametrize("offers", [["h2c"], ["websocket, h2c"], ["h2c", "websocket"]], ids=str)
def test_no_other_upgrade_is_offered_to_the_site(front, upstream, offers):
    front.ask("GET", "/", [("Connection", "Upgrade"), *(("Upgrade", offer) for offer in offers)])
    assert "h2c" not in str(upstream.received)
