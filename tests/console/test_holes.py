from contextlib import closing
from datetime import UTC, datetime, timedelta

from consoles import ATTACK, alert_for, default_guard, request_with, texts
from sqlalchemy import text as sql

from xssguard import Response
from xssguard.alerts.describe import describe_holes
from xssguard.console.store import alerts, holes
from xssguard.console.store.database import Database
from xssguard.console.store.entries import to_entry

NAME = "O'Brien <new>"


def hole_alert(text, path, days=0, name="q"):
    guard, request = default_guard(), request_with(text, path, name)
    holes = guard.find_echoes(request, Response(200, {"content-type": "text/html"}, f"<p>{text}"))
    alert = describe_holes(holes, request, guard.route(request), "model", "192.0.2.1", 200)
    return alert.model_copy(update={"time": datetime.now(UTC) - timedelta(days=days)})


def test_a_hole_is_one_row_with_its_first_and_last_sight(operator_of_each):
    seen = [hole_alert(NAME, f"/items/{days}", days) for days in (3, 5, 2, 4)]
    operator_of_each.ingest(
        *(each.model_copy(update={"observer": f"shop/{n}"}) for n, each in enumerate(seen))
    )
    page = operator_of_each.get("/holes")
    assert texts(page, ".gist") == ["/items/{id} · query:q"]
    assert texts(page, "main time") == ["5 d ago", "2 d ago"]
    assert texts(page, ".where > :last-child") == ["Last seen 2 d ago, at shop/2"]
    assert "Escape ampersands" in page.text


def test_each_application_has_its_own_holes(operator_of_each):
    sent = {"blog": hole_alert(ATTACK, "/search", 2), "shop/1": hole_alert(NAME, "/search", 1)}
    operator_of_each.ingest(*(each.model_copy(update={"observer": n}) for n, each in sent.items()))
    page = operator_of_each.get("/holes")
    assert texts(page, ".where > :first-child") == ["Application: blog", "Application: shop"]
    assert [state == "Live" for state in texts(page, ".state")] == [True, False]


def test_a_hole_from_an_older_schema_goes_to_its_alerts_application(database, location):
    alert = hole_alert(ATTACK, "/search").model_copy(update={"observer": "shop/1"})
    alerts.add(database, [to_entry(alert)])
    with database.writing() as connection:
        (before,) = holes.worst(connection, 2)
        connection.execute(sql("UPDATE holes SET application = 'unknown'"))
        connection.execute(sql("UPDATE alembic_version SET version_num = '0006'"))
    with closing(Database(location)) as migrated, migrated.reading() as connection:
        assert holes.worst(connection, 2) == [before]
    assert before.application == "shop"


def test_a_hole_that_ran_comes_first_and_names_stay_text(operator_of_each):
    name = "<b>x</b>"
    operator_of_each.ingest(hole_alert(ATTACK, "/old", 4), hole_alert(NAME, "/new", name=name))
    page = operator_of_each.get("/holes")
    assert texts(page, ".gist") == ["/old · query:q", f"/new · query:{name}"]


def test_alerts_on_a_route_with_a_hole_come_before_newer_ones(operator):
    older = alert_for(request_with(path="/search"), timedelta(hours=2))
    operator.ingest(older, alert_for(request_with(path="/about")), hole_alert(NAME, "/search", 1))
    listed = texts(operator.get("/alerts"), ".alerts li")
    assert "/search" in listed[0]
    assert any("/about" in each for each in listed[1:])
