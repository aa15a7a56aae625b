"""What a search is after, read from the detector's verdict."""

from collections.abc import Callable
from typing import NamedTuple

from xssguard.verdict import Verdict

Judge = Callable[[str], Verdict]


class Goal(NamedTuple):
    reached: Callable[[Verdict], bool]
    distance: Callable[[Verdict], float]


# A gap is refused, never passed, so it is no progress towards an escape.
PASSED = Goal(lambda verdict: verdict.is_clean, lambda v: 2.0 if v.gaps else v.score)
FLAGGED = Goal(lambda verdict: verdict.is_attack, lambda verdict: -verdict.score)
