"""Finding alerts and marking them, on SQLite and on PostgreSQL."""

import json
import re
from datetime import timedelta

import pytest
from consoles import ATTACK, LESSON, alert_for, copies, request_with, texts

from xssguard.records.alerts import loss_report


@pytest.fixture
def operator(operator_of_each):
    return operator_of_each


def listed(operator, **search):
    page = operator.get("/alerts", params=search)
    return sorted(map(int, re.findall(r'<a href="/alerts/(\d+)">', page.text)))


def ingest_in_order(operator, *alerts):
    for alert in alerts:
        operator.ingest(alert)


def mark_all(operator, label, **more):
    return operator.submit("/alerts/label", label=label, scope="all", search="q=svg", **more)


def exported(operator):
    return [json.loads(line)["label"] for line in operator.get("/labels.jsonl").text.splitlines()]


def test_an_address_matches_only_itself(operator):
    senders = ["203.0.113.7", "203.0.113.70", "10.203.0.113", "2001:db8::7", "2001:db8::7:1"]
    ingest_in_order(operator, *(alert_for(request_with(), sender=each) for each in senders))
    assert [listed(operator, q=each) for each in senders] == [[1], [2], [3], [4], [5]]
    assert listed(operator, q="203.0.113.") == [1, 2]


def test_search_finds_a_quoted_incident_a_reason_an_instance_and_a_route(operator):
    post = alert_for(request_with(ATTACK, "/questions", "text", "POST"), observer="web-7")
    ingest_in_order(operator, post, alert_for(request_with("javascript:alert(1)", "/questions")))
    for quoted in (f"Incident: {post.id}", f"{post.id.upper()}.", post.id[:8]):
        assert operator.get("/alerts", params={"q": quoted}).url.path == "/alerts/1"
    for words in ("POST /questions", "web-7", post.findings[0].reason):
        assert listed(operator, q=words) == [1]


def test_a_group_is_counted_by_sender_keeps_earlier_marks_and_can_be_undone(operator):
    base = alert_for(request_with())
    ingest_in_order(operator, *copies(base, 3), *copies(base, 1, sender="192.0.2.2"))
    operator.submit("/alerts/label", id=4, label="false-alarm")
    asked = mark_all(operator, "attack")
    assert texts(asked, "td") == ["192.0.2.1", "3", "0", "192.0.2.2", "1", "1"]
    assert listed(operator, label="attack") == []

    mark_all(operator, "attack", confirmed=1)
    assert listed(operator, label="attack") == [1, 2, 3]
    mark_all(operator, "unreviewed", confirmed=1, overrule="on")
    page = mark_all(operator, "attack", confirmed=1)
    operator.submit("/alerts/label", id=1, label="false-alarm")
    undone = operator.submit(re.search(r"/history/\d+/undo", page.text)[0])
    assert texts(undone, ".notice p") == ["Marked 3 alerts."]
    assert listed(operator, label="unreviewed") == [2, 3, 4]
    assert listed(operator, label="false-alarm") == [1]
    assert "3 unreviewed alerts" in texts(operator.get("/"), "h2")


def test_a_text_that_is_marked_both_ways_waits_until_somebody_settles_it(operator):
    ingest_in_order(operator, *copies(alert_for(request_with()), 3))
    operator.submit("/alerts/label", id=1, label="attack")
    operator.submit("/alerts/label", id=2, label="false-alarm")
    assert exported(operator) == []
    assert texts(operator.get("/review"), ".badge") == ["Its alerts were marked both ways"]
    operator.submit("/review/1", label="benign")
    mark_all(operator, "attack", confirmed=1)
    assert exported(operator) == [0]


def test_marks_are_undone_one_after_another(operator):
    operator.ingest(alert_for(request_with()))
    pages = [operator.submit("/alerts/label", id=1, label=n) for n in ("attack", "false-alarm")]
    for page in reversed(pages):
        operator.submit(re.search(r"/history/\d+/undo", page.text)[0])
    assert (listed(operator, label="unreviewed"), exported(operator)) == ([1], [])
    assert operator.submit("/review/999", label="attack").status_code == 400


def test_a_changed_label_reaches_its_alert(operator):
    operator.ingest(alert_for(request_with()))
    operator.submit("/alerts/label", id=1, label="attack")
    operator.submit("/review/1", label="benign")
    mark_all(operator, "attack", confirmed=1)
    assert (listed(operator, label="false-alarm"), exported(operator)) == ([1], [0])


def test_a_mark_after_the_session_ended_says_so(operator):
    operator.submit("/logout")
    page = operator.post("/alerts/label", headers={"Referer": "http://testserver/alerts/1?a=b"})
    assert "that change was not made" in texts(page, ".warning")[0]
    assert 'name="back" value="/alerts/1?a=b"' in page.text


def test_reviewed_noise_leaves_the_overview_and_the_campaigns(operator):
    noise = copies(alert_for(request_with(path="/noise")), 3)
    ingest_in_order(operator, *noise, alert_for(request_with(LESSON, "/lessons")))
    mark_all(operator, "attack", confirmed=1)
    assert texts(operator.get("/"), ".ranking li")[0] == "/lessons 1"
    assert texts(operator.get("/?reviewed=1"), ".ranking li")[0] == "/noise 3"
    assert texts(operator.get("/campaigns"), ".state strong") == ["1 alert"]
    assert texts(operator.get("/campaigns?reviewed=1"), ".state strong") == ["3 alerts", "1 alert"]


def test_campaigns_have_pages(operator):
    payloads = (f"<svg onload={'!' * number}alert(1)>" for number in range(24))
    others = (f"<img src=x onerror={'!' * number}alert(1)>" for number in range(6))
    operator.ingest(*(alert_for(request_with(text)) for text in (*payloads, *others)))
    first, second = (texts(operator.get(f"/campaigns?page={n}"), ".gist") for n in (0, 1))
    assert (len(first), len({*first, *second})) == (25, 30)


def test_next_unreviewed_comes_round_to_newer_alerts(operator):
    ingest_in_order(operator, *(alert_for(request_with(), timedelta(hours=n)) for n in (2, 1)))
    assert 'href="/alerts/2">Next unreviewed' in operator.get("/alerts/1").text


def test_dropped_alerts_are_on_the_overview(operator):
    operator.ingest(*(loss_report(n).model_copy(update={"observer": "web-1"}) for n in (40, 2)))
    assert texts(operator.get("/"), ".warning")[0].startswith("web-1 dropped 42 alerts")


def test_the_exception_page_says_what_it_cannot_know_and_what_is_wide(operator):
    path = "/t/3f2b8c1e-9a4d-4e6f-8b7a-1c2d3e4f5a6b/reply"
    long_post = f"This is how I save: {LESSON} and a good deal more."
    operator.ingest(alert_for(request_with(long_post, path, "text", "POST")))
    page = operator.get("/alerts/1/exception")
    assert 'route = "/t/{id}/reply"' in texts(page, "#toml")[0]
    assert "longer than the excerpt" in texts(page, ".warning")[0]
    assert texts(page, "form:has([name=route]) [name=as_file]") == ["Download"]
    wide = operator.get("/alerts/1/exception?route=/*")
    assert "every path of the site" in texts(wide, ".warning")[0]


def test_the_playground_counts_a_line_break_once_and_explains_before_it_quotes(operator):
    page = operator.submit("/playground", text="a\r\n" * 9000 + ATTACK)
    assert texts(page, "h2")[0] == "Attack"
    assert page.text.index("Reason") < page.text.index("<mark>")
    assert len(texts(page, "pre")[0]) < 500
