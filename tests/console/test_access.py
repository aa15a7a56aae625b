import gzip
import itertools
import json

import pytest
from consoles import alert_for, copies, csp_reports, lines, request_with, texts, trace
from fastapi.testclient import TestClient

from xssguard.alerts.browser import limits
from xssguard.alerts.sinks import build_sinks
from xssguard.console import quota
from xssguard.console.app import POLICY
from xssguard.console.store import alerts, credentials, users
from xssguard.console.store.database import DAY, HOUR, now
from xssguard.errors import ConfigError
from xssguard.policy.runtime_settings import AlertSettings

OPEN = ("/login", "/api/alerts", "/api/instances", "/api/proposals", "/reports/{key}")


def private_routes(app):
    """From the application itself, so that a new page cannot be forgotten."""
    paths = app.openapi()["paths"]
    routes = [(method, path) for path in paths if path not in OPEN for method in paths[path]]
    assert len(routes) >= 18
    return [(method, path.format(number=1, name="x")) for method, path in routes]


def test_nothing_is_read_or_changed_without_a_login(operator):
    operator.ingest(alert_for(request_with()))
    token = operator.bearer["Authorization"].split()[1]
    stranger = TestClient(operator.app, follow_redirects=False)
    form = {"token": operator.token, "id": 1, "label": "attack", "name": "mine"}
    for headers in ({}, operator.bearer, {"Cookie": f"xssguard_session={token}"}):
        for method, path in private_routes(operator.app):
            answer = stranger.request(method, path, headers=headers, data=form)
            assert (answer.status_code, answer.text) == (303, ""), path
            assert answer.headers["location"].startswith("/login")
    assert stranger.post("/login", data={"password": token}).status_code == 401
    assert stranger.get("/api/alerts", headers=operator.bearer).status_code == 405
    assert texts(operator.get("/alerts?label=unreviewed"), "h2") == ["1 alert"]


def test_only_a_live_token_adds_alerts(operator):
    line = lines([alert_for(request_with())])
    for secret in ("", "wrong", operator.password, operator.cookies["xssguard_session"]):
        headers = {"Authorization": f"Bearer {secret}"}
        assert operator.post("/api/alerts", content=line, headers=headers).status_code == 401
    [shown] = texts(operator.submit("/setup", name="web-1"), ".notice pre")
    headers = {"Authorization": f"Bearer {shown.partition('=')[2]}"}
    assert operator.post("/api/alerts", content=line, headers=headers).json()["new"] == 1
    assert operator.submit("/setup", name="web-1").status_code == 409
    assert texts(operator.submit("/setup", revoke="web-1"), "h1") == ["Revoke the token “web-1”?"]
    assert operator.post("/api/alerts", content=line, headers=headers).status_code == 200
    operator.submit("/setup", revoke="web-1", confirmed=1)
    assert operator.post("/api/alerts", content=line, headers=headers).status_code == 401


def test_a_guard_with_no_token_says_so_at_its_start(monkeypatch):
    monkeypatch.delenv("XSSGUARD_CONSOLE_TOKEN", raising=False)
    with pytest.raises(ConfigError, match="set XSSGUARD_CONSOLE_TOKEN"):
        build_sinks(AlertSettings(console="http://127.0.0.1:8090"))


def test_forged_posts_fail(operator):
    operator.ingest(alert_for(request_with()))
    form = {"id": 1, "label": "attack", "name": "mine", "password": operator.password}
    signed = form | {"token": operator.token}
    elsewhere = [{"Sec-Fetch-Site": "cross-site"}, {"Sec-Fetch-Site": "same-site"}]
    elsewhere += [{"Origin": "http://testserver:8000"}, {"Origin": "null"}]
    for path in (path for method, path in private_routes(operator.app) if method == "post"):
        assert operator.post(path, data=form).status_code == 403
        assert operator.post(path, data=form | {"token": "é"}).status_code == 403
        for headers in elsewhere:
            assert operator.post(path, data=signed, headers=headers).status_code == 403
            assert operator.post("/login", data=signed, headers=headers).status_code == 403
    assert texts(operator.get("/alerts?label=unreviewed"), "h2") == ["1 alert"]
    operator.post("/alerts/label", data=signed, headers={"Origin": "http://testserver"})
    assert texts(operator.get("/alerts?label=attack"), "h2") == ["1 alert"]


@pytest.mark.parametrize("ending", ["log out", "new password", "time"])
def test_sessions_end(operator, ending, monkeypatch):
    cookie = {"Cookie": f"xssguard_session={operator.cookies['xssguard_session']}"}
    assert operator.get("/setup", headers=cookie).url.path == "/setup"
    if ending == "log out":
        operator.submit("/logout")
    elif ending == "new password":
        users.renew_password(operator.site.database, "admin", "test")
    else:
        later = credentials.now() + 13 * HOUR
        monkeypatch.setattr(credentials, "now", lambda: later)
    assert operator.get("/setup", headers=cookie, follow_redirects=False).status_code == 303


def test_login_leads_only_to_the_console_and_every_answer_has_the_policy(operator):
    for back in ("//a.example", "/\\a.example", "https://a.example", "/\t/a.example"):
        form = {"password": operator.password, "back": back}
        answer = operator.post("/login", data=form, follow_redirects=False)
        assert answer.headers["location"] == "/"
    assert "HttpOnly" in answer.headers["set-cookie"]
    for path in ("/", "/login", "/nowhere", "/alerts?since=x", "/static/icon.svg", "/alerts.csv"):
        assert operator.get(path).headers["content-security-policy"] == POLICY


def test_only_an_operator_may_post_a_long_form(operator):
    assert operator.post("/login", content="a&" * 10_000).status_code == 413
    assert operator.submit("/playground", text="a" * 20_000).status_code == 200


def test_a_bad_batch_stores_nothing(operator):
    good = lines([alert_for(request_with())])
    cases = {
        "{": "not an alert or a scan result",
        "[]": "no xssguard.version",
        '{"file": 1, "findings": 2}': "missing or wrong fields",
        good.replace('"version":1', '"version":2'): "Upgrade xssguard",
        good.replace('"match":"', '"match":"' + "a" * 140_000): "over 128 KiB",
    }
    for line, complaint in cases.items():
        answer = operator.post("/api/alerts", content=good + line, headers=operator.bearer)
        assert answer.status_code == 400
        assert answer.json()["error"].startswith("Line 2: ")
        assert complaint in answer.json()["error"]
    assert texts(operator.get("/alerts"), ".alerts li") == []


def test_reports_need_the_address_and_are_limited(operator):
    assert operator.post("/reports/guess", json=trace()).status_code == 404
    assert operator.post(operator.reports, json=trace(value="x" * 2**20)).status_code == 413
    packed = gzip.compress(json.dumps(trace()).encode())
    assert operator.post(operator.reports, content=packed).status_code == 400
    assert operator.post(operator.reports, json=trace(source="moon")).status_code == 400
    assert operator.options(operator.reports).headers["access-control-allow-origin"] == "*"
    batch = csp_reports("x()")[1] * 100
    assert operator.post(operator.reports, json=batch * 2).status_code == 413
    assert operator.post(operator.reports, json=batch).status_code == 204
    assert operator.post(operator.reports, json=batch).status_code == 429


def test_repeats_of_a_harmless_violation_leave_room_for_others(operator, monkeypatch):
    monkeypatch.setattr(limits, "EACH_A_DAY", 2)
    operator.site.quota = quota.Quota()
    batch = [csp_reports("var saved", page=f"https://shop.example/p{n}")[1][0] for n in range(100)]
    batch[-1] = csp_reports("var loaded")[1][0]
    for report in batch:
        report["body"]["originalPolicy"] = "script-src" + " https://cdn.example" * 400
    assert operator.post(operator.reports, json=batch).status_code == 204
    assert operator.post(operator.reports, json=batch[0]).status_code == 204
    assert sorted(texts(operator.get("/alerts"), "mark")) == ["var loaded", "var saved"]


def test_reports_that_a_site_passes_on_are_limited_too(operator, monkeypatch):
    monkeypatch.setattr(quota, "MOST_STORED", 2)
    operator.post(operator.reports, json=trace())
    [[stored]] = alerts.stream(operator.site.database, alerts.Filter())
    answer = operator.ingest(*copies(stored.alert, 3), alert_for(request_with()))
    assert answer == {"accepted": 4, "new": 2}


def test_a_day_takes_only_so_many_reports_and_noise_leaves_room_for_attacks(operator, monkeypatch):
    monkeypatch.setattr(limits, "EACH_A_DAY", 2)
    monkeypatch.setattr(limits, "ALL_A_DAY", 3)
    seconds = 0
    operator.site.quota = quota.Quota(lambda: seconds)
    other = TestClient(operator.app, client=("198.51.100.8", 1))
    noise = (csp_reports(f"var saved = {number}")[0] for number in itertools.count())
    attacks = itertools.repeat(trace())

    def statuses(client, reports, times):
        return [client.post(operator.reports, json=next(reports)).status_code for _ in range(times)]

    assert statuses(operator, noise, 3) == [204, 204, 429]
    assert statuses(other, noise, 2) == [204, 429]
    assert statuses(operator, attacks, 3) == [204, 204, 429]
    seconds = 23 * 3600
    assert statuses(other, noise, 1) == [429]
    seconds = 24 * 3600
    assert statuses(other, noise, 1) == [204]
    assert texts(operator.get("/alerts"), "h2") == ["6 alerts"]


def test_a_full_console_refuses_reports_until_old_ones_expire(operator_of_each, monkeypatch):
    operator, database = operator_of_each, operator_of_each.site.database
    monkeypatch.setattr(quota, "MOST_STORED", 3)
    assert operator.post(operator.reports, json=[trace()] * 2).status_code == 204
    operator.site.quota = quota.Quota()  # As after a restart.
    assert operator.post(operator.reports, json=[trace()] * 2).status_code == 429
    assert operator.ingest(alert_for(request_with()))["new"] == 1
    assert texts(operator.get("/alerts"), "h2") == ["4 alerts"]

    monkeypatch.setattr(alerts, "now", lambda: now() + 92 * DAY)
    assert alerts.expire(database) == 4
    assert operator.post(operator.reports, json=trace()).status_code == 204


def test_a_forged_report_takes_little_room(operator):
    wide = "\U0001f600" * 2000
    forged = trace(page=f"https://{wide}/{wide}", event=wide, sink=wide, value=f"<svg {wide}>")
    body = json.dumps(forged, ensure_ascii=False).encode()
    assert operator.post(operator.reports, content=body).status_code == 204
    [[stored]] = alerts.stream(operator.site.database, alerts.Filter())
    assert len(stored.alert.to_json()) < 16_000


def test_the_limit_holds_for_a_network_and_for_everybody_and_lifts():
    seconds = 0
    limit = limits.Throttle(lambda: seconds)
    assert sum(limit.allows(f"2001:db8::{n:x}") for n in range(300)) == 200
    assert sum(limit.allows(f"10.0.{n // 200}.{n % 200}") for n in range(3000)) == 1800
    seconds = 60
    assert limit.allows("2001:db8::1")
