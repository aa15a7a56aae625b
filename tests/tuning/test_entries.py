"""Which entries honest traffic leads to."""

import html
import json
from urllib.parse import urlencode

import pytest
from scan_helpers import har, run
from tunings import (
    ATTACK,
    FORM,
    Tuned,
    alerts_of,
    fenced,
    post,
    raw,
    visitor,
    write_alerts,
    write_log,
)

from xssguard import Guard, Request, Response
from xssguard.alerts.describe import describe_holes


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("Write &lt;script&gt;alert(1)&lt;/script&gt; to test", "html"),
        ("# Escapes\n\nWrite &lt;script&gt;alert(1)&lt;/script&gt; to test", "markdown"),
        (fenced(), "markdown"),
        (raw(), "watch"),
    ],
)
def test_the_narrowest_type_is_chosen(tmp_path, value, expected):
    tuned = Tuned(tmp_path, [post("/posts/17", {"body": value})], honest=True)
    assert tuned.entries == {("/posts/{id}", "form:body", expected)}
    assert tuned.passes(post("/posts/18", {"body": value}))
    assert not tuned.passes(post("/posts/18", {"title": value}))
    assert not tuned.passes(post("/users/18", {"body": value}))
    assert tuned.passes(post("/posts/18", {"body": ATTACK})) is (expected == "watch")
    assert "traffic.jsonl:1" in tuned.text
    assert "Gives up" in tuned.notes


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        (["/api/v1/notes/3f2b8c1e-9a4d-4e6f-8b7a-1c2d3e4f5a6b"], ["/api/v1/notes/{id}"]),
        (["/wiki/Main_Page/save", "/wiki/Set-up/save"], ["/wiki/{id}/save"]),
        (["/api/posts", "/api/comments"], ["/api/comments", "/api/posts"]),
        (["/post.php", "/edit.php"], ["/edit.php", "/post.php"]),
        ([f"/{c}o/{c}x/issues/new" for c in "abcd"], ["/{id}/{id}/issues/new"]),
        (["/edit/Home_Page", "/edit/guides/Set-up"], ["/edit/*"]),
        (["/api/posts/1/comments", "/api/issues", "/api/tags/2"], 3),
        (["/files/a%2Fb.md"], 2),
        (["/wiki/Talk%3ATea"], ["/wiki/{id}"]),
    ],
)
def test_ids_and_names_are_folded_but_handlers_are_not(tmp_path, paths, expected):
    requests = [post(path, {"body": fenced()}) for path in paths]
    tuned = Tuned(tmp_path, requests, honest=True)
    found = sorted(path for path, _, _ in tuned.entries)
    assert expected in (found, len(found))
    assert all(map(tuned.passes, requests))


def test_harmless_requests_show_that_a_segment_is_a_name(tmp_path):
    requests = [post("/wiki/Set-up", {"body": fenced()}), post("/wiki/Tea", {"body": "Hello"})]
    tuned = Tuned(tmp_path, requests, honest=True)
    assert tuned.entries == {("/wiki/{id}", "form:body", "markdown")}


def test_a_name_that_one_field_shows_holds_for_the_others(tmp_path):
    requests = [post(f"/{page}/save", {"body": fenced()}) for page in ("Tea", "Set-up")]
    requests += [post("/Tea/attach", {"note": raw()}), post("/-/search", {"q": raw()})]
    paths = {path for path, _, _ in Tuned(tmp_path, requests, honest=True).entries}
    assert paths == {"/{id}/save", "/{id}/attach", "/-/search"}


def test_pages_in_folders_share_a_type_to_one_level_deeper(tmp_path):
    requests = [post("/7/save", {"body": fenced()}), post("/7/8/save", {"body": raw()})]
    expected = {("/{id}" * depth + "/save", "form:body", "watch") for depth in (1, 2, 3)}
    assert Tuned(tmp_path, requests, honest=True).entries == expected


def test_positions_in_names_are_folded(tmp_path):
    body = json.dumps({"cells": [{"source": "1"}, {"source": raw()}]})
    requests = [
        post("/page", {"blocks-3-value": raw(), "items[0][text]": fenced()}),
        Request("PUT", "/book", {"Content-Type": "application/json"}, body, "192.0.2.1"),
    ]
    assert Tuned(tmp_path, requests, honest=True).entries == {
        ("/page", "form:blocks-*-value", "watch"),
        ("/page", "form:items[*][text]", "markdown"),
        ("/book", "json:cells[].source", "watch"),
    }


def test_an_overridden_method_passes(tmp_path, guard):
    request = post("/posts/1", {"_method": "PUT", "body": fenced()})
    for traffic in (request, write_alerts(tmp_path / "a", alerts_of([request], guard))):
        assert Tuned(tmp_path, [traffic], "version = 1\n", honest=True).passes(request)


def test_a_referer_frees_its_pages_query_and_no_header(tmp_path):
    referer = "http://site.test/search?q=%3Cscript%3Echart.draw()%3C%2Fscript%3E"
    request = Request("GET", "/logo.png", {"Host": "site.test", "Referer": referer})
    tuned = Tuned(tmp_path, [request], honest=True)
    assert tuned.entries == {("/search", "query:q", "watch")}
    assert tuned.passes(request)


def test_a_websocket_message_is_tuned_under_its_handshake(tmp_path):
    document = json.loads(har({"method": "GET", "url": "ws://site.test/kernels/12"}))
    message = json.dumps({"code": raw()})
    document["log"]["entries"][0]["_webSocketMessages"] = [{"type": "send", "data": message}]
    (tmp_path / "a.har").write_text(json.dumps(document))
    tuned = Tuned(tmp_path, [str(tmp_path / "a.har")], honest=True)
    assert tuned.entries == {("/kernels/{id}", "json:code", "watch")}


def test_a_limit_is_raised_and_what_it_hid_is_tuned_too(tmp_path):
    request = post("/import", {f"row{n}": "x" for n in range(70)} | {"note": fenced()})
    tuned = Tuned(tmp_path, [request], "version = 1\n[limits]\nfields = 20\n", honest=True)
    assert tuned.entries == {("/import", "fields", 80), ("/import", "form:note", "markdown")}
    assert tuned.passes(request)


def test_what_cannot_be_read_is_listed_and_stays_refused(tmp_path):
    request = post("/push", {"a": "\0\1\2"}, **{"Content-Encoding": "made-up"})
    tuned = Tuned(tmp_path, [request], honest=True)
    assert tuned.text == "version = 1\n"
    assert "on_gap" in tuned.causes


def test_alerts_give_a_guess_that_only_later_alerts_can_widen(tmp_path, guard):
    request = post("/posts/1", {"body": "A chart: " + raw()})
    old = write_alerts(tmp_path / "old.jsonl", alerts_of([request], guard))
    first = Tuned(tmp_path, [old], honest=True)
    assert first.entries == {("/posts/{id}", "form:body", "markdown")}
    assert "guess" in first.text
    assert Tuned(tmp_path, [old], honest=True).text == first.text

    new = write_alerts(tmp_path / "new.jsonl", alerts_of([request], first.guard))
    second = Tuned(tmp_path, [old, new], honest=True)
    assert second.entries == {("/posts/{id}", "form:body", "watch")}


def test_an_alert_on_markup_at_the_start_of_a_value_needs_no_guess(tmp_path, guard):
    alerts = write_alerts(tmp_path / "a", alerts_of([post("/theme", {"head": raw()})], guard))
    assert Tuned(tmp_path, [alerts], honest=True).entries == {("/theme", "form:head", "watch")}


def write_run(folder, *exchanges):
    entries = [
        {
            "request": {
                "method": "POST" if fields else "GET",
                "url": path if "//" in path else "https://app.example" + path,
                "postData": {"mimeType": FORM, "text": urlencode(fields)},
            },
            "response": {"status": 200, "content": {"mimeType": "text/html", "text": page}},
        }
        for path, fields, page in exchanges
    ]
    (folder / "run.har").write_text(json.dumps({"log": {"entries": entries}}))
    return [str(folder / "run.har")]


@pytest.mark.parametrize("honest", [False, True])
def test_an_escaped_echo_is_cited_but_frees_nothing_by_itself(tmp_path, honest):
    capture = write_run(tmp_path, ("/a/1", {"body": raw()}, html.escape(raw())))
    tuned = Tuned(tmp_path, capture, honest=honest)
    assert bool(tuned.entries) is ("come back escaped" in tuned.notes) is honest


@pytest.mark.parametrize(
    "shown",
    [("/a/99", {"body": "O'Brien <new>"}, "<p>O'Brien <new>"), ("/wall", {}, f"<p>{raw()}")],
    ids=["reflected", "stored"],
)
def test_a_field_with_a_hole_is_never_freed(tmp_path, shown):
    capture = write_run(tmp_path, ("/a/1", {"body": raw(), "title": raw(1)}, "Saved"), shown)
    tuned = Tuned(tmp_path, capture, honest=True)
    assert tuned.entries == {("/a/{id}", "form:title", "watch")}
    assert "hole" in tuned.causes


@pytest.mark.parametrize(
    ("hosts", "expected"), [((), ["/own"]), (["app.example", "API.example:443"], ["/api", "/own"])]
)
def test_a_captures_requests_to_other_sites_are_left_out(tmp_path, hosts, expected):
    paths = ["/own", "https://api.example/api", "https://ads.example/log"]
    capture = write_run(tmp_path, *((path, {"body": raw()}, "") for path in paths))
    tuned = Tuned(tmp_path, capture, honest=True, hosts=hosts)
    assert sorted(path for path, _, _ in tuned.entries) == expected


def test_nor_is_one_whose_hole_an_alert_reports(tmp_path):
    guard, request = Guard(), post("/a/1", {"body": raw()})
    holes = guard.find_echoes(request, Response(200, {"Content-Type": "text/html"}, raw()))
    alert = describe_holes(holes, request, guard.route(request), "model", None, 200)
    alerts = write_alerts(tmp_path / "alerts.jsonl", [*alerts_of([request], guard), alert])
    tuned = Tuned(tmp_path, [alerts], honest=True)
    assert not tuned.entries
    assert "hole" in tuned.causes


def test_the_command_prints_entries_changes_and_the_rest(tmp_path):
    requests = [post(f"/issues/{n}", {"body": fenced(n)}, visitor(n)) for n in range(8)]
    requests.append(post("/search", {"q\x1b[2J": ATTACK}))
    write_log(tmp_path / "log.jsonl", requests)
    status, out, err = run("tune", "log.jsonl", "--out", "p.toml", cwd=tmp_path)
    assert (status, err) == (0, "")
    assert "POST /issues/{id}  form:body = markdown" in out
    assert "block -> allow  /issues/{id}  8 requests, first at log.jsonl:1" in out
    assert r"POST /search  form:q\x1b[2J  1 request, first at log.jsonl:9" in out


def test_unread_input_gives_status_2(tmp_path, guard):
    write_alerts(tmp_path / "a", alerts_of([post("/a", {"b": raw()})], guard))
    with (tmp_path / "a").open("a") as file:
        file.write('{"@timestamp":"2026-')
    status, _, err = run("tune", "a", "--honest", "--out", "p.toml", cwd=tmp_path)
    assert status == 2
    assert "Not read: a:2" in err
    assert "form:b" in (tmp_path / "p.toml").read_text()
