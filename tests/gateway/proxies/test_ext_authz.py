"""What Envoy's documentation says that its filter sends. No test runs Envoy itself."""

import re

import pytest
from proxy_servers import TOKEN
from runtime_servers import ATTACK, ATTACK_QUERY, FORM, PNG

from xssguard.gateway.proxies.recipe_files import Recipe, write_recipe

WHOLE, PARTIAL = (("x-envoy-auth-partial-body", word) for word in ("false", "true"))
UPGRADE = [("Connection", "Upgrade"), ("Upgrade", "websocket")]


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    """Takes the prefix, the limit and the added headers from the recipe."""
    [path, _] = write_recipe(Recipe.ENVOY, tmp_path_factory.mktemp("envoy"))
    recipe = path.read_text()
    [prefix] = re.findall(r"path_prefix: (.*)", recipe)
    added = dict(re.findall(r'\{key: (.*), value: "(.*)"\}', recipe))
    assert re.findall(r"max_request_bytes: (\d+)", recipe) == [added["x-xssguard-limit"]]
    assert all(f"- {name}\n" in recipe for name in added)

    def ask(service, method, target, headers=(), body=b"", length=""):
        values = {"%REQ(content-length)%": length, "%ENVIRONMENT(XSSGUARD_SERVICE_TOKEN)%": TOKEN}
        ours = [(name, values.get(value, value)) for name, value in added.items()]
        return service.ask(method, prefix + target, [*headers, *ours], body)

    return ask


@pytest.mark.parametrize(
    ("asked", "status"),
    [
        (("GET", "/?q=shoes"), 200),
        (("GET", "/chat", UPGRADE), 200),
        (("OPTIONS", "*"), 200),
        (("POST", "/a", [FORM, WHOLE], "a=shoes", 7), 200),
        (("POST", f"/hooks?{ATTACK_QUERY}"), 200),
        (("GET", f"/hooks?{ATTACK_QUERY}"), 403),
        (("GET", f"/?{ATTACK_QUERY}", [("X-Forwarded-Uri", "/monitor/a")]), 403),
        (("GET", f"/ext-authz/monitor/a?{ATTACK_QUERY}"), 403),
        (("GET", f"/../healthz?{ATTACK_QUERY}"), 403),
        (("PATCH", "/a", [FORM, WHOLE], f"a={ATTACK}"), 403),
        (("POST", "/a", [FORM, PARTIAL], "a=shoes"), 413),
        (("POST", "/a", [FORM, WHOLE, PARTIAL], "a=shoes"), 413),
        (("POST", "/a", [FORM, WHOLE], "a=shoes", 8), 413),
        (("PUT", "/a", [WHOLE], PNG.ljust(1024 * 1024, b"\0")), 413),
        (("POST", "/a", [FORM, *UPGRADE]), 413),
        (("POST", "/lenient/a", [FORM, PARTIAL], "a=shoes"), 200),
        (("POST", "/lenient/a", [FORM, PARTIAL], f"a={ATTACK}"), 403),
        (("GET", "/crash"), 500),
    ],
)
def test_status(ask, decider, asked, status):
    reply = ask(decider, *asked)
    assert reply.status == status
    assert status == 200 or reply.headers["x-incident-id"].encode() in reply.body


def test_alert_names_the_clients_request(ask, decider):
    reply = ask(decider, "PUT", f"/a%2Fb?{ATTACK_QUERY}", [("Host", "shop.example")])
    alert = decider.alert_for(reply)
    assert (alert["url"]["domain"], alert["http"]["request"]["method"]) == ("shop.example", "PUT")
    assert alert["url"]["path"].startswith("/a")


def test_slow_inspection_is_no_failure(ask, strained_decider):
    assert ask(strained_decider, "GET", "/endless").status == 429
