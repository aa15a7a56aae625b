import json
from importlib.metadata import version

import pytest
from scan_helpers import ATTACK, ENCODED, run


def test_an_attack_is_explained():
    code, out, _ = run("check", f"hello {ENCODED}")
    assert code == 1
    assert f"  | hello {ATTACK}\n  |       {'^' * len(ATTACK)}\n" in out
    for line in ("context   html", "decoding  percent", "span      characters 6 to 27"):
        assert line in out


def test_the_release_can_be_asked_for():
    assert run("--version")[:2] == (0, f"xssguard {version('xssguard')}\n")


def test_honest_text_is_clean():
    code, out, _ = run("check", "Two pairs of boots, please")
    assert (code, out[:5]) == (0, "Clean")


def test_json_from_standard_input():
    code, out, _ = run("check", "-", "--format", "json", stdin=f"\ufeff{ATTACK}\r\n")
    verdict = json.loads(out)
    (finding,) = verdict["findings"]
    assert (code, verdict["is_attack"], verdict["gaps"]) == (1, True, [])
    assert finding["excerpt"] == {"before": "", "match": ATTACK, "after": ""}
    assert (finding["span"], finding["context"]) == ([0, len(ATTACK)], "html")


@pytest.mark.parametrize("text", [f"-->{ATTACK}", f"-1{ATTACK}"])
def test_a_value_may_start_like_an_option(text):
    code, out, _ = run("check", text, "--format", "json")
    assert (code, "".join(json.loads(out)["findings"][0]["excerpt"].values())) == (1, text)


def test_a_known_context_is_the_one_reported():
    _, out, _ = run(
        "check", "--context", "bare-attribute", "--format", "json", "x onfocus=alert(1)"
    )
    assert json.loads(out)["findings"][0]["context"] == "bare-attribute"


def test_what_is_not_inspected_exits_2(tmp_path):
    config = tmp_path / "xssguard.toml"
    config.write_text("version = 1\n[limits]\ntext_bytes = 10\n")
    code, out, _ = run("check", "--config", config, "a" * 11)
    assert (code, out[:19]) == (2, "Not fully inspected")
    assert "limits.text_bytes" in out
    code, out, err = run("check", "-", stdin=ATTACK.encode("utf-16"))
    assert (code, out, "not UTF-8" in err) == (2, "", True)
    code, out, err = run("check", "--model", tmp_path, "a")
    assert (code, out, "not a model bundle" in err) == (2, "", True)
