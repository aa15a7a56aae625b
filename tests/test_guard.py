import json
import logging
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from policies import ATTACK, flagged, get, guard_with, post, write

from xssguard import Action, Context, Guard, Request
from xssguard.detect.detector import Detector
from xssguard.errors import ConfigError
from xssguard.policy.config import Config
from xssguard.verdict import GapKind

RULE = 'rule word { strings: $a = "%s" condition: $a }'


@pytest.mark.parametrize(
    ("mode", "on_gap", "for_attack", "for_gap", "for_both"),
    [
        ("block", "block", "block", "block", "block"),
        ("block", "alert", "block", "alert", "block"),
        ("sanitise", "block", "sanitise", "block", "block"),
        ("sanitise", "alert", "sanitise", "alert", "sanitise"),
        ("monitor", "block", "alert", "alert", "alert"),
    ],
)
def test_actions(mode, on_gap, for_attack, for_gap, for_both):
    guard = Guard(Config(mode=mode, on_gap=on_gap, limits={"depth": 2}))
    assert guard.inspect(get(q="hello")).action == "allow"
    assert guard.inspect(get(q=ATTACK)).action == for_attack
    assert guard.inspect(post("[[[[]]]]")).action == for_gap
    assert guard.inspect(post(json.dumps([ATTACK, [[[[]]]]]))).action == for_both


def test_check_takes_a_context_by_name(guard):
    breakout = "';alert(1)//"
    assert guard.check(breakout, "script-string").findings[0].context is Context.SCRIPT_STRING
    assert guard.check(breakout, Context.HTML).is_clean
    with pytest.raises(ValueError, match=r"'htlm' is not a context\. Use: html, "):
        guard.check("a", "htlm")


def test_callers_mistakes_raise(guard):
    with pytest.raises(TypeError, match="takes a str"):
        guard.check(b"a")
    with pytest.raises(TypeError, match=r"Request\.parse"):
        guard.inspect(b"GET / HTTP/1.1")


def test_half_a_character_does_not_hide_an_attack(guard):
    assert guard.check("\ud800" + ATTACK).is_attack


def test_the_text_limit_counts_bytes():
    guard = Guard(Config(limits={"text_bytes": 8}))
    assert guard.check("éééé").is_clean
    verdict = guard.check("ééééa")
    assert (verdict.action, verdict.is_attack) == (Action.BLOCK, False)
    assert [gap.setting for gap in verdict.gaps] == ["limits.text_bytes"]


class PanicException(BaseException):
    pass


@pytest.mark.parametrize("error", [RuntimeError, MemoryError, PanicException])
def test_our_own_failure_is_a_gap_that_quotes_nothing(guard, monkeypatch, caplog, error):
    def fail(self, fields, *arguments):
        raise error(fields)

    monkeypatch.setattr(Detector, "assess", fail)
    verdict = guard.inspect(get(password="hunter2<svg>"))
    assert (verdict.action, verdict.gaps[0].kind) == (Action.BLOCK, GapKind.FAILURE)
    assert error.__name__ in caplog.text
    assert "hunter2" not in caplog.text + repr(verdict)


def test_messages_follow_the_handshakes_route():
    chat = {"path": "/chat", "mode": "monitor", "fields": {"json:raw": "ignore"}}
    guard, message = Guard(Config(routes=[chat])), json.dumps({"raw": ATTACK, "text": ATTACK})
    verdict = guard.inspect_message(Request("GET", "/chat"), message)
    assert (verdict.action, flagged(verdict)) == (Action.ALERT, ["json:text"])
    assert guard.inspect_message(Request("GET", "/"), "\0\1" + ATTACK).action is Action.BLOCK
    assert guard.inspect_message(Request("GET", "/"), "{ " + ATTACK).action is Action.BLOCK


def test_the_default_guard_reads_no_file_and_imports_no_policy_library(tmp_path):
    write(tmp_path / "xssguard.toml", 'version = 1\nmode = "monitor"')
    code = (
        "import sys, xssguard\n"
        f"print(xssguard.Guard().inspect(xssguard.Request('GET', {'/?' + ATTACK!r})).action,"
        "{'pydantic', 'yara_x', 'nh3', 'cryptography'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert output == "block set()\n"


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ConfigError, match=r"absent\.toml cannot be read"):
        Guard(tmp_path / "absent.toml")


def test_reload_follows_every_file(tmp_path):
    rules, hosts = write(tmp_path / "a.yar", RULE % "first"), write(tmp_path / "hosts", "#")
    settings = 'rules.files = ["a.yar"]\nintelligence.files = ["hosts"]'
    guard = guard_with(tmp_path, settings)
    assert not guard.reload()
    write(rules, RULE % "second")
    assert guard.reload()
    assert [guard.check(word).is_attack for word in ("first", "second")] == [False, True]
    write(hosts, "evil.example")
    assert guard.reload()
    assert guard.check("https://evil.example").is_attack
    write(tmp_path / "xssguard.toml", f'version = 1\nmode = "monitor"\n{settings}')
    assert guard.reload()
    assert (guard.check("second").action, guard.config.mode) == (Action.ALERT, "monitor")
    assert not guard.reload()


def test_a_bad_file_changes_nothing_until_it_is_mended(tmp_path, caplog):
    guard = guard_with(tmp_path, "")
    write(tmp_path / "xssguard.toml", 'version = 1\nmode = "monitor"\nrules.files = ["a.yar"]')
    assert [guard.reload(), guard.reload()] == [False, False]
    assert guard.check(ATTACK).action is Action.BLOCK
    assert [record.levelno for record in caplog.records] == [logging.ERROR]
    assert "a.yar cannot be read" in caplog.text
    write(tmp_path / "a.yar", RULE % "first")
    assert guard.reload()
    assert guard.check(ATTACK).action is Action.ALERT


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_threads_see_one_whole_state_during_reloads(tmp_path):
    write(tmp_path / "a.yar", RULE % "first")
    states = ['mode = "monitor"\nrules.files = ["a.yar"]', 'mode = "block"']
    guard, finished = guard_with(tmp_path, states[0]), []

    def inspect():
        seen = set()
        while not finished or not seen:
            verdict = guard.inspect(get(a=ATTACK, b="first"))
            seen.add((verdict.action, len(verdict.findings), verdict.gaps))
        return seen

    with ThreadPoolExecutor(3) as pool:
        results = [pool.submit(inspect) for _ in range(3)]
        try:
            for turn in range(1, 5):
                draft = write(tmp_path / "draft", "version = 1\n" + states[turn % 2])
                draft.replace(tmp_path / "xssguard.toml")
                assert guard.reload()
        finally:
            finished.append(True)
    seen = set().union(*(result.result() for result in results))
    assert seen == {(Action.ALERT, 2, ()), (Action.BLOCK, 1, ())}


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_a_forked_child_inspects_and_reloads(tmp_path):
    rules = write(tmp_path / "a.yar", RULE % "first")
    guard = guard_with(tmp_path, 'rules.files = ["a.yar"]')
    expected = guard.inspect(get(a="<iframe src=//a.example>", b="first"))
    if (child := os.fork()) == 0:
        works = False
        try:
            same = guard.inspect(get(a="<iframe src=//a.example>", b="first")) == expected
            write(rules, RULE % "second")
            works = same and guard.reload() and guard.check("second").is_attack
        finally:
            os._exit(0 if works else 1)
    assert os.waitpid(child, 0)[1] == 0


FORKING = """
import os, signal, threading, warnings
from xssguard import Guard

warnings.simplefilter("ignore")
guard, running = Guard(), True

def text(number):
    return "".join(f"<iframe a{number}{n}=eval/*{n}*/top[ " for n in range(200))

def inspect(number):
    while running:
        guard.check(text(number := number + 4))

threads = [threading.Thread(target=inspect, args=[n]) for n in range(3)]
[thread.start() for thread in threads]
failed = 0
for number in range(60):
    if not (child := os.fork()):
        signal.alarm(60)
        os._exit(not guard.check(text(-number)[:900] + "<svg onload=f()>").is_attack)
    failed += os.waitpid(child, 0)[1] != 0
running = False
print(failed)
"""


def test_a_child_forked_while_other_threads_inspect_can_inspect():
    result = subprocess.run([sys.executable, "-c", FORKING], capture_output=True, text=True)
    assert result.stdout == "0\n", result.stderr
