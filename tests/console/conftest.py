import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from browsing import SHELL, chromium
from consoles import default_guard, lines, new_database
from fastapi.testclient import TestClient
from selectolax.lexbor import LexborHTMLParser
from support import need_program

from xssguard.console.app import build_app
from xssguard.console.site import Site
from xssguard.console.store import users
from xssguard.console.store.credentials import issue_token
from xssguard.console.store.database import Database
from xssguard.detect.bundle import Bundle


@pytest.fixture(scope="package")
def postgresql():
    """A server of our own, on a socket in a private folder."""
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    programs = Path(installed[-1] if installed else need_program("initdb")).parent
    # PostgreSQL refuses to run as root.
    user = "postgres" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="xssguard-pg-") as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, capture_output=True)

        run("initdb", "--username=test", "--auth=trust", "--encoding=UTF8", "--no-sync")
        run("pg_ctl", "-l", "log", "-o", f"-k {folder} -c listen_addresses=", "start")
        try:
            yield f"postgresql://test@/{{}}?host={folder}"
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


@pytest.fixture(params=["sqlite", "postgresql"])
def location(request, tmp_path):
    if request.param == "sqlite":
        return str(tmp_path / "console.db")
    return new_database(request.getfixturevalue("postgresql"))


@pytest.fixture
def database(location):
    database = Database(location)
    yield database
    database.close()


class Operator(TestClient):
    """Logged in to a console in this process."""

    def __init__(self, database, runs, name="admin", role="admin"):
        self.site = Site(database, default_guard(), Bundle.load(), runs)
        super().__init__(build_app(self.site), client=("198.51.100.7", 1))
        self.password = users.add(database, name, users.Role(role), "test")
        self.bearer = {"Authorization": f"Bearer {issue_token(database, name, name)}"}
        self.reports = f"/reports/{self.app.state.report_key}"
        page = self.post("/login", data={"password": self.password, "back": "/playground"})
        self.token = LexborHTMLParser(page.text).css_first("[name=token]").attributes["value"]

    def ingest(self, *alerts):
        return self.post("/api/alerts", content=lines(alerts), headers=self.bearer).json()

    def submit(self, path, **fields):
        return self.post(path, data={"token": self.token, **fields})


@pytest.fixture
def operator(tmp_path):
    database = Database(tmp_path / "console.db")
    with Operator(database, tmp_path / "runs") as client:
        yield client
    database.close()


@pytest.fixture
def operator_of_each(database, tmp_path):
    with Operator(database, tmp_path / "runs") as client:
        yield client


@pytest.fixture
def colleague(operator_of_each, tmp_path):
    return lambda name, role: Operator(operator_of_each.site.database, tmp_path, name, role)


@pytest.fixture(scope="module")
def browser():
    """It can reach nothing but loopback."""
    with chromium(SHELL) as browser:
        yield browser
