"""What holds alike for the ASGI middleware, the WSGI middleware and the gateway."""

import gzip
import hashlib
import json
import random
import select
from urllib.parse import parse_qs, quote, urlencode

import pytest
from runtime_servers import (
    ATTACK,
    ATTACK_QUERY,
    FORM,
    PNG,
    begin_reply,
    chunked,
    connect,
    exchange,
    message,
    read_reply,
)
from support import CASES

MIB = 1024 * 1024
JSON = ("Content-Type", "application/json")
CHUNKED = ("Transfer-Encoding", "chunked")


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def picture(size):
    # Without "<", chance cannot put markup into it.
    return PNG + random.Random(size).randbytes(size).replace(b"<", b"\0")


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.id)
def test_shared_case(site, case):
    reply = exchange(site.port, case.raw)
    if case.is_attack:
        assert reply.status == 403
    elif reply.status == 101:
        assert case.id == "websocket-handshake"
    else:
        assert reply.json()["sha256"] == sha256(case.raw.partition(b"\r\n\r\n")[2])


def test_refusal_echoes_nothing_and_names_its_alert(site):
    reply = site.ask("GET", f"/shop?{ATTACK_QUERY}", [("Host", "shop.example:8443")])
    incident = reply.headers["x-incident-id"]
    problem = json.loads(reply.body)
    assert (reply.status, problem["incident"], problem["field"]) == (403, incident, "q")
    assert b"shop" not in reply.body
    assert b"alert" not in reply.body
    alert = site.alert_for(reply)
    assert alert["event"]["action"] == "block"
    assert alert["source"]["ip"] == "127.0.0.1"
    assert alert["url"] == {"domain": "shop.example", "path": "/shop"}
    finding = alert["xssguard"]["findings"][0]
    assert (finding["field"], finding["context"]) == ("query:q", "html")


def test_head_is_refused_without_a_body(site):
    with connect(site.port) as connection:
        connection.sendall(message("HEAD", f"/?{ATTACK_QUERY}", [("Connection", "close")]))
        answer = connection.makefile("rb").read()
    assert answer.startswith(b"HTTP/1.1 403")
    assert answer.endswith(b"\r\n\r\n")


def test_attack_split_across_chunks_is_refused(site):
    body = chunked(b"text=<scr", b"ipt>ale", b"rt(1)</script>")
    assert site.ask("POST", "/", [FORM, CHUNKED], body).status == 403


@pytest.mark.parametrize("path", ["/", "/monitor/chunks"])
def test_chunked_body_arrives_whole(site, path):
    reply = site.ask("POST", path, [FORM, CHUNKED], chunked(b"text=good", b"+morning"))
    assert reply.json()["body"] == "text=good+morning"


def test_compressed_body_arrives_compressed(site):
    body = gzip.compress(b'{"text": "good morning"}')
    reply = site.ask("POST", "/", [JSON, ("Content-Encoding", "gzip")], body)
    assert reply.json()["sha256"] == sha256(body)


@pytest.mark.parametrize("upgrade", ["websocket", "h2c", "other"])
def test_upgrade_header_does_not_switch_inspection_off(site, upgrade):
    headers = [("Connection", "Upgrade"), ("Upgrade", upgrade), ("Sec-WebSocket-Version", "13")]
    headers.append(("Sec-WebSocket-Key", "p4Tz8aaaaaaaaaaaaaaaaQ=="))
    assert site.ask("GET", f"/?{ATTACK_QUERY}", headers).status == 403


def test_upload_larger_than_the_text_limit_arrives_whole(site):
    body = picture(17 * MIB)
    assert site.ask("PUT", "/photo", [], body).json()["sha256"] == sha256(body)


def test_attack_behind_a_spooled_upload_is_refused(site):
    body = (
        b'--b\r\nContent-Disposition: form-data; name="photo"; filename="a.png"\r\n\r\n%s\r\n'
        b'--b\r\nContent-Disposition: form-data; name="title"\r\n\r\n%s\r\n--b--\r\n'
    ) % (picture(2 * MIB), ATTACK.encode())
    reply = site.ask("POST", "/", [("Content-Type", "multipart/form-data; boundary=b")], body)
    assert reply.status == 403


def test_declared_size_past_the_limit_is_refused_before_the_body_is_sent(site):
    reply = site.ask("PUT", "/photo", [("Content-Length", 21 * MIB)])
    assert reply.status == 413
    alert = site.alert_for(reply)
    assert alert["xssguard"]["is_attack"] is False
    assert "server.body_bytes" in alert["message"]


def test_chunks_past_the_limit_are_refused(site):
    assert site.ask("PUT", "/photo", [CHUNKED], chunked(picture(20 * MIB))).status == 413


@pytest.mark.parametrize(
    ("body", "status", "setting"),
    [
        (json.dumps({"text": "word " * 1000}), 413, "limits.text_bytes"),
        ("[" * 20 + '"a"' + "]" * 20, 400, "limits.depth"),
    ],
    ids=["size", "depth"],
)
def test_route_limit_refuses_and_names_its_setting(site, body, status, setting):
    reply = site.ask("POST", "/small/a", [JSON], body)
    assert reply.status == status
    assert setting in site.alert_for(reply)["message"]


def test_route_that_allows_gaps_passes_all_of_an_oversized_body(site):
    body = picture(21 * MIB)
    assert site.ask("PUT", "/lenient/photo", [], body).json()["sha256"] == sha256(body)
    alert = site.alert_at("/lenient/photo")
    assert alert["event"]["action"] == "alert"
    assert alert["xssguard"]["gaps"][0]["setting"] == "server.body_bytes"
    assert site.ask("PUT", f"/lenient/other?{ATTACK_QUERY}", [], body).status == 403


def test_slow_clients_are_refused_and_hold_up_nobody(site):
    head = message("POST", "/", [FORM, ("Content-Length", 100_000)], "text=")
    with connect(site.port) as stalled, connect(site.port) as dripping:
        stalled.sendall(head)
        dripping.sendall(head)
        assert site.ask("GET", "/").status == 200
        while not select.select([dripping], [], [], 0.3)[0]:
            dripping.sendall(b"a")
        replies = [read_reply(stalled), read_reply(dripping)]
    assert [reply.status for reply in replies] == [400, 400]
    settings = [site.alert_for(reply)["xssguard"]["gaps"][0]["setting"] for reply in replies]
    assert settings == ["server.body_idle_seconds", "server.body_seconds"]


@pytest.mark.parametrize("prefix", ["", "/monitor"])
def test_event_arrives_before_the_stream_ends(site, prefix):
    with connect(site.port) as connection:
        connection.sendall(message("GET", f"{prefix}/events"))
        response = begin_reply(connection)
        assert response.read(13) == b"data: first\n\n"
        assert not select.select([connection], [], [], 0.05)[0]
        site.ask("GET", "/release")
        assert response.read() == b"data: second\n\n"


def test_monitor_mode_changes_nothing_and_alerts(site):
    body = urlencode({"text": ATTACK})
    echo = site.ask("POST", f"/monitor/a?{ATTACK_QUERY}", [FORM], body).json()
    assert (echo["query"], echo["body"]) == (ATTACK_QUERY, body)
    alert = site.alert_at("/monitor/a")
    assert (alert["event"]["action"], alert["xssguard"]["route"]) == ("alert", "/monitor/*")
    fields = {finding["field"] for finding in alert["xssguard"]["findings"]}
    assert fields >= {"query:q", "form:text"}


def test_monitor_mode_sees_a_body_that_the_application_ignores(site):
    reply = site.ask("POST", "/monitor/ignore-body", [FORM], urlencode({"text": ATTACK}))
    assert reply.body == b"ignored"
    assert site.alert_at("/monitor/ignore-body")["xssguard"]["is_attack"]


def test_monitor_mode_streams(site):
    headers = [("Content-Length", 30 * MIB)]
    reply = site.ask("PUT", "/monitor/first-bytes", headers, b"hello" + b" " * 20_000)
    assert (reply.status, reply.body) == (200, b"hello")


def test_monitor_mode_refuses_no_size_and_calls_the_rest_a_gap(site):
    body = picture(21 * MIB)
    assert site.ask("PUT", "/monitor/photo", [], body).json()["sha256"] == sha256(body)
    assert site.alert_at("/monitor/photo")["xssguard"]["gaps"][0]["kind"] == "too-large"


@pytest.mark.parametrize("framing", ["length", "chunks"])
def test_sanitising_rewrites_only_the_offending_field(site, framing):
    body = b"title=Caf%c3%a9&text=" + quote(f"<b>Hi</b>{ATTACK}").encode()
    headers, body = ([FORM], body) if framing == "length" else ([FORM, CHUNKED], chunked(body))
    echo = site.ask("POST", "/sanitise/a?page=%32", [*headers, ("X-Note", "kept")], body).json()
    assert echo["body"].startswith("title=Caf%c3%a9&text=")
    assert parse_qs(echo["body"])["text"] == ["<b>Hi</b>"]
    assert (echo["query"], echo["headers"]["x-note"]) == ("page=%32", "kept")
    assert echo["headers"]["content-length"] == str(len(echo["body"]))
    assert site.alert_at("/sanitise/a")["event"]["action"] == "sanitise"


def test_sanitising_rewrites_the_query(site):
    echo = site.ask("GET", f"/sanitise/caf%C3%A9?q={quote(f'shoes{ATTACK}')}&n=1").json()
    assert (echo["path"], echo["query"]) == ("/sanitise/café", "q=shoes&n=1")


def test_forged_forwarded_for_does_not_change_the_sender(site):
    reply = site.ask("GET", f"/?{ATTACK_QUERY}", [("X-Forwarded-For", "203.0.113.9")])
    assert site.alert_for(reply)["source"]["ip"] == "127.0.0.1"


def test_no_secret_reaches_a_log_an_alert_or_a_metric(site):
    headers = [
        ("Cookie", f"session=hush1; theme=hush2{quote(ATTACK)}; hush3{quote(ATTACK)}"),
        ("Authorization", "Bearer hush4"),
        ("Referer", f"http://localhost/?access_token=hush5&{ATTACK_QUERY}"),
    ]
    nested = json.dumps({"password": "hush6", "text": ATTACK})
    body = urlencode({"password": f"hush7{ATTACK}", "api_key": "hush8", "state": nested})
    reply = site.ask("POST", f"/login?token=hush9&{ATTACK_QUERY}", [FORM, *headers], body)
    fields = {finding["field"] for finding in site.alert_for(reply)["xssguard"]["findings"]}
    assert fields >= {"form:password", "cookie:theme", "query:q"}
    assert "hush" not in site.log() + (site.metrics_text() if site.admin_port else "")
