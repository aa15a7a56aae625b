"""What a column can show. A figure that the rows cannot give is `None`."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from xssguard.experiments.training import History, Point
from xssguard.experiments.trials import Scored
from xssguard.learn.evaluation.metrics import Confusion, Estimate, auc, recall_at

# What the word-vector LSTM's paper reports as converged.
_PRECISION, _RECALL = 0.98, 0.96


class Unit(NamedTuple):
    name: str
    scale: float
    digits: int


PERCENT = Unit("%", 100, 2)


def confusion(scored: Scored) -> Confusion:
    return Confusion.count(scored.labels, np.array(scored.scores) > 0)


def value(estimate: Estimate | None) -> float | None:
    return estimate.value if estimate else None


def converged(history: History) -> Point | None:
    """The first point with that precision and recall on the validation rows."""
    for point in history.curve:
        precision, recall = value(point.confusion.precision), value(point.confusion.recall)
        if (precision or 0) >= _PRECISION and (recall or 0) >= _RECALL:
            return point
    return None


OF_SCORES: dict[str, Callable[[Scored], Estimate | None]] = {
    "accuracy": lambda scored: confusion(scored).accuracy,
    "precision": lambda scored: confusion(scored).precision,
    "recall": lambda scored: confusion(scored).recall,
    "F1": lambda scored: confusion(scored).f1,
    "false-alarms": lambda scored: confusion(scored).false_alarm_rate,
    "AUC": lambda scored: auc(scored.labels, scored.scores),
    "recall-at-1%": lambda scored: recall_at(scored.labels, scored.scores, 0.01),
}
PERCENTILES = {"p50": 50, "p95": 95, "p99": 99}
OF_TRAINING: dict[str, Callable[[History], float | None]] = {
    "time": lambda history: history.seconds or None,
    "time-to-converge": lambda history: point.seconds if (point := converged(history)) else None,
    "steps-to-converge": lambda history: point.step if (point := converged(history)) else None,
}
UNITS = {
    **dict.fromkeys(OF_SCORES, PERCENT),
    **dict.fromkeys(PERCENTILES, Unit("ms", 1e-3, 2)),
    **dict.fromkeys(OF_TRAINING, Unit("s", 1, 1)),
    "steps-to-converge": Unit("", 1, 0),
    "AUC": Unit("", 1, 4),
}
