"""Put labelled rows through a `Guard`, exactly as an application would."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from xssguard.guard import Guard
from xssguard.learn.data.requests import to_request
from xssguard.learn.data.splits import folded_form
from xssguard.records.rows import Row
from xssguard.verdict import Verdict


class Outcome(NamedTuple):
    source: str
    label: int
    score: float
    flagged: bool
    has_gap: bool


@dataclass(frozen=True, slots=True)
class Selection:
    """The rows to judge, and how many of each source were left out."""

    rows: list[Row]
    doubtful: Counter[str]
    excluded: Counter[str]


def select(rows: Iterable[Row], exclude: Iterable[Row] = ()) -> Selection:
    """Leave out doubtful rows, and those whose folded form is in `exclude`."""
    known = set(map(folded_form, exclude))
    selection = Selection([], Counter(), Counter())
    for row in rows:
        if row.doubtful:
            selection.doubtful[row.source] += 1
        elif known and folded_form(row) in known:
            selection.excluded[row.source] += 1
        else:
            selection.rows.append(row)
    return selection


def judge(guard: Guard, row: Row) -> Verdict:
    """`row.context` is withheld: a firewall does not know where a page puts a value."""
    request = to_request(row)
    return guard.inspect(request) if request else guard.check(row.text)


def outcome(row: Row, verdict: Verdict) -> Outcome:
    return Outcome(row.source, row.label, verdict.score, verdict.is_attack, bool(verdict.gaps))


def by_source(outcomes: Iterable[Outcome]) -> dict[str, list[Outcome]]:
    sources = defaultdict(list)
    for outcome in outcomes:
        sources[outcome.source].append(outcome)
    return dict(sources)
