import json
from dataclasses import replace

import pytest

from xssguard import Action, Context, Finding, Gap, Request, Verdict
from xssguard.alerts.describe import describe
from xssguard.errors import InputError
from xssguard.policy.routes import RoutePolicy
from xssguard.records.alerts import Alert
from xssguard.verdict import GapKind, Place

FINDING = Finding(
    place=Place.QUERY,
    name="q",
    steps=("percent",),
    span=(3, 24),
    context=Context.HTML,
    reason="an event handler",
    score=1.0,
    conclusive=True,
    reading="hi <svg onload=alert(1)> there",
)
REQUEST = Request("GET", "/search?pin=hush", {"Host": "shop.example:8443"})


def alert_of(findings=(FINDING,), gaps=(), request=REQUEST, sender="2001:db8::7"):
    verdict = Verdict(
        action=Action.BLOCK, score=1.0, findings=tuple(findings), gaps=gaps, model_id="student-1"
    )
    return describe(verdict, request, RoutePolicy(name="/search"), "http", sender, 403)


def test_alert_is_written_in_elastic_common_schema():
    alert = alert_of()
    document = json.loads(alert.to_json())
    assert document.pop("@timestamp") == f"{alert.time:%Y-%m-%dT%H:%M:%S.%f}"[:-3] + "Z"
    assert document == {
        "message": "block: an event handler in query:q",
        "ecs": {"version": "8.11.0"},
        "event": {
            "kind": "alert",
            "category": ["intrusion_detection"],
            "type": ["denied"],
            "module": "xssguard",
            "dataset": "xssguard.alerts",
            "id": alert.id,
            "action": "block",
        },
        "http": {"request": {"method": "GET"}, "response": {"status_code": 403}},
        "source": {"address": "2001:db8::7", "ip": "2001:db8::7"},
        "url": {"domain": "shop.example", "path": "/search"},
        "observer": {"hostname": alert.observer},
        "xssguard": {
            "version": 1,
            "channel": "http",
            "route": "/search",
            "mode": "block",
            "model": "student-1",
            "is_attack": True,
            "score": 1.0,
            "findings": [
                {
                    "kind": "xss",
                    "place": "query",
                    "field": "query:q",
                    "in_name": False,
                    "context": "html",
                    "steps": ["percent"],
                    "span": [3, 24],
                    "reason": "an event handler",
                    "score": 1.0,
                    "conclusive": True,
                    "excerpt": {
                        "before": "… ",
                        "match": "<svg onload=alert(1)>",
                        "after": " …",
                    },
                }
            ],
            "gaps": [],
            "omitted": 0,
        },
    }


@pytest.mark.parametrize("request_", [REQUEST, None])
@pytest.mark.parametrize(("start", "end"), [(b"", b"\n"), (b"\xef\xbb\xbf", b"\r\n")])
def test_alert_reads_back(request_, start, end):
    line = alert_of(request=request_).to_json()
    assert Alert.from_json(start + line.encode() + end).to_json() == line


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ('"version":1', '"version":2', "format version 2.*Upgrade"),
        ('"xssguard":{', '"other":{', "not an xssguard alert"),
        ('"action":"block"', '"action":"hush"', "missing or wrong action"),
        ("{", "", "not valid JSON"),
    ],
)
def test_unreadable_alert_says_why(old, new, complaint):
    with pytest.raises(InputError, match=complaint):
        Alert.from_json(alert_of().to_json().replace(old, new, 1))


def test_senders_text_cannot_break_the_line_or_drive_a_terminal():
    nasty = "\n\r\x1b[2J\x7f\x9b\u2028\u202e\ud83d"
    finding = replace(FINDING, name=nasty, reading=nasty * 3)
    line = alert_of([finding], request=Request(nasty, nasty, {"Host": nasty})).to_json()
    assert line.isascii()
    assert line.isprintable()
    assert "\\ud83d" not in line


def test_sender_that_is_no_address_is_kept_out_of_source_ip():
    assert json.loads(alert_of(sender="testclient").to_json())["source"] == {
        "address": "testclient"
    }


def test_credentials_in_an_absolute_target_or_host_are_left_out():
    request = Request("GET", "http://me:hush@a.example/p#hush", {"Host": "me:hush@a.example"})
    alert = alert_of(request=request)
    assert (alert.host, alert.path) == ("a.example", "/p")


def test_huge_verdict_gives_an_alert_that_fits_a_datagram():
    wide = "😀" * 5000
    finding = replace(FINDING, name=wide, reading=wide, span=(100, 300))
    gap = Gap(kind=GapKind.TOO_DEEP, field=wide, reason="too deep", setting="limits.depth")
    alert = alert_of([finding] * 1000, (gap,) * 1000, Request(wide, "/" + wide, {"Host": wide}))
    assert len(alert.findings) + len(alert.gaps) + alert.omitted == 2000
    assert len(alert.to_json()) < 60_000
