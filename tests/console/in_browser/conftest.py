"""The real command in Chromium: on SQLite, and on PostgreSQL behind nginx with TLS."""

import re
import subprocess
from contextlib import ExitStack, closing
from urllib.parse import urlencode

import pytest
from browsing import SHELL, chromium
from consoles import console, new_database, send
from runtime_servers import PATIENCE, Server, free_port
from selectolax.lexbor import LexborHTMLParser
from support import ROOT, need_program

from xssguard.console.store import schema, users
from xssguard.console.store.database import Database

KEPT = (schema.users, schema.credentials, schema.settings)


def tls_proxy(folder, port, backend):
    """With the guide's own lines."""
    subprocess.run(
        [
            *(need_program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes"),
            *("-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"),
            *("-keyout", "console.key", "-out", "console.pem"),
        ],
        cwd=folder,
        check=True,
        capture_output=True,
    )
    [recipe] = re.findall(r"(?s)```nginx\n(.*?)```", (ROOT / "docs/guides/console.md").read_text())
    recipe = recipe.replace("443", f"127.0.0.1:{port}").replace(":8090", f":{backend.port}")
    kinds = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
    temporary = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/pid; events {{}}\n"
        f"http {{ access_log off; {temporary}\n{recipe}}}"
    )
    command = [need_program("nginx"), "-e", "stderr", "-p", folder, "-c", "nginx.conf"]
    return Server(folder, command, port)


class Tab:
    """One operator's browser."""

    def __init__(self, context, url, password):
        self.page, self.url, self.password = context.new_page(), url, password
        self.open("/playground").log_in()

    def log_in(self):
        self.page.fill("[name=password]", self.password)
        return self.click("button.primary")

    def open(self, path, **query):
        self.answer = self.page.goto(self.url + path + (f"?{urlencode(query)}" if query else ""))
        return self

    def click(self, *controls):
        for control in controls:
            with self.page.expect_navigation() as navigation:
                self.page.click(control)
            self.answer = navigation.value
        return self

    def texts(self, selector):
        found = "(wanted) => [...document.querySelectorAll(wanted)].map((each) => each.innerText)"
        return [" ".join(text.split()) for text in self.page.evaluate(found, selector)]

    def peek(self, path, selector, **query):
        """What a page holds, with this session but undrawn, to check on what a test has done."""
        page = LexborHTMLParser(self.page.request.get(self.url + path, params=query).text())
        return [" ".join(node.text().split()) for node in page.css(selector)]

    def alert(self, alert):
        return self.open("/alerts", q=alert.id)

    def senders(self, **search):
        return sorted(self.peek("/alerts", ".alerts .where > :last-child", **search))


class Deployment:
    def __init__(self, stack, browser, folder, location, has_proxy):
        options = ["--trusted-proxy", "127.0.0.1"] * has_proxy
        self.server = stack.enter_context(console(folder, "--database", location, *options))
        self.url, self.folder = self.server.url, folder
        self.env = {"XSSGUARD_CONSOLE_TOKEN": self.server.token}
        if has_proxy:
            proxy = stack.enter_context(tls_proxy(folder, free_port(), self.server))
            self.url = f"https://127.0.0.1:{proxy.port}"
            self.env["SSL_CERT_FILE"] = str(folder / "console.pem")
        self.database = stack.enter_context(closing(Database(location)))
        self._stack, self._browser = stack, browser
        self.admin = self.tab(self.server.password)
        self.analyst, self.viewer = (
            self.tab(users.add(self.database, role.value, role, "test"))
            for role in (users.Role.ANALYST, users.Role.VIEWER)
        )

    def tab(self, password):
        context = self._stack.enter_context(self._browser.new_context(ignore_https_errors=True))
        context.set_default_timeout(PATIENCE * 1000)
        return Tab(context, self.url, password)

    def send(self, *alerts):
        send(self.server, alerts)
        return alerts

    def empty(self):
        with self.database.writing() as connection:
            for table in schema.metadata.sorted_tables:
                if table not in KEPT:
                    connection.execute(table.delete())


@pytest.fixture(scope="package", params=["sqlite", "postgresql-behind-tls"])
def deployment(request, browser, tmp_path_factory):
    folder, is_plain = tmp_path_factory.mktemp("console"), request.param == "sqlite"
    location = (
        str(folder / "c.db") if is_plain else new_database(request.getfixturevalue("postgresql"))
    )
    with ExitStack() as stack:
        yield Deployment(stack, browser, folder, location, has_proxy=not is_plain)


@pytest.fixture(scope="package")
def browser():
    with chromium(SHELL) as browser:
        yield browser


@pytest.fixture
def site(deployment):
    deployment.empty()
    return deployment
