"""Each test runs on SQLite and on PostgreSQL."""

import csv
import hashlib
import io
from pathlib import Path

import pytest
from alembic import command
from alembic.config import Config
from consoles import alert_for, request_with, texts
from scan_helpers import run
from sqlalchemy import create_engine, text

from xssguard.console.store import database as database_module
from xssguard.console.store import users
from xssguard.console.store.credentials import Kind
from xssguard.console.store.database import Database, now

FOR_ANALYSTS = [
    ("/alerts/label", {"id": 1, "label": "attack"}),
    ("/review/1", {"label": "benign"}),
    ("/history/1/undo", {}),
]
FOR_ADMINS = [
    ("/setup", {"name": "web-9"}),
    ("/setup", {"revoke": "admin", "confirmed": 1}),
    ("/team", {"change": "add", "name": "new", "role": "admin"}),
    ("/team", {"change": "role", "name": "new", "role": "viewer"}),
    ("/policy", {"cure": '{"route": "/a", "field": "form:a", "type": "watch", "reason": ""}'}),
    ("/policy/0", {"restore": 1}),
    ("/instances", {"forget": "web-1"}),
]


def changes(operator):
    return list(csv.DictReader(io.StringIO(operator.get("/history.csv").text.lstrip("\ufeff"))))


@pytest.mark.parametrize(
    ("role", "allowed"),
    [("viewer", []), ("analyst", FOR_ANALYSTS), ("admin", FOR_ANALYSTS + FOR_ADMINS)],
)
def test_each_role_may_change_only_its_share(operator_of_each, colleague, role, allowed):
    operator_of_each.ingest(alert_for(request_with()))
    user = colleague("second", role)
    for path, form in FOR_ANALYSTS + FOR_ADMINS:
        before, answer = changes(user), user.submit(path, **form)
        assert answer.status_code == (200 if (path, form) in allowed else 403), path
        assert answer.status_code == 200 or changes(user) == before
    for path in ("/", "/alerts", "/alerts/1", "/review", "/setup", "/history", "/alerts.csv"):
        assert user.get(path).status_code == 200
    assert user.get("/team").status_code == (200 if role == "admin" else 403)
    assert ("Attack" in texts(user.get("/alerts/1"), "button")) is (role != "viewer")


def test_the_history_says_who_did_what(operator_of_each, colleague):
    operator_of_each.ingest(alert := alert_for(request_with()))
    analyst = colleague("=second", "analyst")
    page = analyst.submit("/alerts/label", id=1, label="attack", back="/alerts/1")
    assert "Marked as attack, by =second, just now" in texts(page, "p")
    assert [(row["operator"], row["change"]) for row in changes(analyst)[:2]] == [
        ("'=second", f"Marked as attack: {alert.id}"),
        ("'=second", "Made the ingest token =second"),
    ]


def test_removing_a_person_ends_their_sessions_and_shows_their_tokens(operator_of_each, colleague):
    admin, leaver = operator_of_each, colleague("leaver", "admin")
    asked = admin.submit("/team", change="remove", name="leaver")
    assert "revoke them under Set-up: leaver." in texts(asked, ".warning")[0]
    assert leaver.get("/").url.path == "/"
    page = admin.submit("/team", change="remove", name="leaver", confirmed=1)
    assert texts(page, ".badge") == ["Its maker was removed"]
    assert leaver.get("/").url.path == "/login"
    assert leaver.post("/login", data={"password": leaver.password}).status_code == 401
    admin.submit("/team", change="add", name="leaver", role="viewer")
    assert leaver.get("/").url.path == "/login"


def test_the_last_admin_stays(operator_of_each):
    for form in ({"change": "remove", "confirmed": 1}, {"change": "role", "role": "viewer"}):
        answer = operator_of_each.submit("/team", name="admin", **form)
        assert (answer.status_code, "the only admin" in answer.text) == (400, True)


def test_the_one_password_of_an_older_database_becomes_the_first_admins(location):
    engine = create_engine(database_module._url(location, may_create=True))
    config = Config()
    config.set_main_option("script_location", str(database_module._MIGRATIONS))
    with engine.begin() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "0001")
        row = {"digest": hashlib.sha256(b"old").hexdigest(), "created": now()}
        connection.execute(
            text("INSERT INTO credentials VALUES (:digest, 'password', '', :created)"), row
        )
    engine.dispose()
    database = Database(location)
    assert users.holder(database, Kind.PASSWORD, "old")[:2] == ("admin", "admin")
    database.close()


def test_the_commands(tmp_path):
    def console(*words):
        return run("console", *words, "--database", "c.db", cwd=tmp_path)

    status, _, complaint = console("password")
    assert (status, "No console has used" in complaint) == (2, True)
    assert not Path(tmp_path, "c.db").exists()
    console("user", "add", "first", "--role", "admin")
    _, password, _ = console("user", "add", "Second", "--role", "analyst")
    database = Database(tmp_path / "c.db")
    assert users.holder(database, Kind.PASSWORD, password.strip())[:2] == ("second", "analyst")
    database.close()
    assert console("user", "remove", "second")[0] == 0
    assert console("user", "list")[1].split() == ["admin", "first"]
