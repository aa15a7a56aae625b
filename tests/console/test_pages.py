import csv
import html
import io
import json
import re
import tomllib
from datetime import timedelta

import pytest
from consoles import (
    ATTACK,
    LESSON,
    alert_for,
    copies,
    csp_reports,
    request_with,
    texts,
    trace,
    write_run,
)
from selectolax.lexbor import LexborHTMLParser

from xssguard import Guard, Request
from xssguard.console.store.entries import to_entry
from xssguard.policy.config import Config

REMOTE = '"><script src=//collector.example/a></script>'


def facts(response):
    return dict(zip(texts(response, "dt"), texts(response, "dd"), strict=True))


def guard_with(toml):
    return Guard(Config.model_validate(tomllib.loads(toml)))


def test_an_empty_console_says_what_to_do(operator):
    assert texts(operator.get("/"), ".notice")[0].startswith("No alerts yet. Connect")
    for path in ("/alerts", "/campaigns", "/review"):
        assert len(texts(operator.get(path), ".empty")) == 1


def test_overview_counts_each_period(operator):
    today = alert_for(request_with(path="/posts/1"))
    older = alert_for(request_with(), timedelta(days=3), action=today.action.ALERT)
    operator.ingest(*copies(today, 3), *copies(older, 4))
    assert texts(operator.get("/"), ".figures strong") == ["3", "3", "0", "0"]
    week = operator.get("/?period=7d")
    assert texts(week, ".figures strong") == ["7", "3", "0", "4"]
    assert texts(week, ".ranking li")[:3] == ["/search 4", "/posts/{id} 3", "query:q 7"]
    assert texts(week, "details td.figure") == ["4", "3"]


def test_an_alert_explains_itself_and_is_found_by_its_incident(operator):
    alert = alert_for(request_with("hi %3Csvg%20onload=alert(1)%3E"))
    operator.ingest(alert)
    page = operator.get("/alerts", params={"q": f" {alert.id} "})
    shown = facts(page)
    assert texts(page, "pre mark") == [ATTACK]
    assert (shown["Decoding"], shown["Page context"]) == ("percent", "html <p>…</p>")
    assert re.fullmatch(
        r"[01]\.\d{3}: the hybrid (thinks it an attack|is unsure)", shown["Second opinion"]
    )
    assert "Variant: Reflected" in texts(page, "h2")


@pytest.mark.parametrize(
    ("request_", "variant"),
    [
        (request_with(REMOTE), "reflected"),
        (request_with(ATTACK, "/comments", "text", "POST"), "stored"),
        (request_with(REMOTE, "/contact", "name", "POST"), "blind"),
        (Request("GET", "/", {"user-agent": REMOTE}), "blind"),
        (Request("GET", "/", {"user-agent": ATTACK}), "unknown"),
        (request_with(ATTACK, "/search", "q", "POST"), "unknown"),
    ],
)
def test_variants(request_, variant):
    assert to_entry(alert_for(request_)).variant == variant


def test_campaigns_join_like_alerts_and_are_marked_as_they_were_shown(operator):
    alike = [ATTACK, "<SVG onload=alert('zq81')>", "%3Csvg%20onload%3Dalert(7)%3E"]
    operator.ingest(
        *(
            alert_for(request_with(text, f"/p{n}"), observer=f"web-{n}")
            for n, text in enumerate(alike)
        ),
        alert_for(request_with(REMOTE)),
    )
    page = operator.get("/campaigns")
    assert texts(page, ".state strong") == ["3 alerts", "1 alert"]
    assert texts(page, ".where")[0] == "1 sender 3 routes 3 instances peak 3 an hour"

    late = alert_for(request_with())
    operator.ingest(late)
    name = to_entry(late).campaign
    group = {"scope": "all", "search": f"campaign={name}", "back": f"/campaigns/{name}"}
    page = operator.submit("/alerts/label", label="attack", last_id=4, confirmed=1, **group)
    assert texts(page, ".notice p") == ["Marked 3 alerts."]
    assert texts(page, "p .badge") == ["Attack: 3", "Unreviewed: 1"]
    nothing = operator.submit("/alerts/label", label="false-alarm", scope="ticked")
    assert texts(nothing, ".notice")[0].startswith("Nothing was marked")


def test_the_exception_is_narrow_and_its_preview_is_what_the_guard_does(operator):
    requests = [
        request_with(LESSON, "/lessons/7", "text", "POST"),
        request_with(ATTACK, "/lessons/7", "text", "POST"),
        request_with(LESSON, "/lessons/8", "text", "POST"),
        request_with(LESSON, "/lessons/7", "title", "POST"),
        request_with("javascript:alert(1)", "/lessons/7", "text", "POST"),
    ]
    operator.ingest(*(alert_for(r, timedelta(seconds=9 - n)) for n, r in enumerate(requests)))
    operator.submit("/alerts/label", id=2, label="attack")
    for route, expected in [("", [1, 2]), ("/lessons/{id}", [1, 2, 3])]:
        query = {"route": route, "reason": 'Says "hi"\n[x]\x7f'}
        page = operator.get("/alerts/1/exception", params=query)
        guard = guard_with(operator.get("/alerts/1/exception", params=query | {"as_file": 1}).text)
        assert [n for n, r in enumerate(requests, 1) if guard.inspect(r).is_clean] == expected
        assert sorted(map(int, re.findall(r'<a href="/alerts/(\d+)">', page.text))) == expected
        assert texts(page, ".warning") == ["Of the alerts below, 1 is marked as an attack."]
    assert {(entry.field, entry.reason) for entry in guard.config.exceptions} == {
        ("form:text", query["reason"])
    }
    for wrong in ({"route": "lessons"}, {"expires": "2001-01-01"}, {"expires": "soon"}):
        assert operator.get("/alerts/1/exception", params=wrong).status_code == 400


@pytest.mark.parametrize(
    ("cure", "cleared", "unsure"), [("html", [1], [4]), ("markdown", [1], [3, 4, 5])]
)
def test_a_types_preview_is_sure_only_where_the_guard_agrees(operator, cure, cleared, unsure):
    values = ["javascript:alert(1)", ATTACK, f"Try\n\n```\n{LESSON}\n```", html.escape(ATTACK)]
    requests = [request_with(value) for value in (*values, f"Look at {ATTACK}")]
    for request in (*requests, request_with(values[0], "/other")):
        operator.ingest(alert_for(request))
    page = LexborHTMLParser(operator.get("/alerts/1/exception", params={"cure": cure}).text)
    assert [
        sorted(int(a.attributes["href"].rpartition("/")[2]) for a in page.css(f"#{name} a"))
        for name in ("cleared", "unsure")
    ] == [cleared, unsure]
    guard = guard_with(page.css_first("#toml").text())
    passing = {n for n, request in enumerate(requests, 1) if guard.inspect(request).is_clean}
    assert {*cleared} < passing <= {*cleared, *unsure}


@pytest.mark.parametrize(
    ("request_", "why"),
    [
        (request_with(name="a*"), "cannot be copied"),
        (request_with(path="/*"), "several ways"),
        (request_with(path="/{id}"), "several ways"),
        (request_with(path="/a/../b"), "several ways"),
        (request_with(path="/admin%2Fusers"), "several ways"),
        (request_with(path="/a%ff"), "several ways"),
        (request_with("1", name=ATTACK), "in a field's name"),
    ],
)
def test_a_sender_cannot_widen_an_exception(operator, request_, why):
    operator.ingest(alert_for(request_))
    assert why in texts(operator.get("/alerts/1/exception"), ".warning")[0]


def test_only_a_redacted_segment_becomes_a_placeholder(operator):
    operator.ingest(alert_for(request_with(), path="/%5Bredacted%5D/[redacted]"))
    assert 'route = "/[redacted]/{id}"' in operator.get("/alerts/1/exception?as_file=1").text


@pytest.mark.parametrize("directive", ["connect-src", "form-action", "frame-src", "worker-src"])
def test_a_csp_alert_names_what_was_blocked_and_by_which_line(operator, directive):
    old, [new] = csp_reports("", directive)
    source = "https://shop.example/app.js?token=s3cr3tvalue"
    old["csp-report"] |= {"blocked-uri": "https://a.example/x?s3cr3t", "source-file": source}
    new["body"] |= {"blockedURL": "https://b.example/x", "sourceFile": source, "lineNumber": 3}
    for number, (report, host) in enumerate([(old, "a.example"), ([new], "b.example")], 1):
        operator.post(operator.reports, json=report)
        page = operator.get(f"/alerts/{number}")
        assert texts(page, "mark") == [f"https://{host}/x"]
        assert (
            f"{directive} directive. It comes from https://shop.example/app.js, line 3."
            in page.text
        )
        assert "s3cr3t" not in page.text


def test_browsers_reports_become_alerts(operator):
    stolen = "<img src=x onerror=alert(1)>&access_token=s3cr3tvalue"
    operator.post(operator.reports, json=trace(value=stolen, outcome="refused"))
    page = operator.get("/alerts/1")
    assert facts(page)["Field"] == "value:fragment → Element innerHTML"
    assert (texts(page, "h1"), "s3cr3t" in page.text) == (["Alert 1 Blocked"], False)
    assert "Variant: DOM" in texts(page, "h2")
    assert "only to requests" in operator.get("/alerts/1/exception").text

    attacked = "https://shop.example/cart?id=%3Csvg%20onload=alert(1)%3E&session=s3cr3tvalue"
    for report in (*csp_reports("go()", page=attacked), *csp_reports("", "img-src")):
        assert operator.post(operator.reports, json=report).status_code == 204
    page = operator.get("/alerts?variant=reflected")
    assert (texts(page, "mark"), "s3cr3t" in page.text) == ([ATTACK] * 2, False)
    assert texts(operator.get("/alerts"), "h2") == ["3 alerts"]

    operator.submit("/alerts/label", id=1, label="attack")
    row = json.loads(operator.get("/labels.jsonl").text)
    assert (row["label"], row["context"]) == (1, "html")
    assert row["place"] == "value:fragment → Element innerHTML"


def test_csv_cells_cannot_become_formulas(operator):
    starts = ["=", "+", "-", "@", " =", "\t=", "\r=", "\n=", "a;=", 'a";"=', "＝"]
    operator.ingest(
        *(alert_for(request_with(f"{s}A1 {ATTACK}"), sender=f"{s}A1", id=f"{s}A1") for s in starts)
    )
    exported = operator.get("/alerts.csv").content.decode("utf-8-sig")
    assert len(list(csv.DictReader(io.StringIO(exported)))) == len(starts)
    assert '"\'=A1"' in exported
    for delimiter in ",;\t":
        cells = [
            cell for row in csv.reader(io.StringIO(exported), delimiter=delimiter) for cell in row
        ]
        assert [cell for cell in cells if cell.lstrip(' "').startswith(tuple("=+-@＝"))] == []


def test_playground(operator):
    page = operator.submit("/playground", text="</textarea>%3Csvg%20onload=alert(1)%3E\u202e")
    assert (texts(page, "h2")[0], texts(page, "mark")) == ("Attack", [ATTACK])
    assert texts(page, "textarea") == ["</textarea>%3Csvg%20onload=alert(1)%3E\u202e"]
    assert texts(page, "pre")[0].endswith(r"\u202e")
    page = operator.submit("/playground", text="javascript:alert(1)", context="html")
    assert texts(page, "h2") == ["Clean"]
    assert operator.submit("/playground", text="x" * 20_001).status_code == 413


def test_models_and_runs(operator):
    write_run(operator.site.runs / "one")
    (operator.site.runs / "two").mkdir()
    (operator.site.runs / "two/report.json").write_text("{")
    page = operator.get("/models")
    assert facts(page)["Bundle"] == operator.site.guard.model_id
    assert "spring federated" in texts(page, "td")
    assert "is damaged" in texts(page, ".warning")[0]
    cells = texts(operator.get("/models/run?folder=one"), "td")
    assert {"1 of 2", "spring: too slow", "ε 1.50 at δ 1e-06"} <= set(cells)
    assert operator.get("/models/run?folder=../one").status_code == 404
