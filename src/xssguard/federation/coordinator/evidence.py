"""From noisy sums of features to lessons.

The first round asks about every feature. Each later one asks only about those that stood out, so a
value's fixed length is spent on fewer of them, and they rise further above the noise.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls
from scipy.sparse import csc_array

from xssguard.detect.model.lessons import FEATURES, Lesson, features
from xssguard.federation.protocol.questions import FULL_INTEREST, OPEN_LENGTH, features_of
from xssguard.learn.training.examples import Encoded

Sums = NDArray[np.float64]
# A feature of one honest value in thirty gets half the interest.
_RARITY = 30
# In deviations of the noise. The first is reached by degrees, over the rounds.
_TO_STAY, _TO_COUNT = 1.8, 2.5
# Noise alone gives about 3 to the sum of all excesses over 3 deviations, and hardly ever 9.
_FAR_OUT, _LEAST_EXCESS = 3, 9
# Without noise, what three or four values in common give.
_LEAST_SUM = 0.6
_CAUTION, _MOST_FEATURES = 40, 1000
# A window must pass the mean of the highest honest ones by one factor, and the highest by another.
_HIGHEST, _MARGIN, _LEAST_MARGIN = 10, 1.45, 1.1
# Any text may hold a few features by chance: those that noise let in, or that share a hash.
# The room for them is this many times the mean of the largest sums.
_ROOM_FOR_CHANCE, _LARGEST = 2, 5
# In heaviest weights, so that no two features are enough.
_LEAST_THRESHOLD = 2.01
_OF_THE_MEAN_ATTACK = 0.5
_PLACES = 5


def _nothing() -> Sums:
    return np.zeros(FEATURES)


class HonestText:
    """Public honest values that the network is asked about."""

    def __init__(self, rows: Sequence[Encoded]) -> None:
        windows = [features(window) for window in {w for row in rows for w, _ in row.windows}]
        owners = np.repeat(np.arange(len(windows)), [len(found) for found in windows])
        places = (owners, [feature for found in windows for feature in found])
        self._windows = csc_array((np.ones(len(owners)), places), (len(windows), FEATURES))
        holders = np.bincount([f for row in rows for f in features_of(row)], minlength=FEATURES)
        self.interest: Sums = 1 / (1 + _RARITY * holders / len(rows))

    def lesson(self, name: str, sums: Sums, everyone: float | None = None) -> Lesson:
        """The weights that score the attacks highest and honest text lowest, with none negative.

        Features that honest text has together, as in one common call, so count as little as one.
        `everyone` is the sum that a feature of every attack would have, if that is known.
        """
        chosen = np.argsort(-sums)[: min(np.count_nonzero(sums), _MOST_FEATURES)]
        honest = self._windows[:, chosen]
        together = (honest.T @ honest).toarray() / honest.shape[0]
        root = np.linalg.cholesky(np.eye(len(chosen)) + _CAUTION * together)
        holders = (sums / self.interest)[chosen]
        weights, _ = nnls(root.T, np.linalg.solve(root, holders))
        highest = np.sort(honest @ weights)[-_HIGHEST:]
        threshold = max(
            _MARGIN * highest.mean(),
            _LEAST_MARGIN * highest[-1],
            _LEAST_THRESHOLD * weights.max(),
            _OF_THE_MEAN_ATTACK * weights @ holders / everyone
            if everyone
            else highest.mean() + _ROOM_FOR_CHANCE * sums[chosen[:_LARGEST]].mean(),
        )
        pairs = zip(chosen.tolist(), (weights / threshold).round(_PLACES).tolist(), strict=True)
        return Lesson(name, {feature: weight for feature, weight in sorted(pairs) if weight})


@dataclass
class Evidence:
    """`private` is the mean of the rounds' sums, each weighted by its precision."""

    private: Sums = field(default_factory=_nothing)
    open: Sums = field(default_factory=lambda: np.zeros(OPEN_LENGTH))
    asked: Sums = field(default_factory=lambda: np.ones(FEATURES))
    precision: float = 0.0

    @classmethod
    def from_bytes(cls, data: bytes) -> "Evidence":
        numbers = np.frombuffer(data, "<f8").copy()
        private, not_private, asked = np.split(numbers[:-1], [FEATURES, FEATURES + OPEN_LENGTH])
        return cls(private, not_private, asked, float(numbers[-1]))

    def to_bytes(self) -> bytes:
        numbers = np.concatenate([self.private, self.open, self.asked, [self.precision]])
        return numbers.astype("<f8").tobytes()

    def interest(self, honest: HonestText) -> bytes:
        return np.ceil(FULL_INTEREST * honest.interest * self.asked).astype(np.uint8).tobytes()

    def add(self, sums: Sums, deviation: float, progress: float) -> None:
        """`progress` is the share of the run's rounds that are now done."""
        asked, precision = self.asked > 0, max(deviation, 1e-3) ** -2
        self.precision += precision
        self.private[asked] += (sums - self.private[asked]) * precision / self.precision
        self.asked *= self.private > _TO_STAY * math.sqrt(progress / self.precision)

    def lessons(self, run: str, honest: HonestText) -> list[Lesson]:
        """None from noise alone."""
        deviation = self.precision**-0.5 if self.precision else math.inf
        private = self.private * self.asked
        if np.maximum(private / deviation - _FAR_OUT, 0).sum() < _LEAST_EXCESS:
            private = _nothing()
        private *= private > max(_TO_COUNT * deviation, _LEAST_SUM)
        not_private, everyone = self.open[:-1] * (self.open[:-1] > _LEAST_SUM), self.open[-1]
        found = (("private", private, None), ("open", not_private, everyone))
        drafts = (honest.lesson(f"{run}/{kind}", s, n) for kind, s, n in found if s.any())
        return [lesson for lesson in drafts if sum(lesson.weights.values()) > 1]
