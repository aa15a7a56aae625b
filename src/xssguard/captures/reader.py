"""Recognise a file's format from its content, and read its records."""

import codecs
import io
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from xssguard.captures.archives import ZIP
from xssguard.captures.audit_logs import starts_audit_log
from xssguard.captures.formats import InputFormat
from xssguard.captures.json_documents import read_document, starts_document
from xssguard.captures.json_lines import read_json_line
from xssguard.captures.line_formats import looks_logged
from xssguard.captures.lines import read_structured, with_wrapped_line
from xssguard.captures.nginx_formats import OWN_FORMAT
from xssguard.captures.records import Record, unread_file
from xssguard.captures.runs import Layout, LineRun, Runs, read_long_records
from xssguard.captures.saved_requests import read_saved_requests, starts_request
from xssguard.captures.siblings import with_secrets_hidden
from xssguard.captures.snapshots import baseline_beside, is_snapshot, read_snapshot
from xssguard.captures.streams import Source, as_utf8, plain_name
from xssguard.captures.table_rows import find_columns, looks_like_table
from xssguard.captures.w3c import columns_after, starts_w3c
from xssguard.errors import InputError

_SAMPLE_LINES = 50
_NOT_TEXT = re.compile("[\0-\x08\x0e-\x1a\x1c-\x1f\ufffd]")
_SIGNATURES = {
    (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE): "it is UTF-32 text; save it as UTF-8",
    (ZIP,): "it is a zip archive or a workbook; unpack it, or save it as CSV UTF-8",
    (b"---\nhttpRequest:", b"---\r\nhttpRequest:"): "it is gcloud's YAML; give it --format=json",
}
_DOCUMENTS = (InputFormat.JSON, InputFormat.HAR)


class Reading(NamedTuple):
    """How files are to be read. `log_format` is nginx's.

    A DOM snapshot is compared with `baseline`, or else with the known-good one beside it.
    """

    wanted: InputFormat = InputFormat.AUTO
    baseline: Path | None = None
    log_format: str = ""


def read_records(
    read: Callable[[int], bytes], name: str = "", wanted: InputFormat = InputFormat.AUTO
) -> Iterator[Record]:
    """`read` returns some bytes, or none at the end. `name` only settles what content cannot.

    A fault of the whole file is an unread record at the line `WHOLE_FILE`.
    """
    for part in read_in_runs(Source(read), name, Reading(wanted)):
        yield from map(with_secrets_hidden, records_of(part))


def records_of(part: Record | LineRun) -> Iterable[Record]:
    return part.records() if isinstance(part, LineRun) else [part]


def read_in_runs(raw: Source, name: str, reading: Reading) -> Iterator[Record | LineRun]:
    """As `read_records`, but where a line is a record, parsing is left to whoever gets the run."""
    source = as_utf8(raw)
    try:
        layout = _find_layout(source, name, reading)
        if layout.wanted is InputFormat.HTTP:
            yield from read_saved_requests(io.BufferedReader(source))
        elif layout.wanted is InputFormat.DOM:
            baseline = reading.baseline or baseline_beside(name)
            yield from read_snapshot(io.BufferedReader(source), baseline)
        elif layout.wanted in _DOCUMENTS:
            text = io.TextIOWrapper(io.BufferedReader(source), "utf-8-sig", "replace")
            yield from (with_wrapped_line(r, layout.log_format) for r in read_document(text))
        elif layout.has_long_records:
            yield from read_long_records(_runs(source, layout).each_line(), layout)
        else:
            yield from _runs(source, layout)
    except InputError as error:
        yield unread_file(source.fault or str(error))
    else:
        if source.fault:
            yield unread_file(source.fault)


def layout_of_pieces(raw: Source, name: str, reading: Reading) -> Layout | None:
    """None unless the file is plain text that can be read in pieces."""
    if as_utf8(raw) is not raw:
        return None
    try:
        layout = _find_layout(raw, name, reading)
    except InputError:
        return None
    if layout.wanted in (InputFormat.HTTP, InputFormat.DOM, *_DOCUMENTS) or layout.ending != "\n":
        return None
    if layout.wanted is InputFormat.CSV:
        delimiter, columns = find_columns(_runs(raw, layout).each_line())
        layout = layout._replace(delimiter=delimiter, columns=columns)
    elif layout.wanted is InputFormat.W3C:
        head = LineRun(raw.look(_is_enough), 0, layout)
        layout = layout._replace(columns=columns_after(islice(head.lines(), 10), ()))
    return None if raw.fault else layout


def _runs(source: Source, layout: Layout) -> Runs:
    if source.signature().startswith(codecs.BOM_UTF8):
        source.read(len(codecs.BOM_UTF8))
    return Runs(lambda size: source.read(size) or b"", layout)


def _find_layout(source: Source, name: str, reading: Reading) -> Layout:
    """Raises `InputError` with a clause."""
    wanted, baseline, log_format = reading
    head = source.look(lambda head: _is_enough(head, log_format))
    text = head.decode("utf-8-sig", "replace")
    ending = "\r" if "\r" in text.rstrip() and "\n" not in text else "\n"
    sample = list(islice(io.StringIO(text, newline=ending), _SAMPLE_LINES))
    if wanted is InputFormat.AUTO:
        wanted = _recognise(text, sample, plain_name(name))
        if is_snapshot(text, name, baseline):
            wanted = InputFormat.DOM
        elif log_format and (wanted is InputFormat.AUTO or _has_own_format(sample, log_format)):
            wanted = InputFormat.ACCESS_LOG
    if problem := _why_unreadable(head, text, wanted):
        raise InputError(problem)
    return Layout(wanted, log_format, ending)


def _has_own_format(sample: list[str], log_format: str) -> bool:
    records = (read_structured(0, line.strip(), log_format) for line in sample)
    return any(record.kind == OWN_FORMAT for record in records if record)


def _is_enough(head: bytes, log_format: str = "") -> bool:
    """A pipe from a live log must not wait for a full sample."""
    first, newline, _ = head.decode("utf-8-sig", "replace").partition("\n")
    is_logged = bool(newline) and _is_logged_request(first, log_format)
    return is_logged or head.count(b"\n") >= _SAMPLE_LINES


def _is_logged_request(text: str, log_format: str = "") -> bool:
    record = read_structured(0, text.strip(), log_format)
    return record is not None and record.is_logged


def _recognise(head: str, sample: list[str], name: str) -> InputFormat:
    """AUTO stands for values, among which log lines and JSON objects are still read as such."""
    filled = [line.strip() for line in sample if line.strip()]
    if not filled:
        return InputFormat.AUTO
    if starts_request(filled[0]):
        return InputFormat.HTTP
    if starts_w3c(filled):
        return InputFormat.W3C
    if starts_audit_log(filled):
        return InputFormat.MODSECURITY
    if starts_document(head):
        return InputFormat.JSON
    objects = sum(line.startswith('{"') and bool(read_json_line(0, line)) for line in filled)
    if objects * 2 >= len(filled) or name.endswith((".jsonl", ".ndjson")):
        return InputFormat.JSONL
    if _is_logged_request(filled[0]):
        return InputFormat.ACCESS_LOG
    if name.endswith((".csv", ".tsv")) or looks_like_table(sample):
        return InputFormat.CSV
    # A log that is read as bare values would hide its attacks in URLs, and count as clean.
    if any(map(_is_logged_request, filled)) or 2 * sum(map(looks_logged, filled)) > len(filled):
        return InputFormat.ACCESS_LOG
    return InputFormat.JSON if name.endswith((".har", ".json")) else InputFormat.AUTO


def _why_unreadable(head: bytes, text: str, wanted: InputFormat) -> str | None:
    for signatures, problem in _SIGNATURES.items():
        if head.startswith(signatures):
            return problem
    start = head[:256]
    if len(start) >= 4 and any(not any(start[i::2]) and all(start[1 - i :: 2]) for i in (0, 1)):
        return "it is UTF-16 text with no byte-order mark; save it as UTF-8"
    is_guess = wanted is InputFormat.AUTO
    if is_guess and "\0" in text and len(_NOT_TEXT.findall(text)) * 10 > len(text):
        return "it is a binary file; `--input-format lines` inspects it as text"
    return None
