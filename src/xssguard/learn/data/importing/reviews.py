"""Rows set aside for review, in `NAME.review.jsonl` beside the data set `NAME.jsonl`.

To review a row, set its `label` and remove `doubtful`. It then overrules every weak label of the
same value, and no later import changes it.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from xssguard.alerts.redaction import redact
from xssguard.learn.data.files import JSON_LINES_SUFFIXES, TABLE_SUFFIXES, read_rows, source_name
from xssguard.learn.data.splits import folded_form
from xssguard.records.rows import Row
from xssguard.text.secrets import looks_like_password

_REVIEW = ".review"


def review_file(data_set: Path) -> Path:
    return data_set.with_name(f"{source_name(data_set)}{_REVIEW}.jsonl")


def is_review_file(path: Path) -> bool:
    return source_name(path).lower().endswith(_REVIEW)


def data_set_files(path: Path) -> list[Path]:
    """A folder's data sets, or one data set with its review file."""
    if not path.is_dir():
        return [file for file in (path, review_file(path)) if file.exists()]
    suffixes = (*JSON_LINES_SUFFIXES, *TABLE_SUFFIXES)
    visible = (file for file in sorted(path.iterdir()) if not file.name.startswith("."))
    return [file for file in visible if file.name.lower().removesuffix(".gz").endswith(suffixes)]


def read_with_reviews(files: Sequence[Path]) -> list[Row]:
    reviews = [path for path in files if is_review_file(path)]
    reviewed = [row for path in reviews for row in read_rows(path) if not row.doubtful]
    others = (row for path in files if path not in reviews for row in read_rows(path))
    return [*reviewed, *without(others, reviewed)]


def read_unreviewed(files: Sequence[Path]) -> Iterator[Row]:
    return (row for path in files for row in read_rows(path) if row.doubtful)


def redact_unreviewed(rows: Iterable[Row]) -> list[Row]:
    """What still awaits a review is held to today's rules for secrets."""
    kept = (r for r in rows if not r.doubtful or r.context or not looks_like_password(r.text))
    return [replace(row, text=redact(row.text)) if row.doubtful else row for row in kept]


def without(rows: Iterable[Row], settled: Iterable[Row]) -> list[Row]:
    forms = {folded_form(row) for row in settled}
    return [row for row in rows if folded_form(row) not in forms]
