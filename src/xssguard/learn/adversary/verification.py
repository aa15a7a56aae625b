"""Compare a data set's labels with what the browser does."""

from collections.abc import Iterable, Iterator
from enum import StrEnum
from itertools import islice

from xssguard.learn.adversary.oracle import ENCLOSING_CONTEXTS, Oracle
from xssguard.learn.data.requests import extract_row
from xssguard.limits import Budget, OutOfWorkError
from xssguard.records.rows import Row
from xssguard.text.decoding import readings
from xssguard.verdict import Context

_ROWS_AT_ONCE = 200


class Result(StrEnum):
    """A row is `UNKNOWN` if nothing ran, but part of it hung the page or could not be read."""

    RAN = "ran"
    INERT = "did not run"
    UNKNOWN = "unknown"


def _texts(row: Row) -> tuple[list[str], bool]:
    """Every reading of every field, and whether that is all of the row."""
    extraction = extract_row(row)
    fields, complete = [field.text for field in extraction.fields], not extraction.gaps
    budget = Budget(extraction.work)
    try:
        found = [reading for field in fields for reading in readings(field, budget)]
    except OutOfWorkError:
        return fields, False
    return [r.text for r in found], complete and not any(r.unfinished for r in found)


def _contexts(row: Row) -> frozenset[Context]:
    return frozenset({row.context}) if row.label and row.context else ENCLOSING_CONTEXTS


def verify(rows: Iterable[Row], oracle: Oracle) -> Iterator[tuple[Row, Result]]:
    """An attack that names its context is tried there. Other rows are tried everywhere."""
    remaining = iter(rows)
    while batch := [(row, *_texts(row)) for row in islice(remaining, _ROWS_AT_ONCE)]:
        questions = [(text, _contexts(row)) for row, texts, _ in batch for text in texts]
        answers = iter(oracle.run_each(questions))
        for row, texts, complete in batch:
            outcomes = list(islice(answers, len(texts)))
            if any(outcome.ran for outcome in outcomes):
                yield row, Result.RAN
            elif complete and not any(outcome.stalled for outcome in outcomes):
                yield row, Result.INERT
            else:
                yield row, Result.UNKNOWN
