"""Each test runs on SQLite and on PostgreSQL."""

import csv
import io
import re
from pathlib import Path

import pytest
from consoles import alert_for, copies, request_with, texts
from scan_helpers import run
from selectolax.lexbor import LexborHTMLParser

from xssguard.console.store import policies, proposals, schema, users
from xssguard.console.store.credentials import Kind
from xssguard.console.store.database import Database
from xssguard.policy.issued import TypeCure, id_of

CURE = TypeCure(route="/a", field="form:a", type="watch", reason="")
# Every route that takes anything but GET, with the least role for it and forms that would work.
FORMS = {
    "/playground": ("viewer", [{"text": "a"}]),
    "/alerts/1/exception": ("viewer", [{"text": "a"}]),
    "/review/1": ("analyst", [{"label": "benign"}, {"label": "remove"}]),
    "/alerts/label": ("analyst", [{"id": 1, "label": "attack"}]),
    "/history/1/undo": ("analyst", [{}]),
    "/alerts/1/cure": ("admin", [{}]),
    "/setup": ("admin", [{"name": "web-9"}, {"revoke": "admin", "confirmed": 1}]),
    "/team": ("admin", [{"change": "add", "name": "new", "role": "admin"}]),
    "/policy/proposals": ("admin", [{"id": 1, "decision": "accept"}]),
    "/policy": ("admin", [{"remove": id_of(CURE)}, {"restore": 1, "seen": 9}]),
    "/instances": ("admin", [{"forget": "web-1"}]),
}
OPEN = {"/login", "/logout", "/api/alerts", "/api/instances", "/api/proposals", "/reports/x"}


def changes(operator):
    return list(csv.DictReader(io.StringIO(operator.get("/history.csv").text.lstrip("\ufeff"))))


def everything_in(database):
    with database.reading() as connection:
        tables = schema.metadata.sorted_tables
        return {table.name: set(connection.execute(table.select())) for table in tables}


def report(**more):
    counts = dict.fromkeys(("policy", "declined", "requests", "refused", "dropped"), 0)
    texts = dict.fromkeys(("name", "process", "release", "model", "mode"), "web-1")
    return texts | counts | more


@pytest.mark.parametrize("role", ["ingest token", "viewer", "analyst", "admin"])
def test_each_role_may_change_only_its_share(operator_of_each, colleague, role):
    admin, database = operator_of_each, operator_of_each.site.database
    paths = admin.app.openapi()["paths"]
    changing = {path.format(number=1, key="x") for path in paths if set(paths[path]) != {"get"}}
    assert changing == {*FORMS, *OPEN}, "add the new route to FORMS"
    admin.ingest(alert_for(request_with()))
    admin.submit("/alerts/label", id=1, label="attack")
    admin.post("/api/instances", json=report(), headers=admin.bearer)
    policies.add(database, [CURE], "admin")
    proposals.add(database, [CURE.model_copy(update={"route": "/b"})], "admin")
    page = LexborHTMLParser(admin.get("/alerts/1/exception").text)
    previewed = page.css_first("[name=previewed]").attributes["value"]

    user = colleague("second", "viewer" if role == "ingest token" else role)
    if role == "ingest token":
        user.headers.update(user.bearer)
        user.cookies = {"xssguard_session": user.bearer["Authorization"].split()[1]}
    ranks = ["ingest token", *users.Role]
    for path, (least, forms) in FORMS.items():
        for form in forms:
            before, answer = everything_in(database), user.submit(path, previewed=previewed, **form)
            is_allowed = ranks.index(role) >= ranks.index(least)
            is_refused = answer.status_code == 403 or answer.url.path == "/login"
            assert (answer.status_code == 200 and not is_refused) if is_allowed else is_refused, (
                path
            )
            is_changed = is_allowed and least != "viewer" and "undo" not in path
            assert (everything_in(database) != before) is is_changed, path
    before = everything_in(database)
    for path in (path for path in paths if "get" in paths[path]):
        user.get(path.format(number=1, name="x"))
    assert everything_in(database) == before


def test_what_an_ingest_token_sends_changes_no_policy_and_no_mark(operator_of_each):
    admin, database = operator_of_each, operator_of_each.site.database
    admin.ingest(alert := alert_for(request_with()))
    admin.submit("/alerts/label", id=1, label="attack")
    before = everything_in(database)
    admin.ingest(alert.model_copy(update={"sender": "192.0.2.99"}))
    sent = {
        "/api/instances": report(uses={"0" * 16: 5}),
        "/api/proposals": {"cures": [CURE.model_dump()]},
    }
    for path, body in sent.items():
        assert admin.post(path, json=body).status_code == 401
        assert admin.post(path, json=body, headers=admin.bearer).is_success
    after = everything_in(database)
    assert {name for name in after if after[name] != before[name]} == {"processes", "proposals"}


def test_the_history_says_who_did_what(operator_of_each, colleague):
    operator_of_each.ingest(alert := alert_for(request_with()))
    analyst = colleague("=second", "analyst")
    page = analyst.submit("/alerts/label", id=1, label="attack", back="/alerts/1")
    assert any(text.startswith("Marked as attack, by =second, ") for text in texts(page, "p"))
    assert [(row["operator"], row["change"]) for row in changes(analyst)[:2]] == [
        ("'=second", f"Marked as attack: {alert.id}"),
        ("'=second", "Made the ingest token =second"),
    ]


def test_a_name_that_is_used_again_inherits_no_session(operator_of_each, colleague):
    admin, leaver = operator_of_each, colleague("leaver", "admin")
    admin.submit("/team", change="remove", name="leaver", confirmed=1)
    admin.submit("/team", change="add", name="leaver", role="viewer")
    assert leaver.get("/").url.path == "/login"


def test_marks_are_undone_one_after_another_but_a_later_decision_stands(operator_of_each):
    operator = operator_of_each
    operator.ingest(*copies(alert_for(request_with()), 2))
    marks = [([1, 2], "attack"), ([1], "false-alarm"), ([2], "false-alarm")]
    pages = [operator.submit("/alerts/label", id=ids, label=label) for ids, label in marks]
    for page in reversed(pages[:2]):
        undone = operator.submit(re.search(r"/history/\d+/undo", page.text)[0])
        assert texts(undone, ".notice p") == ["Undid the mark on 1 alert."]
    again = operator.submit(re.search(r"/history/\d+/undo", pages[1].text)[0])
    assert texts(again, ".notice p")[0].startswith("Nothing was undone")
    assert texts(operator.get("/alerts"), ".badge:not(.block)") == ["False alarm"]
    assert "1 unreviewed alert" in texts(operator.get("/"), "h2")


def test_the_last_admin_stays(operator_of_each):
    for form in ({"change": "remove", "confirmed": 1}, {"change": "role", "role": "viewer"}):
        answer = operator_of_each.submit("/team", name="admin", **form)
        assert (answer.status_code, "the only admin" in answer.text) == (400, True)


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


def test_a_mark_in_the_history_leads_to_its_alerts(operator_of_each):
    operator, sent = operator_of_each, copies(alert_for(request_with()), 3)
    operator.ingest(*sent)
    operator.submit("/alerts/label", id=[2], label="attack")
    operator.submit("/alerts/label", id=[1, 3], label="false-alarm")
    page = operator.get("/history")
    assert texts(page, ".samples a")[1] == f"Marked as attack: {sent[1].id[:8]}"
    pair, single = re.findall(r"/alerts\?event=\d+", page.text)
    assert texts(operator.get(pair), ".badge:not(.block)") == ["False alarm"] * 2
    assert texts(operator.get(single), ".badge:not(.block)") == ["Attack"]
