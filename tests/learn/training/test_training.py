import json
import math
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from corpora import write_corpus
from support import need_corpus, need_program
from typer.testing import CliRunner

from xssguard import Guard
from xssguard.cli.main import build_app
from xssguard.detect.bundle import Bundle
from xssguard.detect.model.amending import copy_bundle
from xssguard.detect.model.scorer import Scorer
from xssguard.errors import InputError, TrainingError
from xssguard.learn.adversary.samples import attack_rows
from xssguard.learn.data.benign import benign_rows
from xssguard.learn.data.corpus import read_sources
from xssguard.learn.data.files import write_rows
from xssguard.learn.data.generate import generate_rows
from xssguard.learn.data.splits import folded_form
from xssguard.learn.models import build_model
from xssguard.learn.training import hardening
from xssguard.learn.training.batches import ExampleSet, predict, to_tensors
from xssguard.learn.training.calibration import choose_threshold
from xssguard.learn.training.examples import Example, encode, to_examples
from xssguard.learn.training.export import load_network, reference_inputs
from xssguard.learn.training.loop import Schedule, example_losses, fit
from xssguard.learn.training.pipeline import Plan, prepare, train_bundle
from xssguard.learn.training.training_set import Origins, TrainingSet, gather
from xssguard.records.rows import Row


def xssguard(*arguments):
    command = [sys.executable, "-m", "xssguard", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def rows():
    return [*attack_rows(400, 1), *benign_rows(1200, 1)]


@pytest.fixture(scope="module")
def examples(rows):
    return ExampleSet(to_examples(map(encode, rows[::4])))


def trained(examples, adversarial=None, schedule=None, **options):
    torch.manual_seed(0)
    model = build_model("student")
    fit(model, examples, adversarial, schedule or Schedule(epochs=2), **options)
    return torch.nn.utils.parameters_to_vector(model.parameters())


def stop_in_second_epoch(stage, done, total):
    if done > total // 2:
        raise KeyboardInterrupt


@pytest.mark.parametrize(("name", "file"), [("student", "model.onnx"), ("hybrid", "teacher.onnx")])
def test_pytorch_and_onnx_agree_on_the_reference_vectors(name, file):
    bundle = Bundle.load()
    vectors = json.loads(bundle.read("reference.json"))
    inputs = [(bytes(vector["tokens"]), vector["signs"]) for vector in vectors]
    expected = pytest.approx([vector["logits"][file] for vector in vectors], abs=1e-3)
    assert predict(load_network(bundle, name), *to_tensors(inputs)).tolist() == expected
    assert Scorer(bundle, file).logits(inputs).tolist() == expected
    assert [Scorer(bundle, file).logits([one])[0] for one in inputs] == expected
    # If this fails, the encoding changed: raise ENCODING_VERSION and train again.
    assert inputs == reference_inputs()


def test_an_example_is_as_suspect_as_its_worst_window():
    windows = tuple((bytes([token]) * 128, 0) for token in (1, 3, 2))
    batch = ExampleSet([Example(windows, 1), Example(windows[:1], 0)]).batch(torch.tensor([0, 1]))
    losses = example_losses(lambda tokens, _: tokens[:, 0].float(), batch)
    assert losses.tolist() == pytest.approx([math.log1p(math.exp(-3)), math.log1p(math.e)])


def test_the_adversarial_weight_scales_the_second_loss(examples, rows):
    adversarial = ExampleSet(to_examples(map(encode, rows[1:100:4])))
    ignored = trained(examples, adversarial, Schedule(epochs=2, adversarial_weight=0))
    assert torch.equal(ignored, trained(examples))
    assert not torch.equal(ignored, trained(examples, adversarial))


def test_a_resumed_run_ends_where_an_unbroken_one_does(examples, tmp_path):
    path = tmp_path / "student.safetensors"
    with pytest.raises(KeyboardInterrupt):
        trained(examples, checkpoint_path=path, progress=stop_in_second_epoch)
    with pytest.raises(TrainingError, match="other data or settings"):
        trained(examples, schedule=Schedule(epochs=3), checkpoint_path=path)
    steps = []
    resumed = trained(examples, checkpoint_path=path, progress=lambda *step: steps.append(step))
    assert len(steps) == steps[0][2] // 2
    assert torch.equal(resumed, trained(examples))


def test_a_students_checkpoint_is_refused_under_another_teacher(rows, tmp_path):
    def taught(seed):
        torch.manual_seed(seed)
        examples = ExampleSet(to_examples(map(encode, rows[:400:8])))
        examples.learn_from(build_model("student"))
        return examples

    path = tmp_path / "student.safetensors"
    first = trained(taught(1), checkpoint_path=path)
    assert torch.equal(trained(taught(1), checkpoint_path=path), first)
    with pytest.raises(TrainingError, match="other data or settings"):
        trained(taught(2), checkpoint_path=path)


def test_a_chosen_setting_holds_even_where_it_equals_the_general_default():
    assert (Schedule().batch_size, Plan().schedule("cmablstm").batch_size) == (64, 32)
    chosen = Plan(overrides={"batch_size": 64}).schedule("cmablstm")
    assert (chosen.batch_size, chosen.betas) == (64, (0.9, 0.98))


def test_further_training_lowers_the_rate_unless_one_is_chosen():
    start = Bundle.load()
    assert Plan(start=start).schedule("student").learning_rate == pytest.approx(0.0006)
    chosen = Plan(start=start, overrides={"learning_rate": 0.003})
    assert chosen.schedule("student").learning_rate == 0.003


def test_a_damaged_checkpoint_is_named(examples, tmp_path):
    (tmp_path / "a").write_bytes(b"cut short")
    with pytest.raises(TrainingError, match="damaged"):
        trained(examples, checkpoint_path=tmp_path / "a")


def test_the_threshold_meets_the_false_alarm_rate():
    scores = np.array([0.0] * 996 + [0.7, 0.8, 0.9, 0.95])
    assert (scores >= choose_threshold(scores, 0.002)).sum() == 2
    assert (scores >= choose_threshold(scores, 0)).sum() == 0
    assert choose_threshold(np.zeros(10), 0.001) == choose_threshold(np.zeros(0), 0.001) == 0.5


def test_few_rows_cannot_lower_the_threshold_of_a_model_that_is_trained_further():
    plan = Plan(start=Bundle.load(), false_alarm_rate=0.001)
    assert plan.threshold(np.zeros(2999)) == plan.start.manifest.threshold > 0.5
    assert plan.threshold(np.full(20, 0.999)) > 0.999
    assert plan.threshold(np.zeros(3000)) == Plan().threshold(np.zeros(20)) == 0.5


def test_a_card_says_when_the_threshold_is_the_starting_models(tmp_path):
    rows = [Row(label=1, text="alert(1)"), Row(label=0, text="confirm (by phone)")]
    lessons = prepare(TrainingSet(rows, [], [Row(label=0, text="tea")]), 0)
    plan = Plan(start=Bundle.load(), model="hybrid", overrides={"epochs": 1})
    copy_bundle(plan.start, tmp_path)
    bundle = train_bundle(lessons, plan, tmp_path)
    assert bundle.manifest.threshold == plan.start.manifest.threshold
    assert "It is the starting model's" in bundle.read("MODEL_CARD.md").decode()
    # The bundle that it replaced had a teacher.
    assert {path.name for path in tmp_path.iterdir()} == {*bundle.manifest.files, "manifest.json"}


def test_train_writes_a_bundle_that_has_learned(rows, tmp_path):
    write_rows(tmp_path / "rows.jsonl", rows)
    result = xssguard("train", tmp_path / "rows.jsonl", "--epochs", 5, "--out", tmp_path / "b")
    assert result.returncode == 0, result.stderr
    assert "training the hybrid" in result.stderr
    assert not (tmp_path / "b/checkpoints").exists()
    guard = Guard(model=tmp_path / "b")

    def mean_score(rows):
        undecided = [row for row in rows if (seen := encode(row)).windows and not seen.conclusive]
        return np.mean([guard.check(row.text).score for row in undecided])

    assert mean_score(attack_rows(200, 2)) > mean_score(benign_rows(200, 2)) + 0.3


def test_one_class_is_refused(tmp_path):
    lessons = prepare(TrainingSet([Row(label=1, text="alert(1)")], [], []), 0)
    with pytest.raises(TrainingError, match="No benign training row"):
        train_bundle(lessons, Plan(), tmp_path)


def test_a_held_out_source_and_its_copies_stay_apart(tmp_path):
    write_rows(tmp_path / "a.jsonl", [Row(label=1, text="<svg onload=a(1)>")])
    write_rows(tmp_path / "b.jsonl", [Row(label=1, text=t) for t in ("<SVG onload=a(2)>", "b()")])
    training_set = gather(Origins(files=sorted(tmp_path.iterdir()), hold_out=["b"]), 0)
    assert [row.text for row in training_set.clean] == ["<svg onload=a(1)>"]
    assert [row.text for row in training_set.validation] == ["b()"]
    with pytest.raises(TrainingError, match="No training source is named c"):
        gather(Origins(files=sorted(tmp_path.iterdir()), hold_out=["c"]), 0)


def test_no_generated_or_adversarial_row_repeats_a_validation_row(tmp_path):
    # The file and `generated` come from the same generators, with the same seed.
    write_rows(path := tmp_path / "rows.jsonl", generate_rows(200, 0))
    training_set = gather(Origins(files=[path], adversarial_files=[path], generated=100), 0)
    assert training_set.validation == gather(Origins(files=[path]), 0).validation
    learned = set(map(folded_form, training_set.clean + training_set.adversarial))
    assert len(training_set.validation) >= 15
    assert learned.isdisjoint(map(folded_form, training_set.validation))


def test_no_variant_repeats_a_row_of_a_held_out_source(tmp_path):
    write_rows(own := tmp_path / "own.jsonl", [Row(label=1, text="<svg onload=a(1)>")])
    variants = gather(Origins(files=[own], generated=40), 0).adversarial
    write_rows(held := tmp_path / "held.jsonl", [replace(row, source="held") for row in variants])
    training_set = gather(Origins(files=[own, held], hold_out=["held"], generated=40), 0)
    learned = set(map(folded_form, training_set.clean + training_set.adversarial))
    assert len(training_set.validation) >= 20
    assert learned.isdisjoint(map(folded_form, training_set.validation))


@pytest.mark.parametrize("kind", ["files", "adversarial_files"])
def test_an_empty_file_stops_a_run(tmp_path, kind):
    (tmp_path / "export.csv").write_text("text,label\n")
    with pytest.raises(InputError, match="has no rows"):
        gather(Origins(**{kind: [tmp_path / "export.csv"]}, generated=10), 0)


def test_adversarial_rows_may_come_from_a_corpus(tmp_path):
    origins = Origins(adversarial_files=[write_corpus(tmp_path, ["train"], ["evaluate"])])
    training_set = gather(origins, 0)
    assert [row.text for row in training_set.adversarial] == ["train"]
    assert training_set.credits[0]["licence"] == "MIT"
    for left_out in ("skip", "hold_out"):
        others = {"files": [tmp_path], left_out: ["train"]}
        assert gather(replace(origins, **others), 0).adversarial == []


def test_a_run_takes_a_corpus_folder_and_a_bare_list_as_files(tmp_path):
    write_corpus(tmp_path, ["train"], ["evaluate"])
    (tmp_path / "list.txt").write_text("<svg onload=a()>\n")
    training_set = gather(Origins(files=[tmp_path, tmp_path / "list.txt"], label=1), 0)
    rows = {(row.text, row.label) for row in training_set.clean + training_set.validation}
    assert rows == {("train", 0), ("<svg onload=a()>", 1)}
    assert [credit.get("licence") for credit in training_set.credits] == [None, "MIT"]


def test_the_bundled_model_saw_no_evaluation_source():
    used = {source["name"] for source in Bundle.load().manifest.training["sources"]}
    allowed = {source.name for source in read_sources(need_corpus(), "train")}
    # The corpus offers these in `unfiltered/`, for training without their working markup.
    allowed |= {"laravel-breeze", "vuejs-docs"}
    assert {name for name in used - allowed if not name.startswith("generated-")} == set()


class MarkupOnlyGuard(Guard):
    """The real parsers leave too few escapes for a small search, so this one overlooks some."""

    def check(self, text, context=None):
        return super().check(text if "<" in text else "")


def test_harden_trains_on_what_escaped_and_resumes(tmp_path, monkeypatch):
    need_program("chromium")
    monkeypatch.setattr(hardening, "Guard", MarkupOnlyGuard)
    command = ["harden", "--out", str(tmp_path), "--generated", "200", "--rounds", "1"]
    command += ["--attacks", "8", "--queries", "2"]
    result = CliRunner().invoke(build_app(("harden",)), command, catch_exceptions=False)
    before, after = json.loads((tmp_path / "hardening.json").read_text())["rounds"]
    assert before["escaped"] > 0
    assert after["escapes_trained_on"] > 0
    assert before["model_id"] != after["model_id"] == Guard(model=tmp_path).model_id
    assert (tmp_path / "hardening.png").read_bytes().startswith(b"\x89PNG")
    again = CliRunner().invoke(build_app(("harden",)), command, catch_exceptions=False)
    assert (again.stdout, again.stderr) == (result.stdout, "")

    # Stopped while it measured the last round, it does not train that round again.
    report = json.loads((tmp_path / "hardening.json").read_text())
    (tmp_path / "hardening.json").write_text(json.dumps(report | {"rounds": [before]}))
    again = CliRunner().invoke(build_app(("harden",)), command, catch_exceptions=False)
    assert (again.stdout, again.stderr) == (result.stdout, "round 1: measuring: 8 of 8\n")
    for change in (["--generated", "201"], ["--epochs", "2"]):
        other = CliRunner().invoke(build_app(("harden",)), command + change)
        assert "holds a run with other data or settings" in str(other.exception)


def test_harden_reads_its_data_before_it_searches(tmp_path):
    def missing():
        raise FileNotFoundError

    run = hardening.Hardening(missing, Bundle.load(), Plan(), hardening.Effort(), None, tmp_path)
    with pytest.raises(FileNotFoundError):
        run.run()
