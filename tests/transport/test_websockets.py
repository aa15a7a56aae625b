import json

import pytest
from runtime_servers import ATTACK, ATTACK_QUERY, PNG, serve, uvicorn
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect


@pytest.fixture(params=["asgi", "gateway"])
def site(request):
    return request.getfixturevalue(request.param)


def open_socket(site, target, **options):
    return connect(f"ws://127.0.0.1:{site.port}{target}", proxy=None, **options)


def test_honest_messages_pass_both_ways(site):
    with open_socket(site, "/chat?token=hush", subprotocols=["v1", "v2"]) as socket:
        assert socket.subprotocol == "v2"
        assert socket.response.headers["set-cookie"] == "room=7"
        for content in ["Grüße, 1 < 2", "", PNG + bytes(range(128, 256)), "word " * 100_000]:
            socket.send(content)
            assert socket.recv(30) == content
        socket.send("bye")
        with pytest.raises(ConnectionClosed) as closed:
            socket.recv(30)
    assert (closed.value.rcvd.code, closed.value.rcvd.reason) == (4002, "see you")
    assert "hush" not in site.log()


@pytest.mark.parametrize(
    "content",
    [
        ATTACK,
        json.dumps({"text": ATTACK}).replace("<", r"\u003c"),
        ATTACK.encode(),
        ["<scr", ATTACK[4:]],
    ],
    ids=["text", "json", "binary-frame", "fragments"],
)
@pytest.mark.parametrize("path", ["/chat", "/sanitise/chat"])
def test_attack_closes_the_socket_and_is_not_delivered(site, path, content):
    with open_socket(site, path) as socket:
        socket.send(content)
        with pytest.raises(ConnectionClosed) as closed:
            socket.recv(30)
    assert closed.value.rcvd.code == 1008
    assert closed.value.rcvd.reason.startswith("Incident: ")
    alert = site.alert_at(path)
    assert (alert["xssguard"]["channel"], alert["event"]["action"]) == ("websocket", "block")


def test_message_past_the_limit_closes_as_too_big(site):
    with open_socket(site, "/small/chat") as socket:
        socket.send("word " * 1000)
        with pytest.raises(ConnectionClosed) as closed:
            socket.recv(30)
    assert closed.value.rcvd.code == 1009


def test_monitor_mode_delivers_the_attack_and_alerts(site):
    with open_socket(site, "/monitor/chat") as socket:
        socket.send(ATTACK)
        assert socket.recv(30) == ATTACK
    assert site.alert_at("/monitor/chat")["event"]["action"] == "alert"


def test_handshake_is_inspected(site):
    with pytest.raises(InvalidStatus) as refused:
        open_socket(site, f"/chat?{ATTACK_QUERY}")
    assert refused.value.response.status_code == 403
    assert site.alert_for(refused.value.response)["xssguard"]["is_attack"]


def test_the_sites_own_refusal_reaches_the_client(site):
    with pytest.raises(InvalidStatus) as refused:
        open_socket(site, "/denied")
    response = refused.value.response
    assert (response.status_code, response.body) == (401, b"Log in first")


def test_gateway_declines_compression_so_no_message_outgrows_its_bytes(gateway):
    with open_socket(gateway, "/chat", compression="deflate") as socket:
        assert "permessage-deflate" in socket.request.headers["sec-websocket-extensions"]
        assert socket.protocol.extensions == []


def test_gateway_takes_a_handshake_with_a_large_cookie(tmp_path):
    env = {"WEBSOCKETS_MAX_LINE_LENGTH": "65536"}
    cookie = {"Cookie": "session=" + "a1b2c3" * 1500}
    with (
        uvicorn(tmp_path, "runtime_sites:asgi_site", "--factory", env=env) as site,
        serve(tmp_path, site.url) as gateway,
        open_socket(gateway, "/chat", additional_headers=cookie) as socket,
    ):
        socket.send("hello")
        assert socket.recv(30) == "hello"


def test_shutdown_tells_clients_to_reconnect(tmp_path, unguarded):
    with serve(tmp_path, unguarded.url) as gateway, open_socket(gateway, "/chat") as socket:
        gateway.process.terminate()
        with pytest.raises(ConnectionClosed) as closed:
            socket.recv(30)
        assert (closed.value.rcvd.code, gateway.process.wait(30)) == (1012, 0)
        assert "ERROR" not in gateway.log()
