"""Whether a candidate is fit for a site: its threshold there, and its results beside the old."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from xssguard.learn.adversary.samples import attack_rows
from xssguard.learn.data.benign import benign_rows
from xssguard.learn.training.calibration import can_confirm, choose_threshold
from xssguard.learn.training.examples import Encoded, encode

Scores = NDArray[np.float64]
_GENERATED_OF_EACH_LABEL = 150
# Beyond the seeds that a run can train with.
_GENERATED_SEED = 2**31
# Generated rows only guard against collapse at a site with few rows, so they get some slack.
_GENERATED_SLACK = 0.1


class Contender(NamedTuple):
    score: Callable[[Sequence[Encoded]], Scores]
    threshold: float


class Results(NamedTuple):
    caught: int
    false_alarms: int
    generated_caught: int
    generated_false_alarms: int

    def shortfall(self, current: "Results") -> str | None:
        slack = _GENERATED_SLACK * _GENERATED_OF_EACH_LABEL
        if self.false_alarms > current.false_alarms:
            return "it flags more of the site's benign rows"
        if self.caught < current.caught:
            return "it catches fewer of the site's attacks"
        if self.generated_caught < current.generated_caught - slack:
            return "it catches far fewer generated attacks"
        if self.generated_false_alarms > current.generated_false_alarms + slack:
            return "it flags far more generated benign rows"
        return None


@cache
def generated_checks() -> list[Encoded]:
    """Generated rows that neither the gate nor the parsers settle."""
    checks: list[Encoded] = []
    for generate in (attack_rows, benign_rows):
        encoded = map(encode, generate(100 * _GENERATED_OF_EACH_LABEL, _GENERATED_SEED))
        undecided = (row for row in encoded if row.windows and not row.conclusive)
        checks += islice(undecided, _GENERATED_OF_EACH_LABEL)
    return checks


def own_threshold(benign: Scores, false_alarm_rate: float) -> float | None:
    """None if the site has too little benign traffic to tell."""
    if not can_confirm(len(benign), false_alarm_rate):
        return None
    return choose_threshold(benign, false_alarm_rate)


def results_of(contender: Contender, held_out: Sequence[Encoded]) -> Results:
    counts = []
    for rows in (held_out, generated_checks()):
        flagged = contender.score(rows) >= contender.threshold
        attacks = np.array([row.label for row in rows], bool)
        counts += [int(flagged[attacks].sum()), int(flagged[~attacks].sum())]
    return Results(*counts)
