import pytest
from policies import DEAF, bundle_with, get, guard_with
from typer.testing import CliRunner

from xssguard.cli.main import build_app
from xssguard.errors import InputError
from xssguard.learn.data.cleaning import has_url_attribute, keep_payload
from xssguard.learn.data.files import read_rows, write_rows
from xssguard.learn.mining import mine_rules
from xssguard.records.rows import Row

ROWS = [
    *(Row(label=1, text=f"{c}%3Cscript%3EALERT (1)", kind="query") for c in "abcdefg"),
    *(Row(label=1, text=f"{c}<h{n} onclick=x>") for n, c in enumerate("abcde", 1)),
    *(Row(label=1, text=f"{c}<a href=x>") for c in "abcde"),
    *(Row(label=1, text=f"{c} eval(document.cookie)") for c in "abcde"),
    Row(label=0, text="Never eval(document.cookie)."),
    Row(label=0, text="<script>alert(1)", doubtful=True),
]


def xssguard(*arguments):
    command = [*map(str, arguments), "--generated", "0"]
    return CliRunner().invoke(build_app(arguments[:1]), command, catch_exceptions=False).stdout


def test_a_rule_needs_a_dangerous_word_enough_attacks_and_no_benign_row():
    assert mine_rules(ROWS, 0) == (
        [(("<script", "alert("), 7, 7), (("<h0", "onclick="), 5, 5)],
        22,
        1,
    )
    assert len(mine_rules(ROWS, 0, fewest_attacks=6).rules) == 1
    assert len(mine_rules(ROWS, 0, most_rules=1).rules) == 1
    assert mine_rules([ROWS[0]] * 9, 0).rules == []


def test_generated_rows_keep_honest_markup_out_of_the_rules():
    rows = [Row(label=1, text=f"{c}<div style=x>") for c in "abcde"]
    assert [len(mine_rules(rows, generated).rules) for generated in (0, 300)] == [1, 0]


def test_the_guard_loads_mined_rules(tmp_path):
    write_rows(tmp_path / "rows.jsonl", ROWS)
    printed = xssguard("mine", tmp_path / "rows.jsonl", "--out", tmp_path / "mined.yar")
    assert "matches 12 of 22 distinct attacks, and none of 1 benign rows" in printed
    guard = guard_with(tmp_path, 'rules.files = ["mined.yar"]', bundle_with(tmp_path / "b", DEAF))
    (finding,) = guard.inspect(get(q="onClick = 1, &lt;H6")).findings
    assert finding.reason == "rule mined_2_h0_onclick: holds both <h0 and onclick="
    assert not guard.check("<h6x onclick=, or <scripture alert(").findings


def test_mining_nothing_is_an_error_and_keeps_the_old_file(tmp_path):
    write_rows(tmp_path / "rows.jsonl", ROWS[-3:])
    (tmp_path / "old.yar").write_text("// old")
    with pytest.raises(InputError, match="No pair of dangerous words"):
        xssguard("mine", tmp_path / "rows.jsonl", "--out", tmp_path / "old.yar")
    assert (tmp_path / "old.yar").read_text() == "// old"
    for command, cause in (("mine", r"Name a \.yar file"), ("clean", "one of the inputs")):
        with pytest.raises(InputError, match=cause):
            xssguard(command, tmp_path / "rows.jsonl", "--out", tmp_path / "rows.jsonl")


@pytest.mark.parametrize(
    ("text", "kept", "kind"),
    [
        ("https://al:pw@a.example/u/al?q=<script>&token=k1#x", "q=<script>&token=#x", "query"),
        ("/a?password=%3Cscript%3E&api%5Fkey=k", "password=%3Cscript%3E&api%5Fkey=", "query"),
        ("http://a.example/%3Cscript%3E?b=1", "/%3Cscript%3E?b=1", "value"),
        ('http://a.example"><script>', '"><script>', "value"),
        ("http://a.example/about", "", "query"),
        ("http://a.example/ is ours? Yes", None, "value"),
        ("http://a.example/about\nWe moved.", None, "value"),
        ("/><svg onload=f()>", None, "value"),
        ("//a.example/x.js", None, "value"),
        ("token=abc", None, "value"),
    ],
)
def test_a_url_is_cut_down_to_its_payload(text, kept, kind):
    for label in (0, 1):
        expected = Row(label=label, text=text if kept is None else kept, kind=kind)
        assert keep_payload(Row(label=label, text=text)) == expected


def test_url_attributes():
    loading = ["<script/SRC = '//a.example'>", "<a b href=javascript:x>", "<embed src=http:a>"]
    others = ["url=http://a.example", "<img src=/a.png>", "<b>src=//a.example", "<a nosrc=//a>"]
    assert list(filter(has_url_attribute, loading + others)) == loading


def test_clean_doubts_only_the_attacks_that_show_nothing(tmp_path):
    extra = ["<embed src=//a.example>", "<svg onload=f()>", "http://a.example/", "/a?id=1"]
    write_rows(
        tmp_path / "in.jsonl", [*ROWS[:7], *(Row(label=1, text=t) for t in extra), *ROWS[-2:]]
    )
    printed = xssguard("clean", tmp_path / "in.jsonl", "--out", tmp_path / "out.jsonl")
    assert [int(line.split()[0]) for line in printed.splitlines()] == [1, 1, 1, 7, 1, 1, 12]
    doubted = [(row.text, row.label) for row in read_rows(tmp_path / "out.jsonl") if row.doubtful]
    assert doubted == [("id=1", 1), ("<script>alert(1)", 0)]
