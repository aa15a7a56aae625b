import json
import re

import pytest
from typer.testing import CliRunner

from xssguard.cli.main import build_app
from xssguard.errors import XssGuardError
from xssguard.experiments.definitions import paper_experiments, read_experiment
from xssguard.experiments.measures import converged
from xssguard.experiments.models import MODELS
from xssguard.experiments.tables import cell
from xssguard.experiments.training import History, Point
from xssguard.learn.evaluation.metrics import Confusion

MINE = """
title = "Mine"
columns = ["split f1", "unseen recall", "requests false-alarms", "mutated:case recall",
    "generated:held-out recall", "domain:spa F1", "traffic p95", "training time"]
plots = ["split ROC", "split confusion", "training curve"]

[defaults]
model = "cnn"

[[row]]
label = "federated | $_$ <b>"
protocol = { clients = 3 }
reported = "98.5"

[[row]]
label = "rules"
model = "rules"
lists = true

[[row]]
label = "shipped"
model = "xssguard"
"""


def run(*arguments):
    return CliRunner().invoke(build_app(("experiment",)), ["experiment", *map(str, arguments)])


def write(folder, text):
    (folder / "mine.toml").write_text(text, "utf-8")
    return str(folder / "mine.toml")


def test_a_file_gives_a_table_figures_and_plots_and_a_second_run_trains_nothing(tmp_path):
    command = (write(tmp_path, MINE), "--quick", "--out", tmp_path)
    first = run(*command)
    assert first.exit_code == 0, first.exception
    folder = tmp_path / "mine-quick"
    assert first.stdout.strip() == (folder / "table.md").read_text("utf-8").strip()
    assert "Generated rows stand in" in first.stdout
    assert r"| federated \| $\_$ \<b\> | 98.5 |" in first.stdout
    assert {path.name for path in folder.glob("*.png")} == {
        *("columns.png", "split-roc.png", "split-confusion.png", "training-curve.png")
    }
    rows = json.loads((folder / "figures.json").read_text("utf-8"))["rows"]
    federated, rules, shipped = (row["seeds"][0] for row in rows)
    assert [point["step"] for point in federated["training"]["curve"]] == [1, 2]
    caught, missed, false_alarms, passed = rules["counts"]["split"].values()
    assert (caught + missed, false_alarms + passed) == (10, 10)
    f1 = 200 * caught / (2 * caught + missed + false_alarms)
    assert rules["figures"]["split F1"] == pytest.approx(f1)
    assert f"| rules |  | {f1:.2f} |" in first.stdout
    assert shipped["figures"]["generated:held-out recall"] >= 90
    assert shipped["figures"]["traffic p95"] > 0
    second = run(*command)
    assert second.stdout == first.stdout
    assert ("seed 0" in first.stderr, "seed 0" in second.stderr) == (True, False)


@pytest.mark.parametrize("name", ["drgat", "word-lstm"])
def test_a_papers_experiment_runs_at_the_quick_size(name, tmp_path, monkeypatch):
    monkeypatch.setattr("xssguard.experiments.running.draw_plots", lambda *_: None)
    result = run(name, "--quick", "--out", tmp_path)
    assert result.exit_code == 0, result.exception
    labels = re.findall(r"^\| ([^|]+) \|", result.stdout, re.MULTILINE)[2:]
    assert labels == [entry.label for entry in read_experiment(name).entries]


def test_the_papers_files_use_every_model_and_hold_the_printed_protocol():
    listed = [line.split()[0] for line in run().stdout.splitlines()]
    assert listed == list(paper_experiments())
    assert {entry.model for name in listed for entry in read_experiment(name).entries} == {*MODELS}
    (printed,) = read_experiment("fedxss-protocol").entries[0].trials()
    assert list(printed.protocol.model_dump().values())[:6] == [10, 50, 0.7, 3, 32, 0.001]
    # The dear run is made once, so every table must ask for exactly that trial.
    for name in ("fedxss-cross-data", "fedxss-domains", "fedxss-latency", "fedxss-mutation"):
        assert [printed] in [entry.trials() for entry in read_experiment(name).entries]


def test_a_row_overrides_one_part_of_a_default_table():
    pooled = read_experiment("fedxss-ablation").entries[4].protocol
    assert (pooled.rounds, pooled.adversarial_share) == (10, 0)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"cnn"', '"gru"', "no model named 'gru'"),
        ("split f1", "splat F1", "no set named 'splat'"),
        ("split f1", "split F2", "split has no 'F2'"),
        ("split f1", "F1", "not a set and a measure"),
        ("split f1", "source:../x F1", "no set named"),
        ("mutated:case", "mutated:x", "after mutated: comes one of"),
        ("clients = 3", "clients = 0", "protocol.clients"),
        ("lists = true", "epoch = 1", "epoch: Extra inputs"),
        ("lists = true", "protocol = {}", "rules is not a network"),
        ('reported = "98.5"', "options = { heads = 2 }", "cnn has no option 'heads'. It has: none"),
        ('"rules"\nlists = true', '"lstm"\noptions = { heads = 2 }', "It has: width, pooling"),
        ('"rules"\nlists = true', '"drgat"\noptions = { attention = "false" }', "with no quotes"),
        ('"rules"\nlists = true', '"hybrid"\noptions = { layers = -1 }', "number from 0"),
        ('"rules"\nlists = true', '"cmablstm"\noptions = { heads = 3 }', "not shared by 3 heads"),
        ('"rules"\nlists = true', '"bilstm"\noptions = { width = 0 }', "width of 0"),
        ('"rules"\nlists = true', '"word-lstm"\noptions = { cell = "new" }', "no cell named"),
        ('"rules"\nlists = true', '"mlp"\nprotocol = {}', "not by a protocol"),
        ('"rules"\nlists = true', '"lstm"\noptions.words = true\nprotocol = {}', "not by a proto"),
        ('title = "Mine"', "format_version = 2", "newer release"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(tmp_path, old, new, message):
    with pytest.raises(XssGuardError, match=message):
        read_experiment(write(tmp_path, MINE.replace(old, new)))


def test_a_full_run_needs_a_corpus_and_a_known_name(tmp_path):
    assert run("drgat", "--out", tmp_path).exit_code == 2
    assert "one of: cmablstm" in str(run("nope", "--quick", "--out", tmp_path).exception)
    assert not any(tmp_path.iterdir())


def test_two_experiments_cannot_share_a_folder(tmp_path):
    (tmp_path / "drgat.toml").write_text(MINE, "utf-8")
    result = run("drgat", tmp_path / "drgat.toml", "--quick", "--out", tmp_path / "out")
    assert "Two experiments would write" in str(result.exception)


def test_a_cell_gives_the_mean_the_spread_and_the_seeds_without_a_figure():
    assert cell([98.0, 99.0, 100.0], 2) == "99.00 ± 1.00"
    assert cell([0.0, None, None], 1) == "0.0 (1 of 3)"
    assert cell([None], 1) == "-"


def test_convergence_needs_both_precision_and_recall():
    def point(step, caught, false_alarms):
        counts = Confusion(caught=caught, missed=100 - caught, false_alarms=false_alarms, passed=9)
        return Point(step=step, seconds=step, confusion=counts)

    curve = [point(1, 0, 0), point(2, 100, 3), point(3, 95, 0), point(4, 96, 1), point(5, 100, 0)]
    assert converged(History(curve=curve)).step == 4
    assert converged(History(curve=curve[:3])) is None
