"""Alerts and the history as CSV for people, and labels as a data set for training."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator

from xssguard.console.rendering import clock
from xssguard.console.store.alerts import Stored
from xssguard.console.store.entries import text_of, visible
from xssguard.console.store.history import Event
from xssguard.records.rows import Row, to_record

# `data import` and `federate` let the rows of a NAME.review.jsonl overrule weak labels.
DATA_SET_NAME = "console.review.jsonl"

_TIME = "%Y-%m-%dT%H:%M:%SZ"
_HEADER = (
    *("time", "incident", "action", "label", "variant", "sender", "instance", "method", "host"),
    *("path", "field", "context", "reason", "score", "excerpt"),
)
# After a separator too: a spreadsheet that expects ";" starts a new cell there, quotes or not.
_FORMULA = re.compile(r"""(?:^|(?<=[;,]))(?=[\s"]*+[=+\-@＝＋－＠])""")


def as_cell(value: object) -> str:
    text = "" if value is None else visible(str(value))
    return _FORMULA.sub("'", text.replace("\n", r"\n").replace("\t", r"\t"))


def csv_chunks(batches: Iterable[list[Stored]]) -> Iterator[str]:
    return _table(_HEADER, (map(_cells, batch) for batch in batches))


def history_chunks(batches: Iterable[list[Event]]) -> Iterator[str]:
    rows = ([(e.id, clock(e.time, _TIME), e.operator, e.change) for e in each] for each in batches)
    return _table(("id", "time", "operator", "change"), rows)


def _table(header: Iterable[str], batches: Iterable[Iterable[Iterable[object]]]) -> Iterator[str]:
    # Without the mark, Excel does not read the file as UTF-8.
    yield "\ufeff" + ",".join(header) + "\r\n"
    for batch in batches:
        chunk = io.StringIO()
        csv.writer(chunk, quoting=csv.QUOTE_ALL).writerows(map(as_cell, row) for row in batch)
        yield chunk.getvalue()


def data_set_lines(rows: Iterable[Row]) -> Iterator[str]:
    return (json.dumps(to_record(row)) + "\n" for row in rows)


def _cells(stored: Stored) -> Iterator[object]:
    alert = stored.alert
    yield from (clock(stored.time, _TIME), alert.id, alert.action, stored.label)
    yield from (stored.variant, alert.sender, alert.observer, alert.method, alert.host, alert.path)
    if alert.findings:
        first = alert.findings[0]
        yield from (first.field, first.context, first.reason, round(first.score, 4), text_of(first))
    else:
        yield from (alert.gaps[0].field if alert.gaps else None, None, alert.message, None, None)
