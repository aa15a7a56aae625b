import sys
from dataclasses import replace

import pytest
import torch

from xssguard.errors import TrainingError
from xssguard.experiments.baselines.classical import match_signatures
from xssguard.experiments.federated import average
from xssguard.experiments.models import MODELS, PRODUCT, build_network
from xssguard.experiments.networks import score_texts
from xssguard.experiments.settings import Trial
from xssguard.experiments.splits import Parts
from xssguard.experiments.texts import windows
from xssguard.experiments.training import train
from xssguard.learn.training.batches import to_tensors
from xssguard.records.rows import Row

PAPERS_OWN = ("cmablstm", "drgat", "word-lstm")
NAMES = [f"{a}{b}" for a in "abcdefgh" for b in "ijklmnop"]
ROWS = [
    Row(label=label, text=f"{name}=<script>alert({name})</script>" if label else f"{name}=my page")
    for name in NAMES
    for label in (0, 1)
]
DATA = Parts(ROWS[:-16], ROWS[-16:-8], ROWS[-8:])
TESTS = [row.text for row in DATA.test]


def quiet(line):
    pass


@pytest.mark.parametrize(
    "model", [name for name in MODELS if name not in (PRODUCT, "distilbert", *PAPERS_OWN)]
)
def test_each_baseline_learns_an_easy_task(model, tmp_path):
    options = {"width": 16} if model in ("lstm", "bilstm") else {}
    trial = Trial(model=model, options=options, epochs=25 if options else 5)
    score, _ = train(trial, DATA, tmp_path, quiet)
    assert (score(TESTS) > 0).tolist() == [0, 1] * 4


def test_signatures_know_handlers_and_schemes():
    texts = ["<b/OnClick =x>", "JavaScript:x", "only=1 <b>online</b>", "\ud800"]
    assert (match_signatures(texts) > 0).tolist() == [1, 1, 0, 0]


@pytest.mark.parametrize(
    ("model", "options"),
    [("hybrid", {}), ("hybrid", {"layers": 0}), ("transformer", {}), ("cnn", {}), ("cnn-lstm", {})],
)
def test_trimming_changes_no_logit(model, options):
    trimmed = build_network(model, options).eval()
    lengths = (0, 90, 5, 6, 7, 3, 100, 14, 2, 1, 9, 70)
    tokens, signs = to_tensors([windows(("<a b=c>" * 20)[:length])[0] for length in lengths * 2])
    widths = []
    trimmed.network.register_forward_pre_hook(lambda _, inputs: widths.append(inputs[0].shape[1]))
    whole = trimmed.network(tokens.long(), signs)
    assert torch.allclose(trimmed(tokens.long(), signs), whole, atol=1e-5)
    assert widths == [128, 16, 104]


def test_the_ablations_drop_their_layers():
    def parts(**options):
        return {name.split(".")[1] for name in build_network("hybrid", options).state_dict()}

    assert parts() - parts(layers=0) == {"encoder"}
    assert parts() - parts(bilstm=False) == {"bilstm"}


def test_fedavg_weighs_clients_by_their_rows():
    updates = [{"w": torch.tensor([[1.0, 8.0]])}, {"w": torch.tensor([[5.0, 0.0]])}]
    assert average(updates, [300, 100])["w"].tolist() == [[2.0, 6.0]]


def test_an_interrupted_federation_ends_as_an_unbroken_one(tmp_path):
    protocol = {"clients": 3, "rounds": 3, "local_epochs": 2, "batch_size": 16}
    trial = Trial(model="cnn", protocol=protocol)
    unbroken, _ = train(trial, DATA, tmp_path / "unbroken", quiet)

    def interrupt(line):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(trial, DATA, tmp_path / "broken", interrupt)
    said = []
    resumed, history = train(trial, DATA, tmp_path / "broken", said.append)
    assert said == ["  round 2 of 3", "  round 3 of 3"]
    assert [point.step for point in history.curve] == [1, 2, 3]
    assert resumed(TESTS).tolist() == unbroken(TESTS).tolist()
    assert (resumed(TESTS) > 0).tolist() == [0, 1] * 4


def test_a_federation_keeps_its_best_round_and_not_its_last(tmp_path):
    # With the validation labels turned over, the more a round has learned, the worse it looks.
    data = DATA._replace(validation=[replace(row, label=1 - row.label) for row in DATA.validation])
    protocol = {"clients": 2, "rounds": 10, "local_epochs": 1, "learning_rate": 5e-5}
    score, history = train(Trial(model="cnn", protocol=protocol), data, tmp_path, quiet)
    mistakes = [point.confusion.missed + point.confusion.false_alarms for point in history.curve]
    kept = sum((score([row.text])[0] > 0) != row.label for row in data.validation)
    assert kept == min(mistakes) < mistakes[-1]


def test_a_word_model_comes_back_from_its_weights_and_following_changes_nothing(tmp_path):
    first, history = train(Trial(model="mlp", follow=True), DATA, tmp_path / "a", quiet)
    again, kept = train(Trial(model="mlp", follow=True), DATA, tmp_path / "a", quiet)
    plain, _ = train(Trial(model="mlp"), DATA, tmp_path / "b", quiet)
    assert [point.step for point in history.curve] == [5, 7, 10, 12]
    assert kept == history
    assert first(TESTS).tolist() == again(TESTS).tolist() == plain(TESTS).tolist()
    (tmp_path / "a/weights.safetensors").write_bytes(b"cut short")
    with pytest.raises(TrainingError, match="is damaged"):
        train(Trial(model="mlp"), DATA, tmp_path / "a", quiet)


def test_distilbert_is_fine_tuned_from_a_folder(tmp_path):
    import transformers

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *"<>/=()", "script", "alert", "page"]
    vocabulary = {word: number for number, word in enumerate(words)}
    transformers.DistilBertTokenizer(vocab=vocabulary).save_pretrained(tmp_path)
    config = transformers.DistilBertConfig(
        vocab_size=len(words), dim=16, hidden_dim=16, n_layers=1, n_heads=2, initializer_range=0.2
    )
    torch.manual_seed(0)
    transformers.DistilBertModel(config).save_pretrained(tmp_path)
    options = {"pretrained": str(tmp_path)}
    torch.manual_seed(0)
    before = score_texts(build_network("distilbert", options), TESTS)
    trial = Trial(model="distilbert", options=options, epochs=2)
    score, _ = train(trial, DATA, tmp_path, quiet)
    after = score(TESTS)
    assert after[1] - after[0] > before[1] - before[0] + 0.001
    assert after.tolist() == pytest.approx([score([text])[0] for text in TESTS], abs=1e-5)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(TrainingError, match="'bert' extra"):
        build_network("distilbert", {})
