"""Against oidc-provider, a certified implementation."""

import os
from pathlib import Path

import pytest
from consoles import console
from runtime_servers import Server, free_port
from support import need_program

from xssguard.console.store import users
from xssguard.console.store.database import Database

PROVIDER = Path(__file__).with_name("frameworks") / "provider.mjs"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    modules = Path(os.environ.get("XSSGUARD_FRAMEWORKS", "node_modules"))
    if not (modules / "oidc-provider").is_dir():
        pytest.skip("set XSSGUARD_FRAMEWORKS to the node_modules that .ci/run installs")
    folder, port = tmp_path_factory.mktemp("sign-on"), free_port()
    options = ["--oidc-issuer", f"http://127.0.0.1:{port}", "--oidc-client-id", "console"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XSSGUARD_OIDC_SECRET", "for-tests")
        with console(folder, *options) as server:
            database = Database(folder / "xssguard/console.db")
            users.add(database, "analyst@shop.example", users.Role.ANALYST, "test")
            database.close()
            command = [need_program("node"), PROVIDER, modules, port, f"{server.url}/sign-on/done"]
            with Server(folder, command, port):
                yield server


@pytest.mark.parametrize(
    ("login", "path", "shown"),
    [
        ("Analyst@shop.example", "/history", "analyst@shop.example\nanalyst"),
        ("stranger@shop.example", "/login", "is not a user of this console"),
        ("analyst@shop.example unverified", "/login", "has not verified"),
    ],
)
def test_only_a_known_and_verified_address_gets_in(server, browser, login, path, shown):
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(f"{server.url}/history")
        page.click("text=single sign-on")
        page.fill("[name=login]", login)
        page.fill("[name=password]", "any")
        page.click("button[type=submit]")
        page.click("text=Continue")
        page.wait_for_url(f"{server.url}/**")
        assert shown in page.inner_text("body")
        page.goto(f"{server.url}/history")
        assert page.url.startswith(server.url + path)


def test_an_answer_that_this_browser_did_not_ask_for_is_refused(server):
    reply = server.ask("GET", "/sign-on/done?code=a&state=b")
    assert (reply.status, "xssguard_session" in str(reply.headers)) == (401, False)
