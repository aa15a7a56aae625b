"""The geometry of bar charts, in percent, so that they fit any width with no script."""

import math
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from xssguard.console.rendering import clock
from xssguard.console.store.database import DAY, HOUR
from xssguard.console.store.tallies import Period

PeriodName = Literal["24h", "7d", "30d", "90d"]
PERIODS = {
    "24h": Period(HOUR, 24),
    "7d": Period(DAY, 7),
    "30d": Period(DAY, 30),
    "90d": Period(DAY, 90),
}


class Segment(NamedTuple):
    name: str
    alerts: int
    top: float
    height: float


class Bar(NamedTuple):
    since: int
    until: int
    title: str
    alerts: int
    left: float
    segments: list[Segment]


class Chart(NamedTuple):
    bars: list[Bar]
    step: float
    ceiling: int


def stacked(period: Period, series: Mapping[str, Sequence[int]]) -> Chart:
    columns = list(zip(*series.values(), strict=True))
    ceiling, step = _round_up(max(map(sum, columns))), 100 / period.steps
    bars = []
    for index, (start, counts) in enumerate(zip(period.starts(), columns, strict=True)):
        top, segments = 100.0, []
        for name, count in zip(series, counts, strict=True):
            # A single alert stays visible beside a flood.
            height = min(top, max(100 * count / ceiling, 1)) if count else 0
            top -= height
            segments.append(Segment(name, count, round(top, 2), round(height, 2)))
        title = clock(start, "%H:%M" if period.width == HOUR else "%b %d")
        left = round(index * step, 3)
        bars.append(Bar(start, start + period.width, title, sum(counts), left, segments))
    return Chart(bars, step, ceiling)


def _round_up(highest: int) -> int:
    """A round number whose half is whole."""
    unit: int = 10 ** int(math.log10(max(highest, 1)))
    steps = (2, 4, 6, 8, 10) if unit == 1 else (1, 2, 3, 4, 6, 8, 10)
    return next(unit * step for step in steps if unit * step >= highest)
