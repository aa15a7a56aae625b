"""Score held-out rows as serving would, and set the threshold on them (FedXSS-Guard, eq. 6)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from torch import nn

from xssguard.detect.model.scorer import to_scores
from xssguard.learn.evaluation.metrics import threshold_at
from xssguard.learn.training.batches import predict, to_tensors
from xssguard.learn.training.examples import Encoded

# Few or easy benign rows would otherwise give a threshold that flags whatever is unfamiliar.
LOWEST_THRESHOLD = 0.5
HIGHEST_THRESHOLD = 1 - 1e-9


def score_rows(model: nn.Module, rows: Sequence[Encoded]) -> NDArray[np.float64]:
    scores = np.array([float(row.conclusive) for row in rows])
    asked = [(i, w) for i, row in enumerate(rows) if not row.conclusive for w in row.windows]
    logits = predict(model, *to_tensors([window for _, window in asked]))
    np.maximum.at(scores, [index for index, _ in asked], to_scores(logits.numpy()))
    return scores


def can_confirm(benign_rows: int, false_alarm_rate: float) -> bool:
    """The rule of three: with fewer rows, even no false alarm leaves the rate in doubt."""
    return benign_rows * false_alarm_rate >= 3


def choose_threshold(benign_scores: NDArray[np.float64], false_alarm_rate: float) -> float:
    """The lowest threshold at which no more than that share of the benign rows is flagged."""
    if not len(benign_scores):
        return LOWEST_THRESHOLD
    first_to_pass = threshold_at(benign_scores, false_alarm_rate)
    # The step must outweigh the rounding by which ONNX Runtime differs from PyTorch.
    threshold = first_to_pass + 0.01 * first_to_pass * (1 - first_to_pass)
    return float(np.clip(threshold, LOWEST_THRESHOLD, HIGHEST_THRESHOLD))
