"""Recognise a file's format from its content, and read its records."""

import io
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TextIO, TypeVar

from xssguard.captures.access import read_access_line
from xssguard.captures.audit_logs import BOUNDARY, read_audit_log
from xssguard.captures.formats import InputFormat
from xssguard.captures.json_documents import read_document, starts_document
from xssguard.captures.json_lines import read_json_line
from xssguard.captures.line_formats import OWN_MESSAGE, WRAPPER, looks_logged, read_listed_line
from xssguard.captures.named import WRAPPED_LINES
from xssguard.captures.records import Record, Value, unread_line
from xssguard.captures.saved_requests import read_saved_requests, starts_request
from xssguard.captures.snapshots import baseline_beside, is_snapshot, read_snapshot
from xssguard.captures.streams import (
    TOO_LONG,
    Line,
    Source,
    decompressed,
    read_lines,
    read_whole_lines,
)
from xssguard.captures.table_rows import looks_like_table, read_rows
from xssguard.captures.w3c import read_w3c, starts_w3c
from xssguard.errors import InputError

WHOLE_FILE = 0
RUN_CHARS = 256 * 1024
# Even the shortest line takes time, and memory if there is something to say about it.
_RUN_LINES = 1024
_SAMPLE_LINES = 50
_NOT_UTF8 = "it is not UTF-8; save the file as UTF-8"
_NOT_TEXT = re.compile("[\0-\x08\x0e-\x1a\x1c-\x1f\ufffd]")
# Every format has a quote, but for Squid's with its status.
_MAY_BE_LOGGED = re.compile(r'"|/\d{3} ')
_SIGNATURES = {
    (b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff"): "it is UTF-16 or UTF-32 text; save it as UTF-8",
    (b"PK\x03\x04",): "it is a zip archive or a workbook; unpack it, or save it as CSV UTF-8",
    (b"\x28\xb5\x2f\xfd",): "it is compressed with zstd; decompress it into `xssguard scan -`",
}

_Part = TypeVar("_Part")


class LineRun(NamedTuple):
    """Lines that have not been parsed yet, and that read the same wherever that is done."""

    text: str
    ending: str
    lines_before: int
    wanted: InputFormat
    size: int

    def lines(self) -> Iterator[Line]:
        # StringIO would turn line feeds into the ending.
        data = io.BytesIO(self.text.encode(errors="surrogateescape"))
        file = io.TextIOWrapper(data, "utf-8", "surrogateescape", newline=self.ending)
        return read_lines(file, self.ending, self.lines_before)

    def records(self) -> Iterator[Record]:
        return _read_each(self.lines(), self.wanted)


def read_records(
    read: Callable[[int], bytes],
    name: str = "",
    wanted: InputFormat = InputFormat.AUTO,
    baseline: Path | None = None,
) -> Iterator[Record]:
    """`read` returns some bytes, or none at the end. `name` only settles what content cannot.

    A DOM snapshot is compared with `baseline`, or with the known-good one beside the path `name`.
    A fault of the whole file is an unread record at the line `WHOLE_FILE`.
    """
    return _read_file(read, name, wanted, baseline, _read_here)


def read_in_runs(
    read: Callable[[int], bytes], name: str, wanted: InputFormat, baseline: Path | None
) -> Iterator[Record | LineRun]:
    """As `read_records`, but where a line is a record, parsing is left to whoever gets the run."""
    return _read_file(read, name, wanted, baseline, _gather_runs)


def _read_file(
    read: Callable[[int], bytes],
    name: str,
    wanted: InputFormat,
    baseline: Path | None,
    read_text: Callable[[TextIO, str, InputFormat], Iterator[_Part]],
) -> Iterator[Record | _Part]:
    raw = Source(read)
    source = decompressed(raw)
    head = source.look(_is_enough)
    text = head.decode("utf-8-sig", "replace")
    ending = "\r" if "\r" in text.rstrip() and "\n" not in text else "\n"
    sample = list(islice(io.StringIO(text, newline=ending), _SAMPLE_LINES))
    if wanted is InputFormat.AUTO:
        wanted = _recognise(text, sample, name.lower().removesuffix(".gz"))
        if is_snapshot(text, name, baseline):
            wanted = InputFormat.DOM
    if problem := _why_unreadable(head, text, wanted):
        yield Record(line=WHOLE_FILE, kind="", unread=problem)
        return

    binary = io.BufferedReader(source)
    if wanted is InputFormat.HTTP:
        yield from read_saved_requests(binary)
    elif wanted is InputFormat.DOM:
        try:
            yield from read_snapshot(binary, baseline or baseline_beside(name))
        except InputError as error:
            yield Record(line=WHOLE_FILE, kind="", unread=str(error))
    elif wanted in (InputFormat.JSON, InputFormat.HAR):
        yield from read_document(io.TextIOWrapper(binary, "utf-8-sig", "replace"))
    else:
        file = io.TextIOWrapper(binary, "utf-8-sig", "surrogateescape", newline=ending)
        if read_in_order := _IN_ORDER.get(wanted):
            yield from read_in_order(read_lines(file, ending))
        else:
            yield from read_text(file, ending, wanted)
    if fault := raw.fault or source.fault:
        yield Record(line=WHOLE_FILE, kind="", unread=fault)


def _is_enough(head: bytes) -> bool:
    """A pipe from a live log must not wait for a full sample."""
    first, newline, _ = head.decode("utf-8-sig", "replace").partition("\n")
    return head.count(b"\n") >= _SAMPLE_LINES or bool(newline and _is_logged_request(first))


def _is_logged_request(text: str) -> bool:
    record = _read_structured(0, text.strip())
    return record is not None and bool(record.lacks)


def _recognise(head: str, sample: list[str], name: str) -> InputFormat:
    """AUTO stands for values, among which log lines and JSON objects are still read as such."""
    filled = [line.strip() for line in sample if line.strip()]
    if not filled:
        return InputFormat.AUTO
    if starts_request(filled[0]):
        return InputFormat.HTTP
    if starts_w3c(filled):
        return InputFormat.W3C
    if BOUNDARY.fullmatch(filled[0]):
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
        return "it is UTF-16 text; save it as UTF-8"
    is_guess = wanted is InputFormat.AUTO
    if is_guess and "\0" in text and len(_NOT_TEXT.findall(text)) * 10 > len(text):
        return "it is a binary file; `--input-format lines` inspects it as text"
    return None


def _unwrap(text: str) -> tuple[str, str]:
    end = next(WRAPPER.finditer(text)).end()
    return text[:end], text[end:]


def _is_own_message(text: str) -> bool:
    line = _unwrap(text)[1]
    return bool(OWN_MESSAGE.match(line) or (line.startswith('{"') and read_json_line(0, line)))


def _with_wrapped_line(record: Record) -> Record:
    """Docker and log collectors put a program's line in a string."""
    for value in [] if record.requests else record.values:
        inner = value.name in WRAPPED_LINES and _read_structured(record.line, value.text.strip())
        if inner and inner.requests:
            inner.values += (other for other in record.values if other is not value)
            return inner
    return record


def _read_structured(number: int, text: str) -> Record | None:
    if text.startswith("{") and (record := read_json_line(number, text)):
        return _with_wrapped_line(record)
    if record := read_listed_line(number, *_unwrap(text)) or read_access_line(number, text):
        return record
    # Syslog, Docker Compose and Caddy's console format put their own words before the JSON.
    prefix, brace, rest = text.partition('{"')
    if prefix and brace and (record := read_json_line(number, brace + rest)) and record.lacks:
        record.add("prefix", prefix)
        if "<" in prefix.rpartition(">")[2]:
            record.uncut = Value("", text)
        return record
    return None


def _read_each(lines: Iterable[Line], wanted: InputFormat) -> Iterator[Record]:
    """Every line is recognised on its own, because logs get joined and change their format."""
    for number, whole, is_cut, is_utf8 in lines:
        # Joined files keep their byte-order marks, and a truncated live log starts with NULs.
        text = whole.rstrip("\r\n").lstrip("\ufeff\0")
        if is_cut:
            yield unread_line(number, text, TOO_LONG)
            continue
        if not text.strip():
            continue
        record = None if wanted is InputFormat.LINES else _read_structured(number, text.strip())
        if record is None and wanted is InputFormat.JSONL:
            record = read_json_line(number, text) or unread_line(number, text, "it is not JSON")
        elif record is None and wanted is InputFormat.ACCESS_LOG and _is_own_message(text):
            record = Record(line=number, kind="", values=[Value("", text)])
        elif record is None and wanted is InputFormat.ACCESS_LOG:
            record = unread_line(number, text, "it is not a line of a known access log")
        elif record is None:
            record = Record(line=number, kind="one value a line", values=[Value("", text)])
        elif record.lacks and wanted is InputFormat.AUTO:
            wanted = InputFormat.ACCESS_LOG
        # A log holds whatever bytes were sent. Elsewhere they mean that the file is not UTF-8.
        if not is_utf8 and not record.requests:
            record.unread = record.unread or _NOT_UTF8
        yield record


def _read_here(file: TextIO, ending: str, wanted: InputFormat) -> Iterator[Record]:
    return _read_each(read_lines(file, ending), wanted)


def _gather_runs(file: TextIO, ending: str, wanted: InputFormat) -> Iterator[LineRun]:
    lines_before = 0
    for text, lines in _texts_of_runs(file, ending):
        size = max(len(text), RUN_CHARS * lines // _RUN_LINES)
        yield (run := LineRun(text, ending, lines_before, wanted, size))
        lines_before += lines
        # As in `_read_each`, a logged request settles the format.
        if wanted is InputFormat.AUTO and _MAY_BE_LOGGED.search(text):
            quoting = (line for line in run.lines() if _MAY_BE_LOGGED.search(line.text))
            if any(record.lacks for record in _read_each(quoting, wanted)):
                wanted = InputFormat.ACCESS_LOG


def _texts_of_runs(file: TextIO, ending: str) -> Iterator[tuple[str, int]]:
    """Each with the number of its line ends."""
    few_lines = re.compile(f"(?:[^{ending}]*+{ending}|[^{ending}]++){{1,{_RUN_LINES}}}+")
    while text := read_whole_lines(file, ending, RUN_CHARS):
        if (lines := text.count(ending)) <= _RUN_LINES:
            yield text, lines
        else:
            yield from ((piece, piece.count(ending)) for piece in few_lines.findall(text))


def _read_table(lines: Iterable[Line]) -> Iterator[Record]:
    faults: dict[int, str] = {}

    def texts() -> Iterator[str]:
        for line in lines:
            if line.is_cut or not line.is_utf8:
                faults[line.number] = TOO_LONG if line.is_cut else _NOT_UTF8
            yield line.text

    for record in read_rows(texts()):
        yield from (
            Record(line=number, kind="", unread=faults.pop(number))
            for number in [number for number in faults if number < record.line]
        )
        record.unread = faults.pop(record.line, record.unread)
        yield record
    yield from (Record(line=number, kind="", unread=fault) for number, fault in faults.items())


# A line of these means nothing without those before it.
_IN_ORDER: dict[InputFormat, Callable[[Iterable[Line]], Iterator[Record]]] = {
    InputFormat.CSV: _read_table,
    InputFormat.W3C: read_w3c,
    InputFormat.MODSECURITY: read_audit_log,
}
