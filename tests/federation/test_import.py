import dataclasses
import gzip
import json
import os
from urllib.parse import quote

import pytest
from typer.testing import CliRunner

from xssguard.cli.main import build_app
from xssguard.errors import InputError
from xssguard.learn.data.files import read_rows, write_rows
from xssguard.learn.data.importing.reviews import data_set_files, read_with_reviews
from xssguard.records.rows import Row

ATTACK = "<svg onload=alert(1)>"
BROKEN = "<img src=x onerror=>"
SECRET = "hunter2-Zk81xQpLm"


def log_line(value, sender="203.0.113.7"):
    request = f"GET /search?q={quote(value)} HTTP/1.1"
    return f'{sender} - - [10/Oct/2025:13:55:36 +0000] "{request}" 200 12 "-" "curl/8.0"\n'


def run(tmp_path, text, *options, name="access.log"):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    out = tmp_path / "data" / "traffic.jsonl"
    arguments = ["data", "import", str(tmp_path / name), "--out", str(out), *map(str, options)]
    result = CliRunner().invoke(build_app(("data",)), arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result, list(read_rows(out)), list(read_rows(out.with_name("traffic.review.jsonl")))


@pytest.mark.parametrize("pack", [str.encode, lambda text: gzip.compress(text.encode())])
def test_a_log_becomes_distinct_values_with_doubtful_ones_set_aside(tmp_path, pack):
    log = "".join(map(log_line, ["blue shoes", ATTACK, ATTACK, BROKEN]))
    result, rows, aside = run(tmp_path, pack(log))
    assert [(row.text, row.label, row.doubtful) for row in rows] == [(ATTACK, 1, False)]
    assert [(row.text, row.doubtful) for row in aside] == [(BROKEN, True)]
    assert "1 to review" in result.stdout


def test_what_the_detector_passes_is_benign_only_if_someone_says_so(tmp_path):
    missed = "parent.postMessage(localStorage.jwt, '*')"
    log = "".join(map(log_line, ["Fill in the <form> and send it.", missed, ATTACK]))
    _, rows, aside = run(tmp_path, log)
    assert ([row.text for row in rows], len(aside)) == ([ATTACK], 2)
    _, rows, aside = run(tmp_path, log, "--honest")
    assert [row.label for row in rows] == [0, 0]
    assert [(row.text, row.doubtful) for row in aside] == [(ATTACK, True)]


def test_a_rule_hit_is_an_attack_even_if_the_network_passes_it(tmp_path):
    (tmp_path / "own.yar").write_text('rule leak { strings: $a = "postMessage" condition: $a }')
    (tmp_path / "xssguard.toml").write_text('version = 1\n[rules]\nfiles = ["own.yar"]\n')
    missed = "parent.postMessage(localStorage.jwt, '*')"
    _, rows, _ = run(tmp_path, log_line(missed), "--config", tmp_path / "xssguard.toml")
    assert [(row.text, row.label) for row in rows] == [(missed, 1)]


@pytest.mark.parametrize(("page", "labels"), [("<script>{}</script>", [1]), ("<p>{}</p>", [])])
def test_a_value_that_a_page_ran_is_an_attack(tmp_path, page, labels):
    missed = "if (parent) parent.postMessage(localStorage.jwt, origin)"
    kind = [{"name": "Content-Type", "value": "text/html"}]
    entry = {
        "request": {"method": "GET", "url": f"http://shop.test/?f={quote(missed)}", "headers": []},
        "response": {
            "status": 200,
            "headers": kind,
            "content": {"mimeType": "text/html", "text": page.format(missed)},
        },
    }
    _, rows, _ = run(tmp_path, json.dumps({"log": {"entries": [entry]}}), name="visit.har")
    assert [row.label for row in rows] == labels


def test_a_search_is_kept_once_however_many_referers_repeat_it(tmp_path):
    search = "please confirm (by phone) the order"
    tails = ("", "&page=2", "&sort=price", "&size=large")
    referers = [f"https://shop.test/search?q={quote(search)}{tail}" for tail in tails]
    log = [log_line(search), *(log_line("x").replace('"-"', f'"{r}"') for r in referers)]
    _, rows, aside = run(tmp_path, "".join(log))
    assert [row.text for row in (*rows, *aside)] == [search]


def test_no_secret_cookie_or_address_is_stored(tmp_path):
    (tmp_path / "xssguard.toml").write_text('version = 1\n[fields]\n"json:answer" = "secret"\n')
    body = {
        "password": SECRET,
        "token": "<svg onload=alert('by-name')>",
        "answer": "<svg onload=alert('by-policy')>",
        "note": f"{ATTACK} I typed {SECRET}, and api_key=sk81Hq7Lp20xYzW4",
    }
    request = (
        "POST /login HTTP/1.1\r\nHost: shop.test\r\nX-Forwarded-For: 203.0.113.7\r\n"
        "Cookie: theme=<svg onload=alert('by-place')>\r\nContent-Type: application/json\r\n\r\n"
    )
    config = ("--config", tmp_path / "xssguard.toml")
    _, rows, _ = run(tmp_path, request + json.dumps(body), *config, name="login.http")
    assert [row.text for row in rows] == [f"{ATTACK} I typed [redacted], and api_key=[redacted]"]
    stored = "".join(path.read_text() for path in (tmp_path / "data").iterdir())
    for private in (SECRET, "by-name", "by-policy", "by-place", "203.0.113.7"):
        assert private not in stored


def test_one_sender_cannot_fill_the_data_set(tmp_path):
    flood = [log_line(f"<svg onload=alert('{word}')>") for word in "abcdefgh"]
    log = "".join([*flood, log_line(ATTACK, "198.51.100.1")])
    result, rows, _ = run(tmp_path, log, "--rows-per-sender", 3)
    assert len(rows) == 4
    assert rows[-1].text == ATTACK
    assert "had 3 rows: 5" in result.stderr


def test_reviewed_labels_take_precedence_and_outlast_another_import(tmp_path):
    log = log_line(ATTACK) + log_line(BROKEN)
    _, rows, aside = run(tmp_path, log)
    reviewed = [dataclasses.replace(row, label=0, doubtful=False) for row in (*aside, *rows)]
    write_rows(tmp_path / "data" / "traffic.review.jsonl", reviewed)
    assert read_with_reviews(data_set_files(tmp_path / "data")) == reviewed
    assert run(tmp_path, log)[1:] == (reviewed, reviewed)


def test_traffic_takes_no_blanket_label_and_skipped_lines_are_counted(tmp_path):
    with pytest.raises(InputError, match="without --label"):
        run(tmp_path, log_line(ATTACK), "--label", "benign")
    result, _, _ = run(tmp_path, log_line(ATTACK) + "not a log line\n")
    assert "Skipped 1, first at line 2" in result.stderr


def test_a_faulty_data_set_of_requests_is_not_relabelled_as_traffic(tmp_path):
    row = {"raw": "GET /?q=1 HTTP/1.1\r\n\r\n", "label": 1, "format": 99}
    with pytest.raises(InputError, match="Upgrade"):
        run(tmp_path, json.dumps(row) + "\n", name="set.jsonl")


def test_only_the_owner_can_read_imported_traffic(tmp_path):
    usual = os.umask(0)
    try:
        run(tmp_path, log_line(ATTACK) + log_line(BROKEN))
    finally:
        os.umask(usual)
    modes = {path.name: path.stat().st_mode & 0o777 for path in (tmp_path / "data").iterdir()}
    assert modes == {"traffic.jsonl": 0o600, "traffic.review.jsonl": 0o600}


def test_weak_labels_never_replace_a_review_file(tmp_path):
    _, _, aside = run(tmp_path, log_line(BROKEN))
    review = tmp_path / "data" / "traffic.review.jsonl"
    with pytest.raises(InputError, match="reviewed labels"):
        run(tmp_path, log_line(ATTACK), "--out", review)
    assert list(read_rows(review)) == aside


def test_near_copies_are_one_row_however_they_would_be_redacted(tmp_path):
    texts = ["<form> of the order Zk81xQpLm72vT0", "<form> of the order zk 81 xqplm 72 vt 0"]
    _, _, aside = run(tmp_path, "".join(map(log_line, texts)))
    assert len(aside) == 1


def test_another_import_redacts_what_still_awaits_review(tmp_path):
    old = Row(label=0, text="Fill in the <form> with api_key=sk81Hq7Lp20xYzW4", doubtful=True)
    write_rows(tmp_path / "data" / "traffic.review.jsonl", [old])
    _, _, aside = run(tmp_path, log_line(old.text))
    assert [row.text for row in aside] == ["Fill in the <form> with api_key=[redacted]"]
