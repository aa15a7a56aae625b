"""Routes under SCRIPT_NAME and root_path, behind real servers."""

import json

import pytest
from runtime_servers import ATTACK, FORM, gunicorn, uvicorn, write_config
from websockets.sync.client import connect

POLICY = """
[[routes]]
path = "/own/*"
fields = { "form:text" = "ignore", "json:text" = "ignore" }

[[routes]]
path = "/shop/full/*"
fields = { "form:text" = "ignore" }

[[routes]]
path = "/sanitise/*"
mode = "sanitise"
fields = { "form:kept" = "ignore" }
"""


@pytest.fixture(scope="module")
def under_root_path(tmp_path_factory):
    folder = tmp_path_factory.mktemp("root-path")
    env = {"SITE_CONFIG": str(write_config(folder, POLICY))}
    options = ["--factory", "--root-path=/shop"]
    with uvicorn(folder, "runtime_sites:guarded_asgi_site", *options, env=env) as server:
        # The proxy in front has taken the prefix off.
        yield server, ""


@pytest.fixture(scope="module")
def under_script_name(tmp_path_factory):
    folder = tmp_path_factory.mktemp("script-name")
    env = {"SITE_CONFIG": str(write_config(folder, POLICY)), "SCRIPT_NAME": "/shop"}
    with gunicorn(folder, "runtime_sites:guarded_wsgi_site()", env=env) as server:
        yield server, "/shop"


@pytest.fixture(params=["under_root_path", "under_script_name"])
def post(request):
    server, prefix = request.getfixturevalue(request.param)
    return lambda path, body: server.ask("POST", prefix + path, [FORM], body)


def test_a_route_matches_with_the_mount_or_without(post):
    paths = ["/own/a", "/full/a", "/other/a", "/other/own/a"]
    assert [post(path, f"text={ATTACK}").status for path in paths] == [200, 200, 403, 403]


def test_a_sanitised_request_keeps_its_route(post):
    body = post("/sanitise/a", f"text=shoes{ATTACK}&kept={ATTACK}").json()["body"]
    assert body == f"text=shoes&kept={ATTACK}"


def test_a_binary_message_keeps_its_handshakes_route(under_root_path):
    with connect(f"ws://127.0.0.1:{under_root_path[0].port}/own/chat", proxy=None) as socket:
        content = json.dumps({"text": ATTACK}).encode()
        socket.send(content)
        assert socket.recv(30) == content
