import gzip
import json
import os
import pty
import re
import signal
import subprocess
from contextlib import suppress

import pytest
from scan_helpers import ATTACK, COMMAND, ENCODED, har, log_line, records, run
from support import CASES, ROOT

from xssguard.scanning import summary
from xssguard.scanning.judging import judge

HIT = log_line(f"/search?q={ENCODED}", peer="203.0.113.7")


def flagged(*arguments, **options):
    code, out, err = run("scan", "--format", "jsonl", *arguments, **options)
    return code, [json.loads(line) for line in out.splitlines()], err


def test_the_example_traffic():
    code, found, err = flagged(".", cwd=ROOT / "examples/traffic")
    assert code == 1
    assert [(r["file"], r["line"], r["findings"][0]["field"]) for r in found] == [
        ("caddy-access.jsonl", 2, "query:to"),
        ("caddy-access.jsonl", 4, "query:tag"),
        ("comments.csv", 4, "value:comment"),
        ("nginx-access.log", 4, "query:q"),
        ("nginx-access.log", 6, "query:q"),
        ("nginx-access.log", 9, "header:user-agent"),
        ("reviews.har", 56, "json:text"),
        ("sign-up.http", 1, "form:about"),
    ]
    assert err.endswith("Scanned 21 records in 5 files: 8 flagged, 0 lines unread.\n")


def test_the_table_and_its_summary():
    code, out, err = run("scan", "-", stdin=gzip.compress((log_line() + HIT * 2).encode()))
    assert (code, err) == (1, "")
    assert out.splitlines()[2].split() == ["2", "203.0.113.7", "GET", "/search", "query:q", "1.00"]
    assert f"| {ATTACK}\n        | {'^' * len(ATTACK)}\n" in out
    assert out.endswith(
        "By route\n       2  GET /search\nBy field\n       2  query:q\n"
        "By sender\n       2  203.0.113.7\nRead as\n"
        "       3  nginx or Apache log; does not record other headers, cookies, bodies\n\n"
        "Scanned 3 records in 1 file: 2 flagged, 0 lines unread.\n"
    )


@pytest.mark.parametrize(
    ("content", "expected", "message"),
    [
        (log_line(), 0, "0 flagged, 0 lines unread."),
        ("", 0, "Scanned 0 records"),
        (log_line() + "junk\n", 2, "-:2: could not be read"),
        (log_line() + f"{ATTACK}\n", 1, "1 flagged, 1 line unread."),
        (HIT.encode("utf-16-le"), 2, "UTF-16"),
        (gzip.compress(log_line().encode())[:-4], 2, "cut short"),
        (log_line("/?" + "a=1&" * 500_001), 2, "limits.fields"),
    ],
    ids=["clean", "empty", "unread", "unread attack", "utf-16", "truncated", "gap"],
)
def test_exit_codes(content, expected, message):
    code, _, err = flagged("-", stdin=content)
    assert code == expected
    assert message in err


def test_a_missing_path_or_an_empty_folder_is_an_error(tmp_path):
    assert run("scan", tmp_path / "missing")[0] == 2
    assert run("scan", tmp_path)[::2] == (
        2,
        f"xssguard: There are no files to scan in {tmp_path}.\n",
    )


@pytest.mark.parametrize(
    "line",
    [
        log_line(f"/{ENCODED}"),
        log_line(f"/#{ATTACK}"),
        log_line(referer=f"https://a.example/?q={ENCODED}"),
        log_line(referer=r"\x22 onmouseover=\x22alert(1)"),
        log_line(agent=ATTACK),
        log_line(user=ATTACK),
        log_line(extra=f' "{ATTACK}"'),
        log_line(referer="<img src=x title=", agent=" onerror=alert(1)>"),
        log_line().replace("GET /", f"GET http://{ATTACK}/"),
        log_line().replace("GET", ATTACK),
        log_line().replace("HTTP/1.1", ATTACK),
        log_line().replace("512", ATTACK),
        json.dumps({"remote_addr": ATTACK, "uri": "/", "request_method": "GET"}),
        json.dumps({"remote_addr": "192.0.2.1", "uri": "/?a=1", "args": f"a={ENCODED}"}),
        json.dumps({"remote_addr": "192.0.2.1", "uri": "/", "request_body": f"a={ENCODED}"}),
        json.dumps({"url": "https://a.example/", "text": ATTACK}),
    ],
)
def test_an_attack_is_found_in_any_part_of_a_line(guard, line):
    (record,) = records(line)
    assert judge(guard, "-", record).findings


def test_a_saved_request_gets_the_verdict_of_the_request(guard):
    from xssguard import Request

    for case in CASES:
        outcomes = [judge(guard, "-", record) for record in records(case.raw)]
        expected = guard.inspect(Request.parse(case.raw)).is_attack
        assert [bool(outcome.findings) for outcome in outcomes] == [expected], case.id


@pytest.mark.parametrize(
    "line",
    [
        log_line("/search?q=red+shoes", referer="https://a.example/?page=2"),
        json.dumps({"remote_addr": "192.0.2.1", "request": "GET /?q=1 HTTP/1.1"}),
        har({"method": "GET", "url": "https://a.example/?q=1"}),
    ],
)
def test_an_honest_request_is_cleared_by_the_screen_alone(guard, monkeypatch, line):
    monkeypatch.delattr("xssguard.guard.judge")
    (record,) = [record for record in records(line) if record.requests]
    outcome = judge(guard, "-", record)
    assert (outcome.findings, outcome.gaps) == ((), ())


def test_awkward_folders(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/access.log").write_text(HIT)
    (tmp_path / "sub/again").symlink_to(tmp_path)
    (tmp_path / "loop").symlink_to(tmp_path / "loop")
    (tmp_path / "picture.png").write_bytes(bytes(range(256)))
    os.mkfifo(tmp_path / "pipe")
    with (tmp_path / "z-report.txt").open("w") as report:
        done = subprocess.run(
            [*COMMAND, "scan", "."], cwd=tmp_path, stdout=report, stderr=subprocess.PIPE, text=True
        )
    assert done.returncode == 1
    names = [line.split(": ")[1] for line in done.stderr.splitlines()]
    assert names == ["loop", "picture.png", "pipe"]
    assert "1 flagged, 0 lines unread, 3 files not read" in (tmp_path / "z-report.txt").read_text()


def test_jobs_keep_the_order(tmp_path):
    (tmp_path / "a.log").write_text((log_line() * 6 + HIT) * 300 + "junk\n")
    (tmp_path / "b.har").write_text(har({"method": "GET", "url": f"/?q={ENCODED}"}))
    alone = flagged(tmp_path)
    assert [r["line"] for r in alone[1][:300]] == list(range(7, 2101, 7))
    assert flagged(tmp_path, "--jobs", 2) == alone


def test_jobs_agree_on_a_list_of_values_that_turns_into_a_log(tmp_path):
    values = "".join(f"order {number}\n" for number in range(2500)) + f"{ATTACK}\n\n"
    logged = log_line() + log_line(extra=' "203.0.113.7"') + '{"remote_addr": "192.0.2.1"}\n'
    (tmp_path / "a.txt").write_bytes(f"{values}\xe9\n{logged}{values}".encode("latin-1"))
    alone = flagged(tmp_path)
    assert [(r["line"], bool(r["unread"])) for r in alone[1]] == [(2501, False), (5007, True)]
    assert alone[2].endswith("5,006 records in 1 file: 2 flagged, 2,502 lines unread.\n")
    assert flagged(tmp_path, "--jobs", 2) == alone


@pytest.mark.parametrize("options", [["--format", "table"], ["--format", "sarif", "--jobs", "2"]])
def test_a_closed_pipe_ends_the_scan_quietly(tmp_path, options):
    (tmp_path / "a.log").write_text(HIT * 20_000)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "scan", tmp_path, *options], **pipes) as scan:
        scan.stdout.readline()
        scan.stdout.close()
        # On a busy machine, it lasts long enough to report its progress.
        notes = [line for line in scan.stderr if not line.startswith(b"Scanning: ")]
        assert (notes, scan.wait()) == ([], 1)


def test_jobs_end_when_the_scan_is_killed(tmp_path):
    (tmp_path / "a.log").write_text(HIT * 3000)
    with subprocess.Popen([*COMMAND, "scan", tmp_path, "-j2"], stdout=subprocess.PIPE) as scan:
        scan.stdout.readline()
        scan.kill()
        # The pipe ends only when every process that holds it has.
        assert b"Scanned" not in scan.communicate(timeout=60)[0]


def test_a_live_log_is_reported_as_it_grows_and_summed_up_when_interrupted():
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(
        [*COMMAND, "scan", "-", "--format", "jsonl"],
        # A test run in the background would pass on its deafness to interrupts.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
        **pipes,
    ) as scan:
        scan.stdin.write(HIT.encode())
        scan.stdin.flush()
        assert json.loads(scan.stdout.readline())["line"] == 1
        scan.send_signal(signal.SIGINT)
        assert b"Stopped after 1 record" in scan.stderr.read()


def test_scanned_text_and_file_names_cannot_drive_a_terminal(tmp_path):
    hostile = r"\x1b]0;t\x07\xC2\x9B\xE2\x80\xAE[/bold]\x0D"
    (tmp_path / "\x1b]0;a\x07.log").write_text(
        log_line(f"/{hostile}?{hostile}={hostile}{ENCODED}") + "junk\n"
    )
    ours, theirs = pty.openpty()
    env = os.environ | {"TERM": "xterm", "COLUMNS": "200"}
    with subprocess.Popen([*COMMAND, "scan", tmp_path], stdout=theirs, stderr=theirs, env=env):
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while block := os.read(ours, 65536):
                shown += block
    os.close(ours)
    text = shown.decode()
    assert r"\x1b]0;t\x07\x9b\u202e[/bold]\r" in text
    assert not any(sequence in text for sequence in ("\x1b]", "\x07", "\x9b", "\u202e"))


@pytest.mark.parametrize("output", ["table", "jsonl", "sarif"])
def test_no_secret_is_shown(tmp_path, output):
    cookie = {"name": "theme", "value": f"tulip{ATTACK}"}
    files = {
        "a.log": log_line(f"/a;jsessionid=tulip?token=tulip&q={ENCODED}")
        + log_line(f"/?password=tulip{ENCODED}")
        + log_line(f"/?password=a&tulip{ENCODED}")
        + log_line(f"/?next=%2Fa%3Fpwd%3Dtulip%26q%3D{ENCODED}")
        + log_line(referer=f"https://sam:tulip@a.example/?sid=tulip&q={ENCODED}")
        + log_line(extra=f' "theme=tulip{ATTACK}"')
        + f"GET /?password=tulip&q={ATTACK}\n",
        "b.csv": f"name,password\nsam,tulip{ATTACK}\nsam,x,tulip{ATTACK}\n",
        "c.jsonl": json.dumps({"cookies": {"theme": f"tulip{ATTACK}"}}),
        "d.har": har({"method": "GET", "url": "/", "cookies": [cookie]}),
        "e.har": har({"method": "BREAK", "url": "/", "cookies": [cookie]}).replace('"BREAK"', "?"),
        "f.http": f"GET / HTTP/1.1\nCookie: tulip{ATTACK}\n\n"
        f"GET / HTTP/1.1\nAuthorization: Bearer tulip{ATTACK}\n\n",
    }
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    _, out, err = run("scan", tmp_path, "--format", output)
    assert int(re.search(r"files: (\d+) flagged", out + err)[1]) >= 13
    assert "tulip" not in out + err


def test_the_operators_rules_and_lists_show(tmp_path):
    (tmp_path / "rules.yar").write_text('rule canary { strings: $a = "canary-word" condition: $a }')
    (tmp_path / "list.txt").write_text("203.0.113.7\nbad.example\n")
    (tmp_path / "xssguard.toml").write_text(
        'version = 1\ntrusted_proxies = ["192.0.2.9"]\n[rules]\nfiles = ["rules.yar"]\n'
        '[intelligence]\nfiles = ["list.txt"]\n'
    )
    log = (
        log_line("/?q=canary-word")
        + log_line("/?q=https://bad.example/a")
        + log_line(peer="192.0.2.9", extra=' "203.0.113.7"')
        + log_line(extra=' "203.0.113.7"')
    )
    code, found, _ = flagged("-", "--config", tmp_path / "xssguard.toml", stdin=log)
    assert code == 1
    assert [(r["sender"], [f["kind"] for f in r["findings"]]) for r in found] == [
        ("192.0.2.1", ["rule"]),
        ("192.0.2.1", ["listed-url"]),
        ("203.0.113.7", ["listed-sender"]),
    ]


def test_sarif(tmp_path):
    (tmp_path / "a b.log").write_text(HIT + "junk\n" + log_line(f"/?[a](b){{0}}={ENCODED}"))
    _, out, _ = run("scan", "--format", "sarif", ".", cwd=tmp_path)
    log = json.loads(out)
    (only,) = log["runs"]
    first, *_, last = only["results"]
    assert (log["version"], first["ruleId"], first["level"]) == ("2.1.0", "xss", "error")
    assert first["ruleId"] in [rule["id"] for rule in only["tool"]["driver"]["rules"]]
    place = first["locations"][0]["physicalLocation"]
    assert (place["artifactLocation"], place["region"]["startLine"]) == ({"uri": "a%20b.log"}, 1)
    assert last["message"]["text"].startswith("query:_a_(b)_0_: ")
    assert only["invocations"][0]["executionSuccessful"] is False
    assert len(only["invocations"][0]["toolExecutionNotifications"]) == 1
    clean = json.loads(run("scan", "--format", "sarif", "-", stdin=log_line())[1])["runs"][0]
    assert (clean["results"], clean["invocations"][0]["executionSuccessful"]) == ([], True)


def test_a_ranking_is_bounded_and_keeps_the_frequent(monkeypatch):
    monkeypatch.setattr(summary, "MAX_KEYS", 10)
    ranking = summary.Ranking()
    for number in range(1000):
        ranking.add("frequent")
        ranking.add(str(number))
    assert len(ranking.counts) <= 10
    assert (ranking.counts["frequent"], ranking.is_exact) == (1000, False)
