"""`xssguard console load`: tell what a file holds, check all of it, then store it."""

import gzip
import json
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

from xssguard.alerts.redaction import redact
from xssguard.captures.formats import InputFormat
from xssguard.captures.reader import read_records
from xssguard.console.intake import from_browser, read_line
from xssguard.console.store import alerts, labels
from xssguard.console.store.database import Database
from xssguard.console.store.entries import Entry
from xssguard.errors import InputError
from xssguard.guard import Guard
from xssguard.learn.data.files import read_rows, source_name
from xssguard.records.rows import Row
from xssguard.terminal import counted

_BATCH = 2000


def load_file(database: Database, path: Path) -> str:
    if not path.is_file():
        raise InputError(f"{path} is read twice, so it cannot be a pipe. Save it to a file.")
    if (first := next(_lines(path), None)) is None:
        return "empty"
    if path.name.lower().removesuffix(".gz").endswith((".html", ".htm")):
        found = list(_snapshot_rows(path))
        return f"{counted(len(found), 'row')} to review, {labels.add_rows(database, found):,} new"
    try:
        keys = set(json.loads(first[1]))
    except (ValueError, TypeError, RecursionError):
        keys = set()
    if keys & {"xssguard", "findings"}:
        return _load_alerts(database, partial(_alerts, path))
    if "label" in keys:
        rows = list(read_rows(path))
        values = [row for row in rows if row.doubtful and row.kind == "value"]
        left = f"; {len(rows) - len(values):,} need no review or are no single value"
        added = labels.add_rows(database, values)
        summary = f"{counted(len(values), 'row')} to review, {added:,} new"
        return summary if rows == values else summary + left
    reports = list(_reports(path))
    return _load_alerts(database, lambda: iter(reports))


def _load_alerts(database: Database, read: Callable[[], Iterator[Entry]]) -> str:
    oldest = alerts.oldest_kept(database)
    times = [entry.time for entry in read()]
    entries, new = (entry for entry in read() if oldest is None or entry.time >= oldest), 0
    while batch := list(islice(entries, _BATCH)):
        new += alerts.add(database, batch)
    expired = sum(oldest is not None and time < oldest for time in times)
    left = f"; {expired:,} left out as older than the console's retention" if expired else ""
    return f"{counted(len(times), 'alert')}, {new:,} new{left}"


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            yield from ((number, line) for number, line in enumerate(file, 1) if line.strip())
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{path} is cut short, damaged or not a gzip file.") from error


def _alerts(path: Path) -> Iterator[Entry]:
    for number, line in _lines(path):
        try:
            yield read_line(line.encode())
        except InputError as error:
            raise InputError(f"{path}, line {number}: {error} Nothing was stored.") from None


def _snapshot_rows(path: Path) -> Iterator[Row]:
    """What the known-good snapshot lacks. Of a known script's strings, only the suspect ones."""
    guard = Guard()
    with path.open("rb") as file:
        records = list(read_records(file.read1, str(path), InputFormat.DOM))
    for record in records:
        if record.unread:
            raise InputError(f"{path} cannot be read: {record.unread}.")
        for value in record.values:
            is_attack = bool(value.findings(guard.check(value.text, value.judged_in).findings))
            if is_attack or value.context:
                yield Row(
                    label=int(is_attack),
                    text=redact(value.text),
                    source=source_name(path),
                    context=value.context,
                    place=redact(value.name),
                    doubtful=True,
                )


def _reports(path: Path) -> Iterator[Entry]:
    guard = Guard()
    with path.open("rb") as file:
        for record in read_records(file.read1, path.name):
            if record.report is None:
                why = record.unread or (
                    "it is no alert, scan result, browser report or labelled row. For a log, load "
                    "the output of `xssguard scan --format jsonl`"
                )
                raise InputError(f"{path}, line {record.line}: {why}. Nothing was stored.")
            if entry := from_browser(guard, record):
                yield entry
