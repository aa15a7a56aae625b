"""The one rule by which the coordinator, and then each site, judges a candidate."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from xssguard.detect.bundle import Bundle
from xssguard.detect.model.scorer import Scorer
from xssguard.learn.adversary.samples import attack_rows
from xssguard.learn.data.benign import benign_rows
from xssguard.learn.training.examples import Encoded, encode

Scores = NDArray[np.float64]
Score = Callable[[Sequence[Encoded]], Scores]
GENERATED_OF_EACH_LABEL = 150
# Beyond the seeds that a run can train with.
_GENERATED_SEED = 2**31
# It cannot add up over runs, because one of the models compared with never changes.
_GENERATED_SLACK = 3


class Contender(NamedTuple):
    score: Score
    threshold: float

    @classmethod
    def of(cls, bundle: Bundle) -> "Contender":
        scorer = Scorer(bundle)

        def highest(row: Encoded) -> float:
            return 1.0 if row.conclusive else max(scorer.score(row.windows)) if row.windows else 0.0

        return cls(lambda rows: np.array([*map(highest, rows)]), bundle.manifest.threshold)

    def flags(self, rows: Sequence[Encoded]) -> NDArray[np.bool_]:
        return self.score(rows) >= self.threshold


class Results(NamedTuple):
    caught: int
    false_alarms: int
    generated_caught: int
    generated_false_alarms: int

    def shortfall(self, rival: "Results") -> str | None:
        if self.false_alarms > rival.false_alarms:
            return "flags more honest values"
        if self.caught < rival.caught:
            return "catches fewer attacks"
        if self.generated_caught < rival.generated_caught - _GENERATED_SLACK:
            return "catches fewer generated attacks"
        if self.generated_false_alarms > rival.generated_false_alarms + _GENERATED_SLACK:
            return "flags more generated honest values"
        return None


def objection(results: Results, rivals: Mapping[str, Results]) -> str | None:
    """Why a candidate is unfit, if it does worse than any of the named models."""
    found = (f"it {why} than {name}" for name, r in rivals.items() if (why := results.shortfall(r)))
    return next(found, None)


def results_of(contender: Contender, own: Sequence[Encoded]) -> Results:
    counts = []
    for rows in (own, generated_checks()):
        flagged, attacks = contender.flags(rows), np.array([row.label for row in rows], bool)
        counts += [int(flagged[attacks].sum()), int(flagged[~attacks].sum())]
    return Results(*counts)


def describe_change(before: Mapping[str, int], after: Mapping[str, int]) -> str:
    titles = (
        "attacks caught",
        "false alarms",
        "generated attacks caught",
        "generated false alarms",
    )
    named = zip(Results._fields, titles, strict=True)
    # A coordinator may have no attacks of its own.
    shown = [(key, title) for key, title in named if key != "caught" or before[key] or after[key]]
    return ", ".join(f"{title} {before[key]:,} -> {after[key]:,}" for key, title in shown)


class Standing(NamedTuple):
    loss: float
    auc: float


def standing_of(score: Score) -> Standing:
    """On the generated checks, which nothing is trained on."""
    checks = generated_checks()
    scores, labels = score(checks), np.array([row.label for row in checks], bool)
    attacks, benign = scores[labels], scores[~labels]
    loss = -np.log(np.concatenate([attacks, 1 - benign])).mean()
    return Standing(float(loss), float((np.sign(attacks[:, None] - benign).mean() + 1) / 2))


@cache
def bundled() -> Contender:
    return Contender.of(Bundle.load())


@cache
def generated_checks() -> list[Encoded]:
    """Generated rows that neither the gate nor the parsers settle."""
    checks: list[Encoded] = []
    for generate in (attack_rows, benign_rows):
        encoded = map(encode, generate(100 * GENERATED_OF_EACH_LABEL, _GENERATED_SEED))
        undecided = (row for row in encoded if row.windows and not row.conclusive)
        checks += islice(undecided, GENERATED_OF_EACH_LABEL)
    return checks
