import json
import shutil
from urllib.parse import quote

import pytest
from policies import ATTACK, DEAF, DOUBTFUL, NERVOUS, bundle_with, guard_with, write
from typer.testing import CliRunner

from xssguard import Guard
from xssguard.cli.main import build_app
from xssguard.detect.bundle import Bundle
from xssguard.errors import BundleError, ConfigError

TRUSTING = 'model = { path = "store/current", trusted_keys = ["keys/release.pub"] }'


def model(*arguments):
    return CliRunner().invoke(build_app(("model",)), ["model", *arguments], catch_exceptions=False)


def model_id(folder):
    return Bundle.load(folder).model_id


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bundle_with(tmp_path / "deaf", DEAF)
    bundle_with(tmp_path / "nervous", NERVOUS)
    model("keygen", "keys/release")
    model("sign", "deaf", "--key", "keys/release.key")


def test_show(guard):
    assert guard.model_id in model("show").stdout
    shown = json.loads(model("show", "deaf", "--json").stdout)
    assert (shown["id"], shown["threshold"]) == (model_id("deaf"), DEAF)
    assert (
        shown["claimed_signers"][0] in model("verify", "deaf", "--key", "keys/release.pub").stdout
    )


def test_a_private_key_is_private_and_never_overwritten(tmp_path):
    private = tmp_path / "keys/release.key"
    before = private.read_bytes()
    with pytest.raises(ConfigError, match="never overwritten"):
        model("keygen", "keys/release")
    assert (private.read_bytes(), private.stat().st_mode & 0o777) == (before, 0o600)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("manifest.json", None, "changed after it was signed"),
        ("model.onnx", "other weights", "does not match its checksum"),
        ("signatures.json", '{"version": 1, "signatures": {}}', "is not signed"),
        ("signatures.json", '{"version": 2}', "newer release"),
        ("signatures.json", "[", "is damaged"),
    ],
)
def test_verify_notices_every_change(tmp_path, name, text, message):
    write(tmp_path / "deaf" / name, text or (tmp_path / "nervous" / name).read_text())
    with pytest.raises(BundleError, match=message):
        model("verify", "deaf", "--key", "keys/release.pub")


def test_keys_can_be_rotated():
    model("keygen", "next")
    with pytest.raises(BundleError, match="not signed by a trusted key"):
        model("verify", "deaf", "--key", "next.pub")
    model("sign", "deaf", "--key", "next.key")
    for key in ("next.pub", "keys/release.pub"):
        assert "is intact" in model("verify", "deaf", "--key", key).stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("verify deaf", "No key is trusted"),
        ("verify deaf --key keys/release.key", r"\.pub file"),
        ("sign deaf --key keys/release.pub", r"\.key file"),
    ],
)
def test_the_wrong_key_file_is_explained(arguments, message):
    with pytest.raises(ConfigError, match=message):
        model(*arguments.split())


def test_a_running_guard_follows_install_and_rollback(tmp_path):
    model("sign", "nervous", "--key", "keys/release.key")
    model("install", "deaf", "store")
    guard = guard_with(tmp_path, TRUSTING)
    model("install", "nervous", "store", "--config", "xssguard.toml")
    assert (guard.reload(), guard.check(DOUBTFUL).is_attack) == (True, True)
    assert model_id("deaf") in model("rollback", "store").stdout
    assert (guard.reload(), guard.check(DOUBTFUL).is_attack) == (True, False)
    assert guard.check("a").model_id == model_id("deaf")


def test_trusted_keys_hold_at_install_reload_and_start(tmp_path, caplog):
    model("install", "deaf", "store")
    guard = guard_with(tmp_path, TRUSTING)
    with pytest.raises(BundleError, match="is not signed"):
        model("install", "nervous", "store", "--config", "xssguard.toml")
    assert model_id("store/current") == model_id("deaf")
    assert "No signature was checked" in model("install", "nervous", "store").stderr
    assert (guard.reload(), guard.model_id) == (False, model_id("deaf"))
    assert "is not signed" in caplog.text
    for override in (None, "nervous"):
        with pytest.raises(BundleError, match="is not signed"):
            Guard("xssguard.toml", override)


def test_rollback_skips_what_was_itself_rolled_back():
    for step in ("install deaf", "install nervous", "rollback", "install bundled", "rollback"):
        model(*step.split(), "store")
    assert model_id("store/current") == model_id("deaf")
    with pytest.raises(BundleError, match="no earlier model"):
        model("rollback", "store")


def test_a_failed_copy_leaves_the_store_as_it_was(tmp_path, monkeypatch):
    model("install", "deaf", "store")
    monkeypatch.setattr(shutil, "copyfile", lambda source, target: target.write_bytes(b""))
    with pytest.raises(BundleError, match="damaged"):
        model("install", "nervous", "store")
    assert sorted(path.name for path in (tmp_path / "store").iterdir()) == ["1", "current"]
    assert model_id("store/current") == model_id("deaf")


def test_a_store_that_is_not_ours_is_left_alone(tmp_path):
    (tmp_path / "other/current").mkdir(parents=True)
    with pytest.raises(BundleError, match="Move it away"):
        model("install", "deaf", "other")
    model("install", "deaf", "store")
    write(tmp_path / "store/1/install.json", '{"version": 2}')
    with pytest.raises(BundleError, match="newer release"):
        model("install", "nervous", "store")


@pytest.fixture
def log(tmp_path):
    line = '192.0.2.1 - - [01/Jan/2030:00:00:00 +0000] "GET /?q={} HTTP/1.1" 200 1\n'
    values = ["hello", ATTACK, f"{DOUBTFUL} \x1b[2J password=hunter2"]
    return write(tmp_path / "access.log", "".join(line.format(quote(v)) for v in values)).name


def test_compare_lists_only_changes_and_redacts_them(log):
    result = model("compare", "deaf", "nervous", log)
    assert result.exit_code == 1
    assert result.stdout.startswith("access.log:3  clean -> attack\n  query:q: ")
    assert DOUBTFUL in result.stdout
    assert "hunter2" not in result.output
    assert "\x1b" not in result.output
    assert "1 of 3 verdicts change" in result.stderr
    change = json.loads(model("compare", "nervous", "deaf", log, "--json").stdout)
    assert (change["line"], change["old"], change["new"]) == (3, "attack", "clean")


def test_compare_never_calls_unread_traffic_unchanged(tmp_path, log):
    assert model("compare", "deaf", "deaf", log).exit_code == 0
    (tmp_path / "wide.log").write_bytes("a\n".encode("utf-16-le"))
    result = model("compare", "deaf", "deaf", log, "wide.log")
    assert result.exit_code == 2
    assert "wide.log was not fully inspected" in result.stderr


def test_only_the_bundle_is_installed_from_a_runs_folder(tmp_path):
    expected = {path.name for path in (tmp_path / "deaf").iterdir()}
    (tmp_path / "deaf/rounds").mkdir()
    write(tmp_path / "deaf/rounds/found-1.jsonl", "a user's words")
    write(tmp_path / "deaf/notes.txt", "private")
    model("install", "deaf", "store", "--key", "keys/release.pub")
    assert {path.name for path in (tmp_path / "store/current").iterdir()} == expected
