"""The JSON API, and forward-auth without a proxy."""

import base64
import gzip
import json
from urllib.parse import quote

import pytest
from runtime_servers import ATTACK, ATTACK_QUERY, FORM, serve
from support import ROOT

RECIPES = ROOT / "examples/proxies"
ROUTES = """
[[routes]]
path = "/monitor/*"
mode = "monitor"

[[routes]]
path = "/hooks"
methods = ["POST"]
mode = "monitor"

[[routes]]
path = "/sanitise/*"
mode = "sanitise"

[[routes]]
path = "/small/*"
limits = { text_bytes = 2000 }
"""
JSON = ("Content-Type", "application/json")


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    config = (RECIPES / "xssguard.toml").read_text().replace("version = 1", "") + ROUTES
    with serve(tmp_path_factory.mktemp("service"), config=config, admin=False) as server:
        yield server


def call(service, path, question):
    return service.ask("POST", path, [JSON], json.dumps(question))


def test_check_explains_an_attack_and_passes_honest_text(service):
    answer = call(service, "/v1/check", {"text": ATTACK, "context": "html"}).json()
    assert (answer["action"], answer["is_attack"]) == ("block", True)
    assert answer["findings"][0]["context"] == "html"
    answer = call(service, "/v1/check", {"text": "good morning"}).json()
    assert (answer["action"], answer["findings"], answer["incident"]) == ("allow", [], None)


def test_half_a_surrogate_pair_gets_a_verdict(service):
    assert call(service, "/v1/check", {"text": f"\ud83d{ATTACK}"}).json()["is_attack"]
    question = {"target": "/", "headers": {"x-\ud83d": f"\ud83d{ATTACK}"}}
    assert call(service, "/v1/inspect", question).json()["is_attack"]


def test_inspect_takes_a_binary_body(service):
    question = {
        "method": "POST",
        "target": "/",
        "headers": [JSON, ("Content-Encoding", "gzip")],
        "body_base64": base64.b64encode(gzip.compress(json.dumps({"a": ATTACK}).encode())).decode(),
    }
    assert call(service, "/v1/inspect", question).json()["findings"][0]["field"] == "json:a"


def test_inspect_returns_the_sanitised_request(service):
    question = {"target": f"/sanitise/a?q={quote(f'shoes{ATTACK}')}"}
    answer = call(service, "/v1/inspect", question).json()
    assert (answer["action"], answer["sanitised"]["target"]) == ("sanitise", "/sanitise/a?q=shoes")


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/check", '{"hush": "hush"}'),
        ("/v1/check", '{"text": "a", "context": "hush"}'),
        ("/v1/check", '{"text": hush'),
        ("/v1/inspect", '{"target": "/", "body_base64": "hush!"}'),
        ("/v1/inspect", '{"target": "/", "headers": {"hush": 1}}'),
        ("/v1/inspect", '{"target": "/", "body": "hush", "body_base64": "aGk="}'),
    ],
)
def test_bad_question_is_not_echoed(service, path, body):
    reply = service.ask("POST", path, [JSON], body)
    assert reply.status == 422
    assert b"hush" not in reply.body


def test_question_without_a_json_type_is_told_so(service):
    reply = service.ask("POST", "/v1/check", [FORM], '{"text": "a"}')
    assert (reply.status, b"application/json" in reply.body) == (422, True)


def test_oversized_question_is_refused_unread(service):
    assert service.ask("POST", "/v1/check", [JSON, ("Content-Length", 10**10)]).status == 413


def test_openapi_health_and_metrics(service):
    assert set(service.ask("GET", "/openapi.json").json()["paths"]) == {"/v1/check", "/v1/inspect"}
    assert b"//" not in service.ask("GET", "/docs").body
    assert service.ask("GET", "/healthz").body == b"ok\n"
    assert b'xssguard_gaps_total{kind="failure"} 0.0' in service.ask("GET", "/metrics").body
    before = service.metric("xssguard_requests_total", channel="api")
    call(service, "/v1/check", {"text": "a"})
    assert service.metric("xssguard_requests_total", channel="api") == before + 1


@pytest.mark.parametrize(
    ("headers", "body", "status"),
    [
        ([("X-Forwarded-Uri", "/a?q=shoes")], "", 200),
        ([("X-Original-URI", f"/a?{ATTACK_QUERY}")], "", 403),
        ([("X-Forwarded-Uri", "/"), FORM], f"a={ATTACK}", 403),
        ([("X-Forwarded-Uri", "/"), FORM], "a=shoes", 200),
        ([("X-Forwarded-Uri", "/small/a"), FORM], "a=" + "shoes+" * 1000, 403),
        ([("X-Forwarded-Uri", f"/sanitise/a?{ATTACK_QUERY}")], "", 403),
        ([("X-Forwarded-Uri", "/monitor/a"), ("X-Original-URI", f"/?{ATTACK_QUERY}")], "", 403),
        ([("X-Forwarded-Uri", f"/?{ATTACK_QUERY}"), ("X-Original-URI", "/monitor/a")], "", 403),
        ([("X-Forwarded-Uri", f"/?{ATTACK_QUERY}"), ("X-Forwarded-Uri", "/")], "", 403),
        ([("X-Forwarded-Uri", "/"), JSON, ("Content-Length", 5 * 10**9)], "", 200),
        ([], "", 403),
        ([("X-Forwarded-Uri", "/"), ("X-Original-Method", ATTACK)], "", 403),
        ([("X-Forwarded-Uri", "/"), ("X-Original-URI", f"/monitor/a?{ATTACK_QUERY}")], "", 403),
    ],
    ids=[
        *["honest", "original-uri", "body", "honest-body", "gap", "cannot-rewrite"],
        *["forged-forwarded", "forged-original", "repeated", "withheld-body", "no-target"],
        *["stray-method", "stray-target"],
    ],
)
def test_forward_auth(service, headers, body, status):
    assert service.ask("GET", "/forward-auth", headers, body).status == status


def test_confusing_headers_do_not_reach_a_laxer_route(service):
    forged = [("X-Original-URI", "/"), ("X-Original-URI", "/monitor/a")]
    headers = [("X-Forwarded-Uri", "/strict"), *forged]
    alert = service.alert_for(service.ask("GET", "/forward-auth", headers))
    assert alert["url"]["path"] == "/strict"
