"""Labelled rows as the networks see them, through the same steps as served traffic."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from xssguard.detect.detector import analyse_value
from xssguard.detect.model.scorer import NetworkInput
from xssguard.learn.data.requests import extract_row
from xssguard.limits import Budget, OutOfWorkError
from xssguard.records.rows import Row

_MOST_ATTACK_WINDOWS = 3


@dataclass(frozen=True, slots=True)
class Encoded:
    """A row with no windows was passed by the gate. A conclusive one needs no network."""

    label: int
    source: str
    windows: tuple[NetworkInput, ...]
    conclusive: bool


class Example(NamedTuple):
    """Windows that are scored together: an attack needs only one of them to stand out."""

    windows: tuple[NetworkInput, ...]
    label: int


def encode(row: Row) -> Encoded:
    fields, _, work = extract_row(row)
    budget = Budget(work)
    windows: dict[NetworkInput, None] = {}
    try:
        for field in fields:
            for _, analysis in analyse_value(field.text, budget):
                if analysis is None:
                    continue
                found = [(window.tokens, window.signs) for window in analysis.windows()]
                if analysis.conclusive:
                    return Encoded(row.label, row.source, tuple(found), conclusive=True)
                if not field.has_secret_name:
                    windows.update(dict.fromkeys(found))
    except OutOfWorkError:
        pass  # Served, the row would be a gap. What was read of it can still teach.
    return Encoded(row.label, row.source, tuple(windows), conclusive=False)


def to_examples(rows: Iterable[Encoded]) -> list[Example]:
    return list(dict.fromkeys(example for row in rows for example in _examples(row)))


def _examples(row: Encoded) -> Iterator[Example]:
    if row.label and row.windows:
        # Windows with evidence come first, then those of the more decoded readings.
        likeliest = sorted(row.windows, key=lambda window: bool(window[1]))
        yield Example(tuple(likeliest[::-1][:_MOST_ATTACK_WINDOWS]), 1)
    elif not row.conclusive:
        yield from (Example((window,), 0) for window in row.windows)
