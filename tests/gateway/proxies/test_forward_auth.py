"""Forward-auth behind real nginx, Caddy and Traefik."""

import gzip
from urllib.parse import quote

import pytest
from proxy_servers import TOKEN, proxy
from runtime_servers import ATTACK, ATTACK_QUERY, FORM, chunked

JSON = ("Content-Type", "application/json")
NAMES = ["nginx-auth-request", "caddy", "traefik-forward-auth"]
NGINX_TOKEN = 'here.\n        proxy_set_header X-Xssguard-Token "'


@pytest.fixture(scope="module", params=NAMES)
def front(request, tmp_path_factory, decider, shared_recorder):
    where = tmp_path_factory.mktemp("front"), decider.port, shared_recorder.port
    with proxy(request.param, *where, edits={NGINX_TOKEN: NGINX_TOKEN + TOKEN}) as server:
        yield server


@pytest.mark.parametrize("name", NAMES)
def test_recipe_needs_no_token(tmp_path, strained_decider, upstream, name):
    with proxy(name, tmp_path, strained_decider.port, upstream.port, env={}) as front:
        assert front.ask("GET", "/monitor/a").body == b"ok"


def test_our_failure_is_no_refusal_and_the_site_gets_no_token(front, upstream):
    assert [front.ask("GET", path).status for path in ("/crash", "/a")] == [500, 200]
    assert TOKEN not in str(upstream.received)


@pytest.mark.parametrize(
    ("target", "headers"),
    [
        (f"/a?{ATTACK_QUERY}", []),
        (f"/a/{quote(ATTACK)}", []),
        ("/a", [("Cookie", f"theme={quote(ATTACK)}")]),
        (f"/a?{ATTACK_QUERY}", [("X-Forwarded-Uri", "/monitor/a")]),
        (f"/hooks?{ATTACK_QUERY}", [("X-Forwarded-Method", "POST")]),
        (f"/a?{ATTACK_QUERY}", [("Connection", "Upgrade"), ("Upgrade", "websocket")]),
    ],
    ids=["query", "path", "cookie", "forged-target", "forged-method", "upgrade"],
)
def test_recipe_refuses_an_attack_in_the_head(front, decider, upstream, target, headers):
    reply = front.ask("GET", target, [("Host", "shop.example"), *headers])
    assert (reply.status, upstream.received) == (403, [])
    alert = decider.alert_for(reply)
    assert alert["xssguard"]["is_attack"]
    assert (alert["xssguard"]["channel"], alert["url"]["domain"]) == (
        "forward-auth",
        "shop.example",
    )


@pytest.mark.parametrize("front", ["traefik-forward-auth"], indirect=True)
@pytest.mark.parametrize("size", [0, 9000, 20_000])
@pytest.mark.parametrize("method", ["GET", "POST"])
def test_traefik_shows_a_body_of_any_length_on_either_router(front, upstream, method, size):
    honest = b"a=" + b"b" * size
    hostile = honest + b"&" + ATTACK_QUERY.encode()
    assert front.ask(method, "/a", [FORM], honest).status == 200
    assert front.ask(method, "/a", [FORM], hostile).status == 403
    reply = front.ask(method, "/a", [FORM, ("Transfer-Encoding", "chunked")], chunked(hostile))
    assert reply.status == (401 if (method, size) == ("GET", 20_000) else 403)
    assert [request.body for request in upstream.received] == [honest]


def test_recipe_passes_the_method_on(front, upstream):
    assert front.ask("POST", f"/hooks?{ATTACK_QUERY}").body == b"ok"


def test_recipe_passes_an_honest_handshake(front, upstream):
    key = ("Sec-WebSocket-Key", "p4Tz8aaaaaaaaaaaaaaaaQ==")
    assert (
        front.ask("GET", "/", [("Connection", "Upgrade"), ("Upgrade", "websocket"), key]).body
        == b"ok"
    )
    [passed] = upstream.received
    assert passed.values(b"upgrade") == [b"websocket"]
    assert [value.lower() for value in passed.values(b"connection")] == [b"upgrade"]


@pytest.mark.parametrize(
    "name",
    [
        *["X-Forwarded-Host", "X-Forwarded-Uri", "X-Forwarded-Method", "X-Forwarded-For"],
        *["X-Forwarded-Proto", "X-Original-URI", "X-Original-Method", "X_Forwarded_Host"],
        *[
            "Host",
            "Upgrade",
            "Keep-Alive",
            "TE",
            "Expect",
            "Proxy-Authorization",
            "X-Xssguard-Token",
        ],
    ],
)
def test_recipe_lets_no_header_reach_the_site_uninspected(front, upstream, name):
    front.ask("GET", "/a", [(name, ATTACK)])
    assert "alert(1)" not in str(upstream.received)


@pytest.mark.parametrize(
    ("headers", "body"),
    [
        ([("Content-Type", "multipart/form-data; boundary=b")], bytes(2_000_000)),
        ([JSON, ("Content-Encoding", "gzip")], gzip.compress(b"{}")),
        ([FORM], f"text={ATTACK}".encode()),
    ],
    ids=["large", "compressed", "attack-is-not-seen"],
)
def test_recipe_withholds_the_body_and_is_not_refused_for_it(
    front, decider, upstream, headers, body
):
    if "traefik" in front.name:
        # It alone sends the body.
        status = front.ask("POST", "/a", headers, body).status
        assert status == (403 if ATTACK.encode() in body else 200)
        return
    warnings = decider.log().count("announces a body")
    assert front.ask("POST", "/a", headers, body).body == b"ok"
    assert (
        front.ask("POST", "/a", [*headers, ("Transfer-Encoding", "chunked")], chunked(body)).body
        == b"ok"
    )
    assert [request.body for request in upstream.received] == [body, body]
    assert decider.log().count("announces a body") == warnings
