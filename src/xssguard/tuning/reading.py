"""Whatever `scan` reads, alert files, and the console's two exports."""

import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from itertools import groupby
from typing import Any, BinaryIO, NamedTuple

from xssguard.alerts.redaction import CUT
from xssguard.captures.reader import (
    Reading,
    layout_of_pieces,
    read_in_runs,
    read_records,
    records_of,
)
from xssguard.captures.records import WHOLE_FILE, Exchange, Record
from xssguard.captures.runs import Layout, LineRun
from xssguard.captures.streams import MAX_LINE_CHARS, Source, as_utf8, plain_name, read_lines
from xssguard.errors import InputError
from xssguard.guard import Guard
from xssguard.inputs.request import Request
from xssguard.records.alerts import Alert, AlertExcerpt, AlertFinding
from xssguard.records.rows import FORMAT_VERSION
from xssguard.records.tables import read_table
from xssguard.scanning.screening import screen
from xssguard.tuning.cases import Case, Mark, Position
from xssguard.verdict import Action, Context, FindingKind, Place, Verdict

_EXPORT_COLUMNS = ("incident", "label", "method", "path", "field", "excerpt")
_ALERT = re.compile(r'"(?:dataset|log_name)":\s*+"xssguard\.alerts"')
_REVIEW_SUFFIX = ".review.jsonl"
_WEBSOCKET_MESSAGE = "WebSocket message"


class Sample(NamedTuple):
    """A request, or a message on the WebSocket that it opened."""

    position: Position
    request: Request
    message: str | None = None

    def judge(self, guard: Guard) -> Verdict:
        if self.message is None:
            return guard.inspect(self.request)
        return guard.inspect_message(self.request, self.message)


class Judged(NamedTuple):
    """A flagged sample has a `case`."""

    sample: Sample
    verdict: Verdict
    case: Case | None


class Raised(NamedTuple):
    """An alert. One from the console's list has only its first finding, and may have a mark."""

    position: Position
    alert: Alert
    is_exported: bool = False
    mark: Mark | None = None


class Label(NamedTuple):
    """A reviewer's mark on a text, with no route or sender."""

    field: str
    text: str
    mark: Mark


class Unread(NamedTuple):
    position: Position
    cause: str


class Routeless(NamedTuple):
    """Values or browsers' reports, to which no route applies."""

    records: int = 1


class Elsewhere(NamedTuple):
    """A request in a browser's capture that went to another site."""

    host: str


class Passed(NamedTuple):
    """Requests that the first stage cleared. No type can refuse them, so they are only counted."""

    requests: int


Item = Elsewhere | Sample | Judged | Exchange | Raised | Label | Unread | Routeless | Passed


class Gathering(NamedTuple):
    """The work of `tune`. `hosts` are the site's, in a HAR; with none, that of its first request.

    Honest requests are all kept, since they show where else a field is sent.
    """

    hosts: tuple[str, ...] = ()
    is_honest: bool = False
    log_format: str = ""

    def read(self, source: Source, name: str) -> Iterator[Item | Record | LineRun]:
        source = as_utf8(source)
        if read_own := _reader_of_own(source, name):
            yield from read_own(io.BufferedReader(source), name)
            if source.fault:
                yield Unread(Position(name, WHOLE_FILE), source.fault)
            return
        hosts = {*map(_bare, self.hosts)}
        for part in read_in_runs(source, name, Reading(log_format=self.log_format)):
            if isinstance(part, Record) and part.kind == "HAR":
                host = _bare(part.requests[0].header("host") or "")
                is_ours = host in (hosts := hosts or {host})
                yield from _items_of(part, name) if is_ours else [Elsewhere(host)]
            else:
                yield part

    def layout_of_pieces(self, source: Source, name: str) -> Layout | None:
        reading = Reading(log_format=self.log_format)
        return None if _reader_of_own(source, name) else layout_of_pieces(source, name, reading)

    def do(self, guard: Guard, name: str, parts: list[Any]) -> Iterator[Item]:
        for is_item, alike in groupby(parts, lambda part: isinstance(part, Item)):
            if is_item:
                yield from alike
                continue
            if self.is_honest:
                records = [record for part in alike for record in records_of(part)]
            else:
                records, cleared = screen(guard, alike)
                for (kind, _, requests), count in cleared.items():
                    if requests or kind:
                        yield Passed(requests * count) if requests else Routeless(count)
            yield from (item for record in records for item in _items_of(record, name))

    def moved(self, result: Item, lines: int) -> Item:
        if isinstance(result, Unread):
            return result._replace(position=result.position.moved(lines))
        return result


def _reader_of_own(source: Source, name: str) -> Callable[[BinaryIO, str], Iterable[Item]] | None:
    """A file's start settles what it is, so no sender can slip an alert or a mark into a log."""
    head = source.look(lambda _: False).decode("utf-8-sig", "replace")
    first_object = next((line for line in head.split("\n") if line.startswith("{")), "")
    is_alerts = _ALERT.search(first_object) and not _holds_requests(head, name)
    if not is_alerts and _ALERT.search(head) and re.match(r"\s*+(?:\[\s*+\{|\{\s*?\n)", head):
        problem = Unread(Position(name, WHOLE_FILE), "it holds alerts, but not one a line")
        return lambda *_: [problem]
    if _is_export(head, plain_name(name)):
        return _read_export
    return _read_objects if is_alerts or plain_name(name).endswith(_REVIEW_SUFFIX) else None


def _read_objects(binary: BinaryIO, name: str) -> Iterator[Item]:
    is_review = plain_name(name).endswith(_REVIEW_SUFFIX)
    text = io.TextIOWrapper(binary, "utf-8-sig", "surrogateescape")
    for line in read_lines(text, "\n"):
        position = Position(name, line.number)
        try:
            if line.text.strip():
                yield _label(line.text) if is_review else _raised(line.text, position)
        except InputError as error:
            yield Unread(position, str(error))


def _bare(host: str) -> str:
    return re.sub(r"^\w++://|:\d++/?$|/$", "", host.lower())


def _holds_requests(head: str, name: str) -> bool:
    """A saved request's body may be an alert that its sender made up."""
    before = re.split(r"(?m)^\{", head, maxsplit=1)[0]
    return any(r.requests for r in read_records(io.BytesIO(before.encode()).read1, name))


def _items_of(record: Record, name: str) -> Iterator[Item]:
    position = Position(name, record.line)
    if record.unread:
        yield Unread(position, record.unread)
    elif record.kind and not record.requests:
        yield Routeless()
    for request in record.requests:
        yield Sample(position, request)
        messages = (value.text for value in record.values if value.name == _WEBSOCKET_MESSAGE)
        yield from (Sample(position, request, message) for message in messages)
    if record.exchange:
        yield record.exchange


def _raised(line: str, position: Position) -> Raised | Routeless:
    alert = Alert.from_json(line)
    has_route = alert.path and alert.channel not in ("trace", "csp")
    return Raised(position, alert) if has_route else Routeless()


def _label(line: str) -> Label | Routeless:
    with suppress(ValueError, RecursionError):
        match json.loads(line):
            case {"format": int(version)} if version > FORMAT_VERSION:
                raise InputError("A label has a newer format. Upgrade xssguard.")
            case {"doubtful": True}:
                return Routeless()
            case {"label": 0 | 1 as label, "text": str(text), "place": str(field)}:
                return Label(field, text, Mark.ATTACK if label else Mark.FALSE_ALARM)
            case {"label": 0 | 1}:
                return Routeless()
    raise InputError("This is not a labelled row.")


def _is_export(head: str, name: str) -> bool:
    table = read_table(io.StringIO(head, newline=""), _EXPORT_COLUMNS)
    is_table = not table.titles or name.endswith((".csv", ".tsv"))
    # One that lost a column is still no log, and its rows are reported as unread.
    return is_table and len({*_EXPORT_COLUMNS}.difference(table.columns)) <= 1


def _read_export(binary: BinaryIO, name: str) -> Iterator[Item]:
    text = io.TextIOWrapper(binary, "utf-8-sig", "replace", newline="")
    table = read_table(iter(partial(text.readline, MAX_LINE_CHARS), ""), _EXPORT_COLUMNS)
    columns = table.columns
    for row in table.rows:
        position = Position(name, row.line)
        cells = dict(zip(columns, map(str.strip, row.cells), strict=False))
        try:
            if not row.well_formed:
                raise ValueError
            label = cells["label"].lower()
            mark = None if label in ("", "unreviewed") else Mark(label)
            alert = _exported_alert(cells)
        except (ValueError, KeyError):
            yield Unread(position, "it is not a row as the console exports it")
        else:
            yield Raised(position, alert, True, mark) if alert.path else Routeless()


def _exported_alert(row: dict[str, str]) -> Alert:
    findings = []
    excerpt = row["excerpt"].replace(r"\n", "\n").replace(r"\t", "\t")
    if row["context"]:
        finding = AlertFinding(
            kind=FindingKind.XSS,
            place=Place(row["field"].partition(":")[0]),
            field=row["field"],
            in_name=False,
            context=Context(row["context"]),
            steps=(),
            span=(0, len(excerpt)),
            reason=row["reason"],
            score=0.0,
            conclusive=False,
            # The export does not say whether text came before the excerpt.
            excerpt=AlertExcerpt(before=CUT, match=excerpt, after=""),
        )
        findings.append(finding)
    return Alert(
        id=row["incident"],
        # Spreadsheets rewrite times and numbers, and tuning needs neither.
        time=datetime.now(UTC),
        action=Action.ALERT,
        status=None,
        sender=row["sender"] or None,
        method=row["method"],
        host=None,
        path=row["path"],
        observer="",
        channel="http",
        route="",
        mode="",
        model="",
        is_attack=bool(findings),
        score=0.0,
        findings=tuple(findings),
        gaps=(),
    )
