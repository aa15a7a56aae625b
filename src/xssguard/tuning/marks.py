"""Give each case the mark that a reviewer gave it in the console."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import product

from xssguard.tuning.cases import Case, Mark
from xssguard.tuning.reading import Label


def join_marks(
    cases: Sequence[Case], exported: Sequence[Case], labels: Iterable[Label]
) -> list[Case]:
    """`cases` with their marks, and those of `exported` that stand for none of them."""
    by_key: dict[object, list[Case]] = defaultdict(list)
    for case in cases:
        by_key[case.incident or _identity(case)].append(case)
    joined = [*cases]
    marks: dict[object, set[Mark | None]] = defaultdict(set)
    for row in exported:
        keys = [key for key in (row.incident, _identity(row)) if key in by_key]
        if not keys:
            joined.append(row)
            by_key[row.incident].append(row)
        for key in keys:
            marks[key].add(row.mark)
    for key, given in marks.items():
        for case, mark in product(by_key[key], given):
            _mark(case, mark)

    by_text: dict[tuple[str, str], list[Case]] = defaultdict(list)
    for case in joined:
        for field, text in case.excerpts:
            by_text[field, _letters(text)].append(case)
    for label in labels:
        same = by_text.get((label.field, _letters(label.text)), [])
        # Anyone can send the same text, and nothing says whose copy the reviewer saw.
        if label.mark is Mark.ATTACK or len({case.sender for case in same}) == 1:
            for case in same:
                _mark(case, label.mark)
    return joined


def _mark(case: Case, mark: Mark | None) -> None:
    if mark and case.mark is not Mark.ATTACK:
        case.mark = mark


def _identity(case: Case) -> object:
    """A captured request has no incident id."""
    first = [(field, _letters(text)) for field, text in case.excerpts[:1]]
    return case.sender, case.method, case.shown_path, *first


def _letters(text: str) -> str:
    """Exports spell out line ends, and put quotes before what a spreadsheet would run."""
    return re.sub(r"\\[nt]|\W", "", text)
