"""Traces, CSP reports and DOM snapshots in `scan`, `data import` and `console load`."""

import json
from pathlib import Path

import pytest
from consoles import ATTACK, alert_for, csp_reports, lines, request_with, texts, trace
from scan_helpers import log_line, records
from typer.testing import CliRunner

from xssguard.cli.main import build_app
from xssguard.errors import ConfigError, InputError
from xssguard.learn.data.files import read_rows, write_rows
from xssguard.records.rows import Row
from xssguard.scanning.judging import judge

PAGE = """<!doctype html>
<html><head><script src="/app.js?v={number}"></script>
<script>var user = "{user}", cart = {number}; start(user)</script>
<script type="application/json">{{"q": "<img src=x onerror=alert(1)>"}}</script></head>
<body><button onclick="remove({number})">Remove</button><a href="javascript:open({number})">x</a>
<div id="view"><p>&lt;script&gt;alert({number})&lt;/script&gt;</p>
<a href="/search?q=%3Cscript%3Ealert({number})%3C/script%3E">again</a>
<p>{extra}</p></div></body></html>"""


def page(extra="", user="bo", number=2):
    return PAGE.format(extra=extra, user=user, number=number)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("cart.good.html").write_text(page(user="al", number=1))


def run(*words):
    return CliRunner().invoke(build_app(words[:1]), words, catch_exceptions=False)


def findings(guard, content, name=""):
    outcomes = [judge(guard, name, record) for record in records(content, name)]
    assert [outcome.unread for outcome in outcomes if outcome.unread] == []
    return [(outcome.line, finding) for outcome in outcomes for finding in outcome.findings]


def test_a_pages_own_scripts_are_not_findings(guard):
    assert findings(guard, page(), "cart.html") == []
    assert findings(guard, page(), "cart.good.html") == []


@pytest.mark.parametrize(
    ("content", "line", "path"),
    [
        (
            page("<img src=x onerror=alert(1)>"),
            8,
            "html > body > div#view > p:nth-of-type(2) > img",
        ),
        (page('<img src=x onerror="remove(1)">'), 8, "> img"),
        (page("<script src=//other.example/app.js></script>"), 8, "> script"),
        (page("<script>var quiet</script>"), 8, "> script"),
        (page("<a href=' java&#9;script:alert(1)'>x</a>"), 8, "> a"),
        (page("<iframe srcdoc='<script>alert(1)</script>'></iframe>"), 8, "> iframe"),
        (page("<template><td onclick=alert(1)></template>"), 8, "> td"),
        (page(user='"; alert(1); "'), 3, "html > head > script:nth-of-type(2)"),
        (page(user=ATTACK), 3, "html > head > script:nth-of-type(2)"),
    ],
    ids=range(9),
)
def test_what_was_added_is_found_with_its_place(guard, content, line, path):
    [(found_line, finding)] = findings(guard, content, "cart.html")
    assert finding.field.endswith(path)
    assert found_line == line


def test_a_snapshot_that_cannot_be_compared_is_never_clean():
    [record] = records(page(), "other.html")
    assert "no known-good one at other.good.html" in record.unread
    [record] = records(page("<div></x>" * 100_000), "cart.html")
    assert "over 1,024 deep" in record.unread
    Path("other.html").write_text(page())
    assert run("scan", "other.html").exit_code == 2
    assert run("scan", "other.html", "--baseline", "cart.good.html").exit_code == 0


@pytest.mark.parametrize("write", [json.dumps, lambda report: json.dumps([report], indent=2)])
def test_traces_are_findings_with_their_sink(guard, write):
    [(_, finding)] = findings(guard, write(trace()))
    assert (finding.field, finding.conclusive) == ("value:fragment → Element innerHTML", True)
    loaded = trace(value="https://other.example/a.js", sink="HTMLScriptElement src", context="url")
    [(_, finding)] = findings(guard, write(loaded))
    assert finding.reason == "text from the URL's fragment became code in the page"
    [record] = records(write(trace(format="xssguard-trace/2")))
    assert "upgrade xssguard" in record.unread


def test_csp_reports_are_findings_only_with_an_attack_in_them(guard):
    for report in csp_reports("start()"):
        assert findings(guard, json.dumps(report)) == []
    for report in csp_reports(f"write('{ATTACK}')"):
        [(_, finding)] = findings(guard, json.dumps(report))
        assert finding.field == "value:script-src-elem"


@pytest.mark.parametrize("indent", [None, 2])
def test_a_saved_csp_report_keeps_its_line(indent):
    [record] = records(json.dumps(csp_reports("start()")[0], indent=indent))
    assert record.report.line == 3


def test_traces_and_snapshots_import_as_rows_with_their_place(operator):
    Path("pages").mkdir()
    Path("cart.good.html").rename("pages/cart.good.html")
    Path("pages/cart.html").write_text(page("<img src=x onerror=alert(1)>"))
    Path("traces.jsonl").write_text(json.dumps(trace()) + "\n")
    run("data", "import", "pages/cart.html", "traces.jsonl", "--out", "weak.jsonl")
    assert [(row.label, row.text, row.context, row.place) for row in read_rows("weak.jsonl")] == [
        (1, '<img onerror="alert(1)">', "html", "html > body > div#view > p:nth-of-type(2) > img"),
        (1, ATTACK, "html", "fragment → Element innerHTML"),
    ]
    Path("pages/lone.html").write_text(page())
    with pytest.raises(InputError, match="no known-good one"):
        run("data", "import", "pages/lone.html", "--out", "weak.jsonl")

    run("console", "load", "pages/cart.html", "traces.jsonl", "--database", "console.db")
    operator.submit("/review/1", label="attack")
    operator.submit("/alerts/label", id=1, label="attack")
    run("console", "export", "--out", "rows.jsonl", "--database", "console.db")
    assert [(row.label, row.text, row.context, row.place) for row in read_rows("rows.jsonl")] == [
        (1, '<img onerror="alert(1)">', "html", "html > body > div#view > p:nth-of-type(2) > img"),
        (1, ATTACK, "html", "value:fragment → Element innerHTML"),
    ]


def test_load_takes_each_kind_once_and_reviews_export(operator):
    Path("access.log").write_text(log_line() + log_line("/a?q=%3Csvg%20onload=alert(1)%3E"))
    Path("found.jsonl").write_text(run("scan", "access.log", "--format", "jsonl").stdout)
    Path("alerts.jsonl").write_text(lines([alert_for(request_with())]), "utf-8-sig")
    Path("traces.jsonl").write_text(json.dumps(trace()))
    write_rows("site.review.jsonl", [Row(label=1, text="<b onx=1>", doubtful=True)])
    files = ["found.jsonl", "alerts.jsonl", "site.review.jsonl"]
    for new in (1, 0):
        said = run("console", "--database", "console.db", "load", *files).stdout
        assert said.count(f", {new} new") == 3
    run("console", "load", "traces.jsonl", "--database", "console.db")
    assert texts(operator.get("/alerts"), "mark") == [ATTACK] * 3
    assert "Line 2 of access.log" in operator.get("/alerts/1").text
    with pytest.raises(InputError, match="load the output of `xssguard scan"):
        run("console", "load", "access.log", "--database", "console.db")

    assert texts(operator.get("/review"), ".samples pre") == ["<b onx=1>"]
    operator.submit("/review/1", label="benign")
    run("console", "export", "--out", "labels.jsonl", "--database", "console.db")
    assert list(read_rows("labels.jsonl")) == [Row(label=0, text="<b onx=1>", source="site.review")]
    assert Path("labels.jsonl").stat().st_mode & 0o777 == 0o600


def test_a_command_refuses_an_option_that_it_would_ignore():
    with pytest.raises(ConfigError, match="--retention-days is for starting the console"):
        run("console", "--retention-days", "365", "token", "web", "--database", "console.db")


def test_a_mistyped_database_is_named_as_new(tmp_path):
    command = ("console", "token", "web", "--database", str(tmp_path / "consle.db"))
    first, second = run(*command), run(*command)
    assert "Made a new, empty database" in first.stderr
    assert second.stderr == ""
    assert len(first.stdout.split()) == 1
