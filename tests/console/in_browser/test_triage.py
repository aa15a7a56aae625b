"""Finding alerts and marking them."""

import json
from datetime import timedelta

from consoles import ATTACK, LESSON, alert_for, copies, request_with, trace
from runtime_servers import wait_for

from xssguard.alerts.browser.limits import EACH_A_DAY
from xssguard.records.alerts import loss_report

BASE = alert_for(request_with())
HONEST, OTHER = "203.0.113.70", "203.0.113.7"


def from_senders(*senders):
    return [copies(BASE, 1, sender=sender)[0] for sender in senders]


def mark_all(tab, label, **search):
    tab.open("/alerts", **search).page.select_option("[name=scope]", "all")
    return tab.click(f"button.{label}")


def exported(tab):
    with tab.open("/review").page.expect_download() as download:
        tab.page.click("a.primary")
    return [json.loads(line)["label"] for line in download.value.path().read_text().splitlines()]


def test_an_address_matches_only_itself(site):
    senders = [OTHER, HONEST, "10.203.0.113", "2001:db8::7", "2001:db8::7:1"]
    site.send(*from_senders(*senders))
    assert [site.viewer.senders(q=each) for each in senders] == [[each] for each in senders]
    assert site.viewer.senders(q="203.0.113.") == [OTHER, HONEST]
    mark_all(site.analyst, "attack", q=OTHER).click("text=Mark them")
    assert site.viewer.senders(label="attack") == [OTHER]


def test_search_finds_a_quoted_incident_a_reason_an_instance_and_a_route(site):
    post = alert_for(request_with(ATTACK, "/questions", "text", "POST"), observer="web-7")
    site.send(post, alert_for(request_with("javascript:alert(1)", "/questions"), sender=OTHER))
    for quoted in (f"Incident: {post.id}", f"{post.id.upper()}.", post.id[:8]):
        site.viewer.open("/alerts").page.fill("[name=q]", quoted)
        assert post.id in site.viewer.click("button.primary").texts("dd")
    for words in ("POST /questions", "web-7", post.findings[0].reason):
        assert site.viewer.senders(q=words) == [post.sender]


def test_a_campaign_is_counted_by_sender_keeps_a_colleagues_mark_and_can_be_undone(site):
    *_, honest = site.send(*from_senders(OTHER, OTHER, HONEST))
    site.analyst.alert(honest).click("button.false-alarm")
    tab = site.admin.open("/campaigns").click(".alerts a", "button.attack")
    assert tab.texts("td") == [OTHER, "2", "0", HONEST, "1", "1"]
    assert tab.click("text=Mark them").texts(".notice p") == ["Marked 2 alerts."]
    assert site.viewer.senders(label="false-alarm") == [HONEST]
    tab.click("text=Undo")
    assert site.viewer.senders(label="unreviewed") == [OTHER, OTHER]

    tab.click("button.attack").page.check("[name=overrule]")
    assert tab.click("text=Mark them").texts(".notice p") == ["Marked 3 alerts."]
    tab.click("text=Undo")
    assert site.viewer.senders(label="false-alarm") == [HONEST]
    said = [text.rpartition(",")[0] for text in site.viewer.alert(honest).texts("p.quiet")]
    assert said[1:] == ["Marked as attack, by admin", "Marked as false-alarm, by analyst"]


def test_a_changed_label_reaches_its_alert_and_outlasts_a_group_mark(site):
    first, _ = site.send(*from_senders(HONEST, OTHER))
    site.analyst.alert(first).click("button.attack")
    site.analyst.open("/review", show="attack").click("button.false-alarm")
    mark_all(site.analyst, "attack", q="svg").click("text=Mark them")
    assert (site.viewer.senders(label="false-alarm"), exported(site.viewer)) == ([HONEST], [0])


def test_a_text_that_is_marked_both_ways_waits_until_somebody_settles_it(site):
    for alert, label in zip(site.send(*copies(BASE, 2)), ("attack", "false-alarm"), strict=True):
        site.analyst.alert(alert).click(f"button.{label}")
    assert site.analyst.open("/review").texts(".badge") == ["Its alerts were marked both ways"]
    assert site.analyst.texts("a.primary") == [], "there is nothing to export"
    assert exported(site.analyst.click("button.false-alarm")) == [0]


def test_enter_on_a_tick_marks_nothing(site):
    site.send(BASE)
    tab = site.analyst.open("/alerts")
    tab.page.check(".alerts input")
    tab.page.keyboard.press("Enter")
    assert tab.click("button.false-alarm").texts(".notice p") == ["Marked 1 alert."]
    assert len(tab.open("/history").texts(".samples li")) == 1


def test_a_mark_after_the_session_ended_says_so(site):
    tab = site.analyst.alert(*site.send(BASE))
    address = tab.page.url
    tab.page.context.clear_cookies()
    assert "that change was not made" in tab.click("button.attack").texts(".warning")[0]
    assert (tab.log_in().page.url, tab.texts("[aria-pressed=true]")) == (address, [])


def test_reviewed_noise_leaves_the_overview_and_the_campaigns(site):
    noise = copies(alert_for(request_with(path="/noise")), 3)
    site.send(*noise, alert_for(request_with(LESSON, "/lessons")))
    tab = mark_all(site.analyst, "attack", q="svg").click("text=Mark them").open("/")
    assert "1 unreviewed alert" in tab.texts("h2")
    assert tab.texts(".ranking li")[0] == "/lessons 1"
    assert tab.click("text=Include what is reviewed").texts(".ranking li")[0] == "/noise 3"
    assert tab.open("/campaigns").texts(".state strong") == ["1 alert"]
    assert tab.click("text=Include what").texts(".state strong") == ["3 alerts", "1 alert"]


def test_campaigns_have_pages(site):
    payloads = (f"<svg onload={'!' * number}alert(1)>" for number in range(24))
    others = (f"<img src=x onerror={'!' * number}alert(1)>" for number in range(6))
    site.send(*(alert_for(request_with(text)) for text in (*payloads, *others)))
    first = site.viewer.open("/campaigns").texts(".gist")
    assert (len(first), len({*first, *site.viewer.click("[rel=next]").texts(".gist")})) == (25, 30)


def test_next_unreviewed_comes_round_to_newer_alerts(site):
    older, newer = site.send(*(alert_for(request_with(), timedelta(hours=n)) for n in (2, 1)))
    assert newer.id in site.analyst.alert(older).click("text=Next unreviewed").texts("dd")


def test_dropped_alerts_and_reports_are_on_the_overview(site):
    site.send(loss_report(40, "web-1"), loss_report(2, "web-1"))
    address = site.viewer.open("/setup").texts("pre")[-1]
    answer = site.viewer.page.request.post(address, data=[trace()] * (EACH_A_DAY + 3))
    assert answer.status == 429
    # The count is saved now and then, and none of it may be left for the next test.
    wait_for(lambda: "The console dropped at least 3 " in site.viewer.peek("/", "main")[0])
    assert site.viewer.peek("/", ".attention li")[0].startswith("web-1 dropped 42 alerts")
