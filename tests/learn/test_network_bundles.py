"""The three other papers' networks as bundles. Exporting is slow, so each has one test."""

import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from policies import bundle_with, guard_with, write
from support import ROOT
from typer.testing import CliRunner

from xssguard import Guard
from xssguard.cli.main import build_app
from xssguard.detect.bundle import Bundle
from xssguard.detect.model.amending import copy_bundle
from xssguard.detect.model.scorer import Scorer
from xssguard.errors import BundleError, InputError, TrainingError
from xssguard.learn.data.files import write_rows
from xssguard.learn.evaluation.attention import attention_over
from xssguard.learn.training.batches import predict, to_tensors
from xssguard.learn.training.export import load_network, reference_inputs
from xssguard.records.rows import Row
from xssguard.verdict import FindingKind

NAMES = [first + second for first in "abcdefgh" for second in "klmnopqr"]
ATTACK, HONEST = "<iframe src=//{}.example/x>", "Use the <iframe> element for {}, they say."
WITHOUT_EXTRAS = """
import sys
sys.modules.update(dict.fromkeys(["torch", "gensim", "rdflib", "torch_geometric", "scipy"]))
from xssguard import Guard
print([Guard(model=sys.argv[1]).check(text).is_attack for text in sys.argv[2:]])
"""


def xssguard(*arguments):
    app = build_app((arguments[0],))
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def train_and_serve(name, folder, epochs):
    forms = enumerate((HONEST, ATTACK))
    rows = [Row(label=label, text=form.format(word)) for label, form in forms for word in NAMES]
    write_rows(folder / "rows.jsonl", rows)
    out = folder / "bundle"
    xssguard("train", folder / "rows.jsonl", "--model", name, "--epochs", epochs, "--out", out)
    serve = [sys.executable, "-c", WITHOUT_EXTRAS, out, ATTACK.format("zz"), HONEST.format("zz")]
    assert (
        subprocess.run(serve, capture_output=True, text=True, check=True).stdout
        == "[True, False]\n"
    )

    bundle = Bundle.load(out)
    # One word and no edge, the most words, and the most edges.
    inputs = [
        *reference_inputs(),
        *((unit * (128 // len(unit)), 0) for unit in (b" ", b"(", b"<ab ")),
    ]
    scorer, network = Scorer(bundle), load_network(bundle, name)
    expected = pytest.approx(predict(network, *to_tensors(inputs)).tolist(), abs=1e-3)
    assert scorer.logits(inputs).tolist() == expected
    assert [scorer.logits([one])[0] for one in inputs] == expected
    assert scorer.relative_cost > Scorer(Bundle.load()).relative_cost == 1
    assert not any(bytes(ROOT) in bundle.read(file) for file in bundle.manifest.files)
    return bundle


def test_cmablstm_serves_and_shows_its_attention(tmp_path):
    bundle = train_and_serve("cmablstm", tmp_path, epochs=12)
    assert bundle.manifest.training["schedule"]["betas"] == [0.9, 0.98]
    text = "--><iframe src=//a.example>\x1b[2J[red]请"
    (attended,) = attention_over(bundle, text, 1)
    assert "".join(attended.view.characters) == f"«{text}»"
    assert [sum(head) for head in attended.heads] == pytest.approx([1] * 4, abs=1e-5)
    assert attended.score == pytest.approx(Guard(model=bundle.path).check(text).score, abs=1e-4)
    _, shown, *heads = xssguard("explain", "attention", text, "--model", bundle.path).splitlines()
    assert shown.strip() == r"«--><iframe src=//a.example>\x1b[2J[red]请»"
    # The Chinese character fills two cells.
    assert [(len(head), "█" in head) for head in heads] == [(len(shown) + 1, True)] * 4
    with pytest.raises(BundleError, match="has no word vectors"):
        xssguard("explain", "neighbours", "alert(", "--model", bundle.path)


def test_drgat_serves_and_joins_the_lists_by_eq_1(tmp_path):
    bundle = train_and_serve("drgat", tmp_path, epochs=8)
    write(tmp_path / "list.txt", "listed.example\n")
    alone = Guard(model=bundle.path)
    joined = guard_with(tmp_path, 'intelligence.files = ["list.txt"]', bundle.path)
    for form, is_likely in ((HONEST.format("//{}.example"), False), (ATTACK, True)):
        for host, hit in (("other", 0), ("listed", 1)):
            probability, verdict = (guard.check(form.format(host)) for guard in (alone, joined))
            assert (probability.score >= 0.5) is is_likely
            assert verdict.score == max(hit, probability.score)
            assert verdict.is_attack is (verdict.score >= 0.5)
            assert sum(f.kind is FindingKind.LISTED_URL for f in verdict.findings) == hit
    # No row has a handler: these are near because the ontology describes them alike.
    lines = xssguard("explain", "neighbours", "OnError =", "--model", bundle.path).splitlines()
    assert [line.split()[1][:2] for line in lines] == ["on"] * 8
    assert lines == sorted(lines, key=lambda line: -float(line.split()[0]))
    assert not any(line.endswith(" onerror=") for line in lines)
    with pytest.raises(InputError, match=r"It knows: .*eval\("):
        xssguard("explain", "neighbours", "eval", "--model", bundle.path)


def test_word_lstm_serves_and_its_lexicon_is_checked(tmp_path):
    bundle = train_and_serve("word-lstm", tmp_path, epochs=8)
    words = set(json.loads(bundle.read("model.lexicon.json"))["words"])
    assert ("<iframe" in words, words.intersection(NAMES)) == (True, set())
    assert "`model.lexicon.json` lists words" in bundle.read("MODEL_CARD.md").decode()
    assert "100" in xssguard("evaluate", tmp_path / "rows.jsonl", "--model", bundle.path)
    write(bundle.path / "model.lexicon.json", "{}")
    with pytest.raises(BundleError, match=r"lexicon\.json does not match its checksum"):
        Guard(model=bundle.path)
    copy_bundle(Bundle.load(), bundle.path)
    assert not (bundle.path / "model.lexicon.json").exists()


def test_a_payloads_graph_is_listed_and_drawn(tmp_path):
    text = "%3Csvg onload=$(1,$)%3E<script>"
    listing = xssguard("explain", "graph", text, "--out", tmp_path / "graph.svg").splitlines()
    assert "decoding: percent" in listing[0]
    assert listing[2].split() == ["1", "<svg", "EagerElement", "hasAttribute", "2"]
    assert ElementTree.parse(tmp_path / "graph.svg").getroot().tag.endswith("svg")
    assert "would ask no network" in xssguard("explain", "graph", "")
    with pytest.raises(InputError, match=r"End the name in \.png"):
        xssguard("explain", "graph", text, "--out", tmp_path / "graph.txt")
    with pytest.raises(InputError, match="over 10,000 characters"):
        xssguard("explain", "graph", "a" * 10_001)


def test_a_wrong_teacher_is_refused_before_training(tmp_path):
    train = ("train", "--generated", 10, "--out", tmp_path / "out")
    with pytest.raises(TrainingError, match="--teacher is for --model student"):
        xssguard(*train, "--model", "hybrid", "--teacher", "drgat")
    with pytest.raises(BundleError, match="holds no word-lstm network"):
        xssguard(*train, "--teacher", "word-lstm", "--start-from", bundle_with(tmp_path / "b", 0.5))
