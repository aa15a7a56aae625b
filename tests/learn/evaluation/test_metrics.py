from dataclasses import astuple

import numpy as np
import pytest
from scipy.stats import norm
from sklearn import metrics as reference

from xssguard.learn.evaluation.metrics import (
    Confusion,
    auc,
    benign_needed,
    proportion,
    recall_at,
    threshold_at,
)

SEPARATION = 2.5


def sample(seed, attacks=150, benign=600):
    labels = np.repeat([1, 0], [attacks, benign])
    return labels, np.random.default_rng(seed).normal(SEPARATION * labels)


def test_figures_agree_with_scikit_learn():
    labels, scores = sample(0)
    counts = Confusion.count(labels, scores > 1.5)
    for name in ("accuracy", "precision", "recall", "f1"):
        expected = getattr(reference, f"{name}_score")(labels, scores > 1.5)
        assert getattr(counts, name).value == pytest.approx(expected)
    assert counts.false_alarm_rate.value == np.mean(scores[150:] > 1.5)


def test_no_false_alarm_is_not_a_rate_of_zero():
    assert astuple(proportion(0, 1000)) == pytest.approx((0, 0, 1 - 0.025 ** (1 / 1000)))
    assert astuple(proportion(5, 10)) == pytest.approx((0.5, 0.1871, 0.8129), abs=1e-4)


def test_one_label_gives_only_its_own_rate():
    attacks, benign = Confusion.count([1, 1], [True, False]), Confusion.count([0, 0], [1, 0])
    assert (attacks.recall.value, benign.false_alarm_rate.value) == (0.5, 0.5)
    assert {attacks.false_alarm_rate, attacks.precision, attacks.f1, auc([1], [1])} == {None}
    assert {benign.recall, benign.precision, benign.f1, Confusion.count([], []).accuracy} == {None}


@pytest.mark.parametrize(("scores", "area"), [([1, 0], 1), ([0, 1], 0), ([1, 1], 0.5)])
def test_auc_on_few_rows_is_uncertain_even_when_perfect(scores, area):
    estimate = auc([1, 0] * 5, scores * 5)
    assert estimate.low <= estimate.value == area <= estimate.high
    assert estimate.high - estimate.low > 0.2


def test_a_threshold_allows_the_rate_and_no_more():
    assert threshold_at(range(100), 0.29) == 70
    assert threshold_at(range(100), 0) == 99


def test_a_tie_with_benign_rows_is_not_a_catch():
    labels, scores = [0] * 500 + [1] * 4, [0] * 494 + [0.5] * 6 + [0, 0.5, 0.5, 0.9]
    assert recall_at(labels, scores, 0.01).value == 0.25


def test_too_few_benign_rows_give_no_figure():
    assert [benign_needed(rate) for rate in (0.01, 0.001, 0.0001)] == [437, 4380, 43819]
    assert recall_at(*sample(0, benign=436), 0.01) is None
    assert recall_at(*sample(0, benign=437), 0.01).low > 0


def test_intervals_cover_the_true_figures():
    recall, false_alarms = norm.sf(1.5 - SEPARATION), norm.sf(1.5)
    truths = (
        norm.cdf(SEPARATION / np.sqrt(2)),
        norm.sf(norm.isf(0.01) - SEPARATION),
        2 * recall / (1 + recall + 4 * false_alarms),
    )
    covered = []
    for labels, scores in map(sample, range(150)):
        f1 = Confusion.count(labels, scores > 1.5).f1
        estimates = (auc(labels, scores), recall_at(labels, scores, 0.01), f1)
        covered.append([e.low <= true <= e.high for e, true in zip(estimates, truths, strict=True)])
        assert estimates[0].high - estimates[0].low < 0.07
        assert estimates[1].high - estimates[1].low < 0.8
    assert np.mean(covered, axis=0).min() >= 0.93


@pytest.mark.parametrize(("labels", "scores"), [([0, 1], [1]), ([2], [1]), ([1], [np.nan])])
def test_malformed_input_is_an_error(labels, scores):
    with pytest.raises(ValueError, match="labels"):
        auc(labels, scores)
