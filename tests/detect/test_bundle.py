import hashlib
import json
import shutil

import pytest

from xssguard import Guard
from xssguard.detect.bundle import BUNDLED, Bundle
from xssguard.errors import BundleError


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(BUNDLED, tmp_path / "bundle")


def change_manifest(folder, **entries):
    manifest = json.loads((folder / "manifest.json").read_text())
    (folder / "manifest.json").write_text(json.dumps(manifest | entries))


def replace_file(folder, name, data):
    files = Bundle.load(folder).manifest.files | {name: hashlib.sha256(data).hexdigest()}
    (folder / name).write_bytes(data)
    change_manifest(folder, files=files)


def test_the_bundled_model_is_small_and_holds_no_pickle():
    files = list(BUNDLED.iterdir())
    assert sum(file.stat().st_size for file in files) < 10_000_000
    assert {file.suffix for file in files} == {".json", ".md", ".onnx", ".safetensors"}


def test_its_card_credits_every_source_with_a_licence():
    bundle = Bundle.load()
    card = bundle.read("MODEL_CARD.md").decode()
    sources = bundle.manifest.training["sources"]
    assert len(sources) > 20
    for source in sources:
        assert f"| {source['name']} | {source['use']} | {source['licence']} |" in card


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({"format_version": 3, "new_key": 1}, "newer release"),
        ({"encoding_version": 99}, "input encoding 99"),
        ({"threshold": 7}, "threshold"),
        ({"threshold": "high"}, "not a valid manifest"),
        ({"files": {}}, "lists no"),
        ({"files": {"../x": ""}}, "outside the bundle"),
    ],
)
def test_a_bad_manifest_names_its_fault(folder, entries, cause):
    change_manifest(folder, **entries)
    with pytest.raises(BundleError, match=cause):
        Guard(model=folder)


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("model.onnx", b"cut", "model.onnx does not match its checksum"),
        ("teacher.safetensors", None, "cannot read teacher.safetensors"),
        ("manifest.json", b"{", "not a valid manifest"),
        ("manifest.json", None, "not a model bundle"),
    ],
)
def test_a_damaged_file_is_named(folder, name, data, cause):
    (folder / name).unlink()
    if data:
        (folder / name).write_bytes(data)
    with pytest.raises(BundleError, match=cause):
        Guard(model=folder)


def test_a_network_that_cannot_run_is_refused(folder):
    replace_file(folder, "model.onnx", b"not a network")
    with pytest.raises(BundleError, match="cannot be run"):
        Guard(model=folder)


def test_a_network_that_misses_its_reference_vectors_is_refused(folder):
    replace_file(folder, "model.onnx", (folder / "teacher.onnx").read_bytes())
    with pytest.raises(BundleError, match="reference vectors"):
        Guard(model=folder)


def test_no_threshold_lets_a_plain_attack_through(folder):
    change_manifest(folder, threshold=1 - 1e-15)
    guard = Guard(model=folder)
    assert not guard.check("alert(document.domain").is_attack
    assert guard.check("<svg onload=save()>").is_attack
