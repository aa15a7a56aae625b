"""Each paper's equations, on examples small enough to work out on paper.

Weights are logarithms, so that gates and softmaxes come out as plain fractions. FedXSS-Guard's
eqs. 4 and 7 are in tests/federation, and DR-GAT's eq. 1 is in test_network_bundles.py.
"""

from math import atanh, exp, log, nextafter, sqrt, tanh

import numpy as np
import pytest
import torch
from policies import DOUBTFUL, bundle_with
from pytest import approx  # noqa: PT013
from torch import nn, tensor
from torch_geometric.nn import RGATConv, RGCNConv

from xssguard import Guard
from xssguard.detect.model.scorer import to_scores
from xssguard.learn.models import build_model, schedule_for
from xssguard.learn.models.cmablstm import FusedAttention
from xssguard.learn.models.drgat import RelationalAttention
from xssguard.learn.models.layers import BiLSTM, SelfAttention, masked_mean
from xssguard.learn.models.skip_gram import describe
from xssguard.learn.models.word_lstm import ChangedLSTM, neighbour_means
from xssguard.learn.training.batches import ExampleSet
from xssguard.learn.training.examples import Example
from xssguard.learn.training.loop import Schedule, example_losses, fit

LN3 = log(3)
TWO_OF_THREE = tensor([[True, True, False]])


def with_weights(module, **weights):
    """Every other weight is 0."""
    state = {name: torch.zeros_like(value) for name, value in module.state_dict().items()}
    for key, values in weights.items():
        name = key.replace("__", ".")
        state[name] = torch.as_tensor(values, dtype=torch.float32).reshape(state[name].shape)
    module.load_state_dict(state)
    return module.eval()


class Stage(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, states, *_):
        return self.function(states)


class Line(nn.Module):
    """The logit is the slope times the first token."""

    def __init__(self, slope):
        super().__init__()
        self.slope = nn.Parameter(tensor(float(slope)))

    def forward(self, tokens, signs):
        return self.slope * tokens[:, 0]


def one_example(token, label):
    return ExampleSet([Example(((bytes([token]) * 128, 0),), label)])


def test_fedxss_eq_1_the_classifier_reads_the_bilstm_which_reads_the_encoder():
    hybrid = with_weights(build_model("hybrid"), stem__0__bias=[2] * 64)
    hybrid.encoder, hybrid.norm = nn.ModuleList([Stage(lambda s: s + 1)]), nn.Identity()
    hybrid.bilstm, hybrid.classifier = Stage(torch.square), Stage(lambda s: 10 * s[:, -1] + s[:, 0])
    # 10 × (2 + 1)², and the encoder's 2 + 1, which also bypasses the BiLSTM.
    assert hybrid(torch.ones(1, 128, dtype=torch.int64), None).tolist() == [93]


def test_fedxss_eq_3_the_gradient_is_clean_plus_lambda_times_adversarial():
    model = Line(LN3)
    fit(model, one_example(1, 1), one_example(2, 0), Schedule(epochs=1, adversarial_weight=0.4))
    # Each gradient is (p - y) x, with p = 3/4 for the clean example and 9/10 for the other.
    assert model.slope.grad.item() == approx((0.75 - 1) * 1 + 0.4 * (0.9 - 0) * 2)


def test_fedxss_eq_5_the_loss_adds_mu_times_the_divergence_from_the_teacher():
    examples = one_example(2, 1)
    examples.learn_from(Line(log(4)))
    loss = example_losses(Line(LN3), examples.batch(tensor([0])), distillation_weight=0.3)
    # At a temperature of 2, the teacher says 4/5 and the student 3/4.
    divergence = 0.8 * log(0.8 / 0.75) + 0.2 * log(0.2 / 0.25)
    constant = -0.8 * log(0.8) - 0.2 * log(0.2)
    assert loss.item() == approx(-log(0.9) + 0.3 * 2**2 * (divergence + constant))


def test_fedxss_eq_6_a_score_at_the_threshold_is_an_attack(guard, tmp_path):
    score = guard.check(DOUBTFUL).score
    for threshold, expected in ((score, True), (nextafter(score, 1), False)):
        bundle = bundle_with(tmp_path / str(expected), threshold)
        assert Guard(model=bundle).check(DOUBTFUL).is_attack is expected


def test_cmablstm_eqs_1_to_6_in_both_directions():
    # The rows are i, f, the candidate and o. Only the forget gate reads the last output.
    gates, recurrent = [LN3, LN3, atanh(0.5), LN3], [0, 1, 0, 0]
    weights = {f"{way}__weight_ih_l0": gates for way in ("ahead", "back")}
    weights |= {f"{way}__weight_hh_l0": recurrent for way in ("ahead", "back")}
    states = with_weights(BiLSTM(1, 1), **weights)(tensor([[[1.0], [-1], [9]]]), TWO_OF_THREE)
    h1 = 3 / 4 * tanh(3 / 8)
    h2 = 1 / 4 * tanh(3 / 8 / (1 + 3 * exp(-h1)) - 1 / 8)
    f2 = 1 / 4 * tanh(-1 / 8)
    f1 = 3 / 4 * tanh(-1 / 8 / (1 + exp(-f2) / 3) + 3 / 8)
    assert states[0, :2].flatten().tolist() == approx([h1, f1, h2, f2], abs=1e-6)


@pytest.mark.parametrize("kind", [SelfAttention, FusedAttention])
def test_cmablstm_eqs_7_and_8_then_global_average_pooling(kind):
    identity = torch.eye(8)
    layer = with_weights(
        kind(8, 2), project__weight=identity.repeat(3, 1), join__weight=2 * identity
    )
    # A head is 4 wide, so a word's affinity to itself is a² / 2 = ln 3, or b² / 2 = ln 9.
    a, b = sqrt(2 * LN3), sqrt(4 * LN3)
    joined = layer(
        torch.stack([a * identity[0], b * identity[4], torch.ones(8)])[None], TWO_OF_THREE
    )
    first, second = [2 * 3 / 4 * a, 2 / 2 * b], [2 / 2 * a, 2 * 9 / 10 * b]
    assert joined[0, :2, ::4].flatten().tolist() == approx(first + second)
    assert masked_mean(joined, TWO_OF_THREE)[0, ::4].tolist() == approx([1.25 * a, 1.4 * b])


def test_cmablstm_eq_9_one_logit_is_a_softmax_over_two_classes():
    assert to_scores(np.array([2.0 - 0.5])) == approx([exp(2) / (exp(2) + exp(0.5))])


def test_cmablstm_learning_rate_1_is_the_factor_of_a_warm_up():
    schedule = schedule_for("cmablstm")
    rates = [schedule.rate_at(step - 1, 5000) for step in (100, 400, 1600)]
    assert rates == approx([100 / 8000 / sqrt(128), 1 / 20 / sqrt(128), 1 / 40 / sqrt(128)])
    assert schedule.betas == (0.9, 0.98)


def test_drgat_eq_7_a_term_takes_the_vector_of_its_description():
    vectors = {"eval(": np.array([9, 0]), "runs": np.array([0, 2]), "text": np.array([0, 4])}
    assert describe("eval(", [["runs", "text"], ["runs"]], vectors) == approx([3, 5 / 3])


@pytest.mark.parametrize(("attention", "expected"), [(True, 12), (False, 11.5)])
def test_drgat_eqs_8_to_19(attention, expected):
    kernels = {"queries": [0.5, 7], "keys": [LN3 / 2, 7]} if attention else {}
    layer = RelationalAttention(1, 2, 1 if attention else None)
    layer = with_weights(layer, weights=[2, -0.5], own__weight=10, **kernels)
    states = tensor([[1.0], [1], [2], [3]])
    updated = layer(states, tensor([1, 2, 3, 3]), tensor([0, 0, 0, 1]), tensor([0, 0, 1, 1]))
    # Under the first relation node 0 has the query 1 and gets g = 2 and 4, whose keys are ln 3 and
    # ln 9: shares of 1/4 and 3/4, or halves. Under the second it gets -1.5 whole. Its own term is
    # 10. Node 1 gets only -1.5, which the activation removes.
    assert updated.flatten().tolist() == approx([expected, 10, 20, 30])


def test_the_graph_layer_agrees_with_torch_geometric_where_that_can_express_it():
    torch.manual_seed(0)
    states, edges, types = torch.randn(9, 4), torch.randint(9, (2, 40)), torch.randint(3, (40,))
    plain = RGCNConv(4, 4, 3, root_weight=False, bias=False)
    ours = with_weights(RelationalAttention(4, 3, None), weights=plain.weight)
    torch.testing.assert_close(ours(states, *edges, types), plain(states, edges, types).relu())
    modes = {
        "attention_mechanism": "within-relation",
        "attention_mode": "multiplicative-self-attention",
    }
    gat = RGATConv(4, 4, 3, bias=False, **modes)
    kernels = {"weights": gat.weight, "queries": gat.q.repeat(3, 1), "keys": gat.k.repeat(3, 1)}
    ours = with_weights(RelationalAttention(4, 3, 1), **kernels)
    torch.testing.assert_close(ours(states, *edges, types), gat(states, edges, types).relu())


def test_word_lstm_eq_1_the_mean_of_the_adjacent_words():
    vectors = tensor([[[1.0], [2], [7], [0]], [[5], [0], [0], [0]]])
    means = neighbour_means(vectors, vectors[..., 0] != 0)
    assert (means[0, :3, 0].tolist(), means[1, 0, 0]) == ([2, 4, 2], 0)


def test_word_lstm_eqs_2_to_4():
    # i = 1/2, f = 3/4 and o = 1/4. The candidate reads the word; its second half, the output too.
    cell = with_weights(
        ChangedLSTM(2),
        from_word__bias=[0, 0, LN3, LN3, -LN3, -LN3, 0, 0],
        from_word__weight=[0] * 12 + [atanh(0.8), 0, 0, atanh(0.6)],
        from_output__weight=[0] * 14 + [1, 0],
    )
    outputs = cell(tensor([[[1.0, 0], [-1, 1]]]), tensor([[True, True]]))

    def output(first, second):
        return [exp(memory) / (exp(first) + exp(second)) / 4 for memory in (first, second)]

    h1 = output(0.8 / 2, 0)
    # The second word's only neighbour is (1, 0).
    h2 = output(3 / 4 * 0.4 * 1 - 0.8 / 2, tanh(atanh(0.6) + h1[0]) / 2)
    assert outputs.flatten().tolist() == approx(h1 + h2)
    memory = cell.step((torch.zeros(2), tensor([2.0, 4])), cell.from_word.bias, tensor([0.5, -1]))[
        1
    ]
    assert memory.tolist() == approx([3 / 4 * 2 * 0.5, 3 / 4 * 4 * -1])
