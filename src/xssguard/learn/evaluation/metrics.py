"""Metrics over labels (1 is XSS), flags and scores. One that the data cannot give is `None`."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import optimize, stats
from sklearn.metrics import roc_auc_score

CONFIDENCE = 0.95
TAIL = (1 - CONFIDENCE) / 2


@dataclass(frozen=True, slots=True)
class Estimate:
    """A figure and its 95% confidence interval."""

    value: float
    low: float
    high: float


def proportion(hits: int, total: int, confidence: float = CONFIDENCE) -> Estimate | None:
    """With the Clopper-Pearson interval, which holds near 0 and 1, where our rates lie."""
    if not total:
        return None
    return Estimate(hits / total, *_exact_interval(hits, total, confidence))


def _exact_interval(hits: int, total: int, confidence: float) -> tuple[float, float]:
    low, high = stats.binomtest(hits, total).proportion_ci(confidence, method="exact")
    return float(low), float(high)


@dataclass(frozen=True, slots=True, kw_only=True)
class Confusion:
    caught: int
    missed: int
    false_alarms: int
    passed: int

    @classmethod
    def count(cls, labels: ArrayLike, flags: ArrayLike) -> Self:
        on_attacks, on_benign = by_label(labels, flags)
        caught, false_alarms = int(np.count_nonzero(on_attacks)), int(np.count_nonzero(on_benign))
        return cls(
            caught=caught,
            missed=len(on_attacks) - caught,
            false_alarms=false_alarms,
            passed=len(on_benign) - false_alarms,
        )

    @property
    def attacks(self) -> int:
        return self.caught + self.missed

    @property
    def benign(self) -> int:
        return self.false_alarms + self.passed

    @property
    def accuracy(self) -> Estimate | None:
        return proportion(self.caught + self.passed, self.attacks + self.benign)

    @property
    def recall(self) -> Estimate | None:
        return proportion(self.caught, self.attacks)

    @property
    def false_alarm_rate(self) -> Estimate | None:
        return proportion(self.false_alarms, self.benign)

    @property
    def precision(self) -> Estimate | None:
        """Needs both labels: on attacks alone, any detector would score 100%."""
        if not (self.attacks and self.benign):
            return None
        return proportion(self.caught, self.caught + self.false_alarms)

    @property
    def f1(self) -> Estimate | None:
        # F1 is 2J / (1 + J) for the proportion J below, so J's interval carries over.
        overlap = proportion(self.caught, self.attacks + self.false_alarms)
        if not (overlap and self.attacks and self.benign):
            return None
        return Estimate(*(2 * j / (1 + j) for j in (overlap.value, overlap.low, overlap.high)))


def by_label(
    labels: ArrayLike, scores: ArrayLike
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The attacks' scores, then the benign rows'."""
    classes, values = np.asarray(labels), np.asarray(scores, dtype=np.float64)
    if classes.ndim != 1 or classes.shape != values.shape:
        raise ValueError(f"{classes.shape} labels do not match {values.shape} scores")
    if not np.isin(classes, (0, 1)).all() or np.isnan(values).any():
        raise ValueError("labels must be 0 or 1, and scores must be numbers")
    return values[classes == 1], values[classes == 0]


def auc(labels: ArrayLike, scores: ArrayLike) -> Estimate | None:
    """With a score interval on Hanley and McNeil's variance, which keeps a width at AUC 1."""
    attacks, benign = map(len, by_label(labels, scores))
    if not (attacks and benign):
        return None
    area = float(roc_auc_score(labels, scores))
    z, mean_size = stats.norm.isf(TAIL), (attacks + benign) / 2

    def excess(true: float) -> float:
        spread = 1 + (mean_size - 1) * ((1 - true) / (2 - true) + true / (1 + true))
        return float((area - true) ** 2 - z**2 * true * (1 - true) * spread / (attacks * benign))

    inside = min(max(area, 1e-12), 1 - 1e-12)
    low = optimize.brentq(excess, 0, inside) if area > 0 else 0.0
    high = optimize.brentq(excess, inside, 1) if area < 1 else 1.0
    return Estimate(area, float(low), float(high))


def threshold_at(benign_scores: ArrayLike, rate: float) -> float:
    """The lowest threshold that at most `rate` of these scores lie strictly above."""
    scores = np.asarray(benign_scores, dtype=np.float64)
    if not (len(scores) and 0 <= rate < 1):
        raise ValueError("a threshold needs benign scores, and a rate from 0 up to 1")
    return _ranked(scores, math.floor(round(rate * len(scores), 9)))


def _ranked(scores: NDArray[np.float64], above: int) -> float:
    return float(np.sort(scores)[-1 - above]) if above < len(scores) else -math.inf


def benign_needed(rate: float) -> int:
    """With fewer rows, the threshold for `rate` may well lie above every score seen."""
    return math.ceil(math.log(TAIL / 2) / math.log1p(-rate))


def recall_at(labels: ArrayLike, scores: ArrayLike, rate: float) -> Estimate | None:
    """Recall at the threshold that gives this false-alarm rate on these rows.

    The interval spends half of its error on the threshold, and half on the attacks sampled.
    """
    attacks, benign = by_label(labels, scores)
    if not len(attacks) or len(benign) < benign_needed(rate):
        return None
    confidence = 1 - TAIL
    fewest, most = map(int, stats.binom.interval(confidence, len(benign), rate))
    strict, best, lax = (
        int(np.count_nonzero(attacks > threshold))
        for threshold in (
            _ranked(benign, max(fewest - 1, 0)),
            threshold_at(benign, rate),
            _ranked(benign, most),
        )
    )
    low, _ = _exact_interval(strict, len(attacks), confidence)
    _, high = _exact_interval(lax, len(attacks), confidence)
    return Estimate(best / len(attacks), low, high)
