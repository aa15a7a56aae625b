"""Whatever `scan` reads, alert files, and the console's two exports."""

import io
import json
import re
import sys
from collections.abc import Collection, Iterator
from contextlib import nullcontext, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple, TextIO, cast

from xssguard.alerts.redaction import CUT
from xssguard.captures.reader import WHOLE_FILE, read_records
from xssguard.captures.records import Exchange, Record
from xssguard.captures.streams import MAX_LINE_CHARS, Source, decompressed, read_lines
from xssguard.errors import InputError
from xssguard.guard import Guard
from xssguard.inputs.request import Request
from xssguard.records.alerts import Alert, AlertExcerpt, AlertFinding
from xssguard.records.rows import FORMAT_VERSION
from xssguard.records.tables import read_table
from xssguard.scanning.files import STDIN, File
from xssguard.tuning.cases import Mark, Position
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
    """A value or a browser's report, to which no route applies."""


class Elsewhere(NamedTuple):
    """A request in a browser's capture that went to another site."""

    host: str


Item = Elsewhere | Sample | Exchange | Raised | Label | Unread | Routeless


def read_file(file: File, hosts: Collection[str] = ()) -> Iterator[Item]:
    """`hosts` are the site's, in a HAR. With none, it is the host of the first request."""
    whole = Position(file.name, WHOLE_FILE)
    if file.problem:
        yield Unread(whole, file.problem)
        return
    try:
        with (
            nullcontext(sys.stdin.buffer) if file.name == STDIN else Path(file.name).open("rb") as f
        ):
            raw = Source(cast(io.BufferedIOBase, f).read1)
            source = decompressed(raw)
            yield from _read(source, file.name, {*map(_bare, hosts)})
            if fault := raw.fault or source.fault:
                yield Unread(whole, fault)
    except OSError as error:
        yield Unread(whole, f"it cannot be opened: {error.strerror}")


def _read(source: Source, name: str, hosts: set[str]) -> Iterator[Item]:
    """A file's start settles what it is, so no sender can slip an alert or a mark into a log."""
    head = source.look(lambda _: False).decode("utf-8-sig", "replace")
    binary = io.BufferedReader(source)
    plain_name = name.lower().removesuffix(".gz")
    first_object = next((line for line in head.split("\n") if line.startswith("{")), "")
    is_review, is_export = plain_name.endswith(_REVIEW_SUFFIX), _is_export(head, plain_name)
    is_alerts = _ALERT.search(first_object) and not _holds_requests(head, name)
    if not is_alerts and _ALERT.search(head) and re.match(r"\s*+(?:\[\s*+\{|\{\s*?\n)", head):
        yield Unread(Position(name, WHOLE_FILE), "it holds alerts, but not one a line")
        return
    if not (is_review or is_export or is_alerts):
        for record in read_records(binary.read1, "" if name == STDIN else name):
            if record.kind == "HAR":
                host = _bare(record.requests[0].header("host") or "")
                if host not in (hosts := hosts or {host}):
                    yield Elsewhere(host)
                    continue
            yield from _items_of(record, Position(name, record.line))
        return
    if is_export:
        yield from _read_export(io.TextIOWrapper(binary, "utf-8-sig", "replace", newline=""), name)
        return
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


def _items_of(record: Record, position: Position) -> Iterator[Item]:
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


def _read_export(text: TextIO, name: str) -> Iterator[Item]:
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
