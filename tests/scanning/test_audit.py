import base64
import html
import json
from urllib.parse import quote

import pytest
from typer.testing import CliRunner

from xssguard.cli.main import build_app
from xssguard.limits import MIB

NAME, ATTACK = "O'Brien <new>", "<img src=x onerror=alert(1)>"


def entry(target, page, content_type="text/html; charset=shift_jis", posted=None, **content):
    request = {"method": "POST" if posted else "GET", "url": "https://app.example" + target}
    request |= {"postData": {"mimeType": "application/json", "text": posted}} if posted else {}
    headers = [{"name": "Content-Type", "value": content_type}]
    headers += [{"name": "Content-Encoding", "value": "gzip"}]
    response = {"status": 200, "headers": headers, "content": {"text": page, **content}}
    return {"request": request, "response": response}


@pytest.fixture
def scan(tmp_path):
    def scan(entries, *options):
        (har := tmp_path / "run.har").write_text(
            json.dumps({"log": {"entries": entries}}, indent=1)
        )
        return CliRunner().invoke(build_app(("scan",)), ["scan", str(har), *options])

    return scan


def holes(result):
    records = map(json.loads, result.stdout.splitlines())
    found = [
        (r["route"], each) for r in records for each in r["findings"] if each["kind"] == "hole"
    ]
    return [(route, each["field"], each["context"], each["state"]) for route, each in found]


RUN = [
    entry(f"/items/1?q={quote('東京 ' + NAME)}", f"<p>東京 {NAME}</p><input value='東京 {NAME}'>"),
    entry(f"/items/2?q={quote(ATTACK)}", f"<p>{ATTACK}</p>"),
    entry(f"/safe?q={quote(NAME)}", f"<p>{html.escape(NAME)}</p>"),
    entry("/api/notes", "{}", "application/json", json.dumps({"note": "<svg onload=f(1)>"})),
    entry("/wall", base64.b64encode(b"<li><svg onload=f(1)>").decode(), encoding="base64"),
]


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_one_finding_for_each_route_field_and_context(scan, jobs):
    assert holes(scan(RUN, "--format", "jsonl", "--jobs", jobs)) == [
        ("GET /items/{id}", "query:q", "html", "live"),
        ("GET /wall", "json:note", "html", "live"),
        ("GET /items/{id}", "query:q", "attribute", "unescaped"),
    ]


def test_a_hole_that_honest_traffic_shows_is_a_finding_with_its_fix(scan):
    table, sarif = scan(RUN[:1]), scan(RUN[:1], "--format", "sarif")
    assert (table.exit_code, sarif.exit_code) == (1, 1)
    assert "Escape both kinds of quote" in table.stdout
    assert "2 holes in 1 page" in table.stdout
    results = json.loads(sarif.stdout)["runs"][0]["results"]
    assert [(r["ruleId"], r["properties"]["state"]) for r in results] == [("hole", "unescaped")] * 2
    assert all(r["properties"]["fix"] in r["message"]["text"] for r in results)


def test_a_sound_run_exits_with_zero_whatever_its_responses_hold(scan):
    large = entry(f"/large?q={quote(NAME)}", " " * 5 * MIB)
    result = scan([RUN[2], entry("/page", f"<p>{ATTACK}</p>"), large])
    assert result.exit_code == 0
    assert "0 holes in 3 pages, 1 page not searched in full" in result.stdout
