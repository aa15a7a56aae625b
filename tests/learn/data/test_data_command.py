import json
import subprocess
import sys
from collections import Counter

from xssguard.learn.data.files import read_rows


def data(*arguments):
    command = [sys.executable, "-m", "xssguard", "data", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_generate_gives_the_same_bytes_in_every_process(tmp_path):
    first, second = tmp_path / "a.jsonl.gz", tmp_path / "b.jsonl.gz"
    assert data("generate", "--count", 501, "--out", first).stdout == (
        f"{first}: 200 XSS, 301 benign\n"
    )
    data("generate", "--count", 501, "--out", second)
    assert first.read_bytes() == second.read_bytes()
    assert Counter(row.source for row in read_rows(first)) == {
        "generated-attack": 200,
        "generated-benign": 201,
        "generated-lookalike": 100,
    }


def test_import_labels_a_list(tmp_path):
    (tmp_path / "probes.txt").write_text("<svg onload=go()>\n")
    data("import", tmp_path / "probes.txt", "--label", "xss", "--out", tmp_path / "a.jsonl")
    (row,) = read_rows(tmp_path / "a.jsonl")
    assert (row.text, row.label, row.source) == ("<svg onload=go()>", 1, "probes")


def test_split_reports_what_it_drops_and_spares_its_input(tmp_path):
    source, train = tmp_path / "set.csv", tmp_path / "train.jsonl.gz"
    source.write_text("text,label\n" + "".join(f"{c},{int(c < 'f')}\n" for c in "abcdefghijJ"))
    result = data("split", source, "--out", tmp_path)
    assert "conflicting labels: 2" in result.stderr
    assert [line.partition(": ")[2] for line in result.stdout.splitlines()] == [
        "4 XSS, 3 benign",
        "1 XSS, 1 benign",
    ]
    again = data("split", train, "--out", tmp_path)
    assert (again.returncode, "one of the inputs" in again.stderr) == (2, True)
    assert len(list(read_rows(train))) == 7
    assert "Add another source" in data("split", source, "--by", "source", "--out", tmp_path).stderr


def test_stats_counts_copies_and_cannot_drive_the_terminal(tmp_path):
    path = tmp_path / "set.csv"
    path.write_text("text,label,source\nx1,1,a\nX2,1,a\ny,sqli,a\nx3,0,\x1b[2J\n")
    counts = json.loads(data("stats", path, "--format", "json").stdout)["sources"]["a"]
    assert list(counts.values()) == [3, 2, 0, 1, 0, 2, 2, 2]
    table = data("stats", path).stdout
    assert "\\x1b[2J" in table
    assert table.splitlines()[-1].split() == ["all", "4", "2", "1", "1", "0", "2", "3", "3"]


def test_an_empty_file_is_an_error(tmp_path):
    (tmp_path / "empty.csv").write_text("text,label\n")
    result = data("stats", tmp_path / "empty.csv")
    assert (result.returncode, result.stdout) == (2, "")
    assert "empty.csv has no rows" in result.stderr
