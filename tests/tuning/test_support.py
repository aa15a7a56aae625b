"""Traffic holds attacks, and their senders choose every byte of them."""

import csv
import json
import random
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from tunings import ATTACK, Tuned, alerts_of, fenced, post, raw, visitor, write_alerts, write_log

from xssguard import Guard, Request
from xssguard.console.exports import csv_chunks, data_set_lines
from xssguard.console.store.entries import text_of
from xssguard.errors import InputError
from xssguard.records.rows import Row

PROXY = "10.0.0.1"
BEHIND_PROXY = f'version = 1\ntrusted_proxies = ["{PROXY}"]\n'
HONEST_NEEDS = {("/issues/{id}", "form:body", "markdown")}
TARGETS = [("/issues/4", "body"), ("/issues/4", "title"), ("/profile", "bio")]


def everyday():
    """760 requests from 40 networks, of which 76 quote code."""
    return [
        post(f"/issues/{n}", {"body": "Thanks" if n % 10 else fenced(n)}, visitor(n // 19))
        for n in range(760)
    ]


SENDERS = {
    "three addresses": lambda n: (f"203.0.{n % 3}.9", {}),
    "seven networks": lambda n: (f"203.0.{n % 7}.{n}", {}),
    "one /24": lambda n: (f"203.0.113.{n}", {}),
    "one /64": lambda n: (f"2001:db8::{n:x}", {}),
    "the /64s of one /48": lambda n: (f"2001:db8:0:{n:x}::1", {}),
    "6to4 from one /24": lambda n: (f"2002:cb00:71{n:02x}::1", {}),
    "forged, direct": lambda n: ("203.0.113.9", {"X-Forwarded-For": f"100.64.{n}.1"}),
    "forged, by proxy": lambda n: (PROXY, {"X-Forwarded-For": f"100.64.{n}.1, 203.0.113.9"}),
}


@pytest.mark.parametrize("source", ["requests", "alerts"])
@pytest.mark.parametrize("senders", SENDERS)
def test_five_percent_of_attacks_from_a_few_senders_free_nothing(tmp_path, senders, source):
    """The attacks are all different and look like honest code, so only their senders tell."""
    attacks = []
    for n in range(40):
        (path, field), (sender, headers) = TARGETS[n % 3], SENDERS[senders](n)
        attacks.append(post(path, {field: raw(n)}, sender, **headers))
    traffic = everyday() + attacks
    random.Random(0).shuffle(traffic)
    if source == "alerts":
        (config := tmp_path / "monitor.toml").write_text(BEHIND_PROXY)
        traffic = [write_alerts(tmp_path / "alerts.jsonl", alerts_of(traffic, Guard(config)))]
    tuned = Tuned(tmp_path, traffic, BEHIND_PROXY)
    assert tuned.entries == HONEST_NEEDS
    assert not any(map(tuned.passes, attacks))
    assert sum(len(refused.cases) for refused in tuned.result.decision.refused) == 40


def test_many_real_senders_behind_a_proxy_do_free_a_field(tmp_path):
    requests = [
        post("/a", {"b": raw(n)}, PROXY, **{"X-Forwarded-For": visitor(n)}) for n in range(8)
    ]
    assert not Tuned(tmp_path, requests).entries
    assert Tuned(tmp_path, requests, BEHIND_PROXY).entries == {("/a", "form:b", "watch")}


@pytest.mark.parametrize(
    "payload",
    [lambda n: raw(), lambda n: raw(n).replace("window", "alert(1);window")],
    ids=["one payload", "probes"],
)
def test_a_botnet_of_scanners_frees_nothing(tmp_path, payload):
    requests = [post("/search", {"q": payload(n)}, visitor(n)) for n in range(50)]
    assert not Tuned(tmp_path, requests).entries


def test_a_sender_who_attacks_elsewhere_has_no_say(tmp_path):
    requests = [post("/a", {"b": raw(n)}, visitor(n)) for n in range(8)]
    requests.append(Request("GET", "/", {"User-Agent": raw()}, client=visitor(3)))
    assert "7 of the 8" in Tuned(tmp_path, requests).causes


def test_a_busy_route_lends_no_support_to_its_neighbours(tmp_path):
    requests = [post("/wiki/save", {"body": raw(n)}, visitor(n)) for n in range(20)]
    requests += [post(f"/{a}-Admin/save", {"body": raw(50)}, "203.0.113.9") for a in "abcdefghi"]
    assert Tuned(tmp_path, requests).entries == {("/wiki/save", "form:body", "watch")}


def test_one_sender_cannot_join_two_routes_that_each_lack_support(tmp_path):
    paths = ["/api/posts", "/api/notes"]
    requests = [post(paths[n % 2], {"body": raw(n)}, visitor(n)) for n in range(10)]
    requests += [post(f"/api/{a}-Admin", {"body": raw(50)}, "203.0.113.9") for a in "abcdefghi"]
    assert not Tuned(tmp_path, requests).entries


def test_one_sender_cannot_make_a_name_of_a_route(tmp_path):
    pages = (post(f"/{'XY'[n % 2]}/save", {"b": raw(n)}, visitor(n)) for n in range(16))
    themes = (post("/admin/theme", {"c": raw(n)}, visitor(n)) for n in range(8))
    tuned = Tuned(tmp_path, [*pages, *themes, post("/admin/save", {"b": raw()})])
    assert {path for path, _, _ in tuned.entries} == {"/{id}/save", "/admin/theme"}


def test_pages_that_each_have_one_writer_are_pooled(tmp_path):
    requests = [
        post(f"/wiki/Page_{c}", {"b": fenced(n)}, visitor(n)) for n, c in enumerate("abcdefgh")
    ]
    assert Tuned(tmp_path, requests).entries == {("/wiki/{id}", "form:b", "markdown")}


def test_attacks_that_an_honest_entry_lets_pass_are_named(tmp_path):
    requests = [post("/theme", {"head": raw(n)}, visitor(n)) for n in range(8)]
    tuned = Tuned(tmp_path, [*requests, post("/theme", {"head": ATTACK})])
    assert "also lets 1 likely attack pass, such as" in tuned.notes


def exported(path, alerts, labels):
    now = int(datetime.now(UTC).timestamp() * 1000)
    rows = [
        SimpleNamespace(alert=alert, time=now, label=label, variant="")
        for alert, label in zip(alerts, labels, strict=True)
    ]
    path.write_text("".join(csv_chunks([rows])), newline="")
    return str(path)


@pytest.mark.parametrize("beside", ["nothing", "alerts", "requests"])
def test_a_reviewers_mark_is_enough_and_speaks_for_one_request(tmp_path, guard, beside):
    requests = [
        post("/posts/1", {"body": fenced()}),
        post("/posts/1", {"body": raw()}, "203.0.113.9"),
        post("/profile", {"body": fenced()}, "203.0.113.9"),
    ]
    alerts = alerts_of(requests, guard)
    files = [exported(tmp_path / "a.csv", alerts, ["false-alarm", "unreviewed", "unreviewed"])]
    files += [write_alerts(tmp_path / "alerts", alerts)] * (beside == "alerts")
    files += [write_log(tmp_path / "log", requests)] * (beside == "requests")
    tuned = Tuned(tmp_path, files)
    assert tuned.entries == {("/posts/{id}", "form:body", "markdown")}
    assert len(tuned.result.traffic.cases) == 3


def test_an_excerpt_does_not_show_that_an_attack_will_pass(tmp_path, guard):
    requests = [post("/a", {"b": fenced()}), post("/a", {"b": ATTACK}, "203.0.113.9")]
    export = exported(tmp_path / "a.csv", alerts_of(requests, guard), ["false-alarm", "unreviewed"])
    assert "may also let 1 likely attack pass" in Tuned(tmp_path, [export]).notes


def test_a_mark_of_attack_overrules_honest(tmp_path, guard):
    alerts = alerts_of([post("/a", {"b": raw()})], guard)
    tuned = Tuned(tmp_path, [exported(tmp_path / "a.csv", alerts, ["attack"])], honest=True)
    assert not tuned.entries


def test_marks_survive_a_spreadsheet(tmp_path, guard):
    alerts = alerts_of([post("/a", {"b": raw()})], guard)
    exported(file := tmp_path / "a.csv", alerts, ["False-alarm"])
    header, row = csv.reader(file.read_text("utf-8-sig").splitlines())
    with file.open("w", newline="") as saved:
        rows = [["March"], [name.title() for name in header[::-1]], [*row[:0:-1], "1.3.26 10:00"]]
        csv.writer(saved, delimiter=";").writerows(rows)
    assert Tuned(tmp_path, [str(file)]).entries == {("/a", "form:b", "markdown")}


def test_alerts_that_were_reformatted_are_not_taken_for_clean_requests(tmp_path, guard):
    (alert,) = alerts_of([post("/a", {"b": raw()})], guard)
    (file := tmp_path / "a.json").write_text(json.dumps(json.loads(alert.to_json()), indent=2))
    with pytest.raises(InputError, match="not one a line"):
        Tuned(tmp_path, [str(file)])


def test_a_label_counts_only_if_one_sender_sent_its_text(tmp_path, guard):
    requests = [post("/a", {"b": fenced(1)}), post("/c", {"d": fenced(2)})]
    findings = [alert.findings[0] for alert in alerts_of(requests, guard)]
    rows = [Row(label=0, text=text_of(each), place=each.field) for each in findings]
    (labels := tmp_path / "console.review.jsonl").write_text("".join(data_set_lines(rows)))
    requests.append(post("/admin", {"d": fenced(2)}, "203.0.113.9"))
    tuned = Tuned(tmp_path, [write_log(tmp_path / "log", requests), str(labels)])
    assert tuned.entries == {("/a", "form:b", "markdown")}


def test_alerts_in_a_requests_body_are_not_believed(tmp_path, guard):
    alerts = alerts_of([post("/a", {"b": raw(n)}, visitor(n)) for n in range(9)], guard)
    body = "".join(alert.to_json() + "\n" for alert in alerts)
    saved = tmp_path / "saved.http"
    saved.write_text(f"POST /hook HTTP/1.1\nContent-Length: {len(body)}\n\n{body}")
    assert not Tuned(tmp_path, [str(saved)]).entries


@pytest.mark.parametrize(
    "hostile",
    [
        post("/a", {"*": raw()}),
        post("/a", {"bo*": raw()}),
        post("/a", {"[redacted]": raw()}),
        post("/a", {'x"\n[fields]\n"form:y" = "ignore"\n#': raw()}),
        post("/a", {"x\u202e": raw()}),
        post("/a", {raw(): "1"}),
        post("/*", {"body": raw()}),
        post("/%2A", {"body": raw()}),
        post("/{id}", {"body": raw()}),
        post("/a/../b", {"body": raw()}),
        post("/a%0Amode=1", {"body": raw()}),
        post("/a", {"password": raw()}),
        Request("GET", "/%3Cscript%3Ealert(1)%3C/script%3E"),
    ],
    ids=range(13),
)
def test_names_that_would_widen_a_pattern_are_never_written(tmp_path, hostile):
    tuned = Tuned(tmp_path, [hostile], honest=True)
    assert tuned.text == "version = 1\n"
    assert tuned.causes


def test_quotes_in_names_stay_text(tmp_path):
    name = "a\"b' # \\ é"
    tuned = Tuned(tmp_path, [post('/x"y', {name: raw()})], honest=True)
    assert tuned.entries == {('/x"y', f"form:{name}", "watch")}


def test_no_secret_reaches_the_policy_or_the_terminal(tmp_path, capsys):
    from xssguard.tuning.report import report

    token, address = "q8ZkP3vXw9LmT2aB7yRc4NdE", "kim@example.com"
    body = json.dumps({"drafts": {token: {"html": raw()}}, "password": "hunter2!x"})
    requests = [
        Request("POST", f"/reset/{token}/{address}?key={token}", body=body),
        post(f"/*/{token}", {f"{token}*": raw() + " password=hunter2!x"}),
    ]
    tuned = Tuned(tmp_path, requests, honest=True)
    report(tuned.result, tuned.file)
    shown = tuned.text + "".join(capsys.readouterr())
    assert ("/reset/{id}/{id}", "json:drafts.*.html", "watch") in tuned.entries
    assert not any(secret in shown for secret in (token, address, "hunter2"))
