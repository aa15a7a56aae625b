import json

import pytest
from typer.testing import CliRunner

from xssguard.cli.main import build_app
from xssguard.errors import BundleError
from xssguard.learn.data.files import write_rows
from xssguard.learn.evaluation.outcomes import judge
from xssguard.records.rows import Row
from xssguard.verdict import Context

ATTACK = "<script>alert(1)</script>"
REQUEST = b"GET / HTTP/1.1\r\nCookie: a=" + ATTACK.encode() + b"\r\n\r\n"
ROWS = [
    Row(label=1, text=ATTACK),
    Row(label=1, raw=REQUEST),
    Row(label=1, text="mislabelled"),
    Row(label=1, text="unsure", doubtful=True),
    Row(label=0, text="good morning", source="shop"),
]


@pytest.fixture
def evaluate(tmp_path):
    def evaluate(rows, *options):
        write_rows(tmp_path / "set.jsonl", rows)
        arguments = ["evaluate", *map(str, (tmp_path / "set.jsonl", *options))]
        return CliRunner().invoke(build_app(("evaluate",)), arguments)

    return evaluate


@pytest.mark.parametrize(
    ("row", "field"),
    [
        (Row(label=1, text=ATTACK, context=Context.URL), "value"),
        (Row(label=1, text=f"a=é #&q={ATTACK}", kind="query"), "query:q"),
        (Row(label=1, raw=REQUEST), "cookie:a"),
    ],
)
def test_each_kind_of_row_reaches_the_guard_in_its_place(guard, row, field):
    assert field in {finding.field for finding in judge(guard, row).findings}


def test_the_printed_and_stored_reports_agree(evaluate, tmp_path):
    text = evaluate(ROWS, "--out", tmp_path / "out").stdout
    assert "Caught 2 of 3 attacks.\nFlagged 0 of 1 benign rows.\nLeft out 1 doubtful" in text
    assert "66.67% (9.43 to 99.16)" in text
    assert "too few benign rows: needs 4,380" in text
    report = json.loads(evaluate(ROWS, "--format", "json").stdout)
    assert report == json.loads((tmp_path / "out/report.json").read_text())
    assert report["overall"]["f1"]["value"] == pytest.approx(0.8)
    assert list(report["sources"]) == ["set", "shop"]
    assert (tmp_path / "out/roc.png").exists()


def test_a_file_of_one_label_says_what_it_lacks(evaluate):
    assert "needs benign rows" in evaluate(ROWS[:1]).stdout
    assert "needs attacks" in evaluate(ROWS[-1:]).stdout


def test_near_copies_of_training_rows_are_excluded(evaluate, tmp_path):
    (tmp_path / "seen.txt").write_text("%3CSCRIPT>alert(99)</SCRIPT>\n")
    (tmp_path / "more.txt").write_text("Mislabelled\n")
    excluded = (tmp_path / "seen.txt", tmp_path / "more.txt")
    text = evaluate(ROWS, "--exclude", *excluded, "--format", "text").stdout
    assert "Caught 1 of 1 attacks." in text
    assert "2 excluded" in text
    failure = evaluate(ROWS[:1], "--exclude", tmp_path / "seen.txt").exception
    assert str(failure) == "No row is left to judge (0 doubtful, 1 excluded)."


def test_gaps_are_counted_apart(evaluate):
    head = b"POST / HTTP/1.1\r\nContent-Type: application/json\r\n\r\n"
    text = evaluate([Row(label=0, raw=head + b"[" * 5000 + b"]" * 5000)]).stdout
    assert "Flagged 0 of 1 benign rows.\nNot fully inspected: 0 XSS and 1 benign." in text


def test_the_named_model_is_the_one_loaded(evaluate, tmp_path):
    assert isinstance(evaluate(ROWS, "--model", tmp_path / "none").exception, BundleError)


def test_the_bundled_model_can_be_named(evaluate, guard):
    result = evaluate(ROWS, "--model", "bundled", "--format", "json")
    assert json.loads(result.stdout)["model_id"] == guard.model_id
