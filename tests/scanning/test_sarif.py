"""What GitHub's code scanning asks of SARIF."""

import gzip
import json
from urllib.parse import quote_plus

import pytest
from typer.testing import CliRunner

from xssguard.cli.main import build_app
from xssguard.scanning import sarif
from xssguard.scanning.sarif_regions import Regions
from xssguard.verdict import FindingKind

ATTACK = "<svg onload=alert(1)>"


def line(target="/a", value=ATTACK):
    request = f"GET {target}?q={quote_plus(value)} HTTP/1.1"
    return f'192.0.2.1 - - [01/Mar/2026:10:00:00 +0000] "{request}" 200 5 "-" "curl"\n'


@pytest.fixture
def scan(tmp_path):
    def scan(*lines):
        (tmp_path / "a.log").write_text("".join(lines))
        words = ["scan", "--format", "sarif", str(tmp_path / "a.log")]
        result = CliRunner().invoke(build_app(("scan", "check")), words, catch_exceptions=False)
        [run] = json.loads(result.stdout)["runs"]
        return run | {"stderr": result.stderr}

    return scan


def fingerprints(run):
    return [each["partialFingerprints"]["primaryLocationLineHash"] for each in run["results"]]


def test_rules_and_results_have_what_github_requires(scan):
    run = scan(line(value="shoes"), line())
    rules = run["tool"]["driver"]["rules"]
    assert {rule["id"] for rule in rules} == set(FindingKind)
    for rule in rules:
        assert all(
            0 < len(rule[key]["text"]) <= 1024
            for key in ("shortDescription", "fullDescription", "help")
        )
    [result] = run["results"]
    region = result["locations"][0]["physicalLocation"]["region"]
    marked = line()[region["startColumn"] - 1 : region["endColumn"] - 1]
    assert (region["startLine"], region["endLine"]) == (2, 2)
    assert marked == quote_plus(result["properties"]["excerpt"]["match"])


def test_fingerprints_differ_and_survive_added_lines(scan):
    before = fingerprints(scan(line(), line(), line("/b")))
    after = fingerprints(scan(line("/c"), line(value="shoes"), line(), line(), line("/b")))
    assert (len(set(after)), after[1:]) == (4, before)


def test_findings_past_the_limit_are_counted_in_groups(scan, monkeypatch):
    assert sarif.MOST_SINGLE_RESULTS + 2 * sarif.MOST_GROUPS + len(FindingKind) <= 25_000
    monkeypatch.setattr(sarif, "MOST_SINGLE_RESULTS", 3)
    monkeypatch.setattr(sarif, "MOST_GROUPS", 2)
    run = scan(*(line(f"/{name}") for name in "aaaaabbbcdea"))
    counts = [(r["properties"]["route"][-1], r.get("occurrenceCount")) for r in run["results"]]
    assert counts == [*[("a", None)] * 3, ("a", 3), ("b", 3), ("c", 3)]
    assert len(set(fingerprints(run))) == 6
    [note] = run["invocations"][0]["toolExecutionNotifications"]
    assert "last 9 findings" in note["message"]["text"]
    assert "last 9 findings" in run["stderr"]


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        (b'\r\nab<a b="">c\r\n', (3, 11)),
        ("\n😀é%3Ca+b%3d%22%22%3E%20".encode(), (4, 22)),
        (b'\n%20\\u003ca b=\\"\\x22>', (4, 21)),
        (b"\nsomething else", (1, 15)),
        (b"a" * 200_000 + b'\n<a b="">', (1, 9)),
        (b"\n" + b"a" * 200_000 + b'<a b="">', (1, 1)),
        ('\n<a b="">'.encode("utf-16"), (1, 1)),
        (gzip.compress(b'\n<a b="">', compresslevel=0), (1, 1)),
    ],
    ids=range(8),
)
def test_columns(tmp_path, content, columns):
    (tmp_path / "a").write_bytes(content)
    regions = Regions()
    regions.of(str(tmp_path / "a"), 3, "")
    region = regions.of(str(tmp_path / "a"), 2, '<a b="">')
    regions.close()
    assert (region["startColumn"], region["endColumn"]) == columns
