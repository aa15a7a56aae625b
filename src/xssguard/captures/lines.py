"""Files in which each line is a record. Every line is recognised on its own."""

from collections.abc import Iterable, Iterator

from xssguard.captures.access import read_access_line
from xssguard.captures.formats import InputFormat
from xssguard.captures.json_lines import read_json_line
from xssguard.captures.line_formats import FORMATS, OWN_MESSAGE, looks_logged, read_listed_line
from xssguard.captures.nginx_formats import nginx_format
from xssguard.captures.records import Record, Value, unread_line
from xssguard.captures.streams import NOT_UTF8, TOO_LONG, Line
from xssguard.captures.times import first_time_in
from xssguard.captures.wrappers import DOCKER_KEY, possible_splits, split_prefix, wrapped_values

_UNKNOWN = "it is not a line of a known access log"
_MOST_WRAPPERS = 3


def read_each(lines: Iterable[Line], wanted: InputFormat, log_format: str = "") -> Iterator[Record]:
    """Logs get joined and change their format. Among values, a logged request starts a log."""
    for number, whole, is_cut, undecoded in lines:
        # Joined files keep their byte-order marks, and a truncated live log starts with NULs.
        text = whole.rstrip("\r\n").lstrip("\ufeff\0")
        if is_cut:
            yield unread_line(number, text, TOO_LONG)
            continue
        if not (bare := text.strip()):
            continue
        record = None if wanted is InputFormat.LINES else read_structured(number, bare, log_format)
        if record is None and wanted is InputFormat.JSONL:
            record = read_json_line(number, text) or unread_line(number, text, "it is not JSON")
        elif record is None and wanted is InputFormat.ACCESS_LOG and _is_own_message(text):
            record = Record(line=number, kind="", values=[Value("", text)])
        elif record is None and _is_from_a_log(text, wanted):
            record = unread_line(number, text, _UNKNOWN)
        elif record is None:
            record = Record(line=number, kind="one value a line", values=[Value("", text)])
        elif record.is_logged and wanted is InputFormat.AUTO:
            wanted = InputFormat.ACCESS_LOG
        # A log holds whatever bytes were sent. Elsewhere they mean that the file is not UTF-8.
        if undecoded and not record.requests:
            record.unread = record.unread or NOT_UTF8
        yield record


def read_structured(number: int, text: str, log_format: str = "", depth: int = 0) -> Record | None:
    """None unless the line is a JSON object, or in the format of some log."""
    for parts in possible_splits(text) if log_format else ():
        if record := read_listed_line(number, *parts, [nginx_format(log_format)]):
            return record
    if text.startswith("{") and (record := read_json_line(number, text)):
        return with_wrapped_line(record, log_format, depth)
    prefix, line = split_prefix(text)
    if record := read_listed_line(number, prefix, line, FORMATS) or read_access_line(number, text):
        return record
    if prefix and (record := read_access_line(number, line)):
        return record
    # Caddy's console format, like any wrapper, puts its own words before the JSON.
    prefix, brace, rest = text.partition('{"')
    if prefix and brace and (record := read_json_line(number, brace + rest)) and record.is_logged:
        record.add("prefix", prefix)
        record.time = record.time or first_time_in(prefix)
        if "<" in prefix.rpartition(">")[2]:
            record.uncut = Value("", text)
        return record
    return None


def with_wrapped_line(record: Record, log_format: str = "", depth: int = 0) -> Record:
    """Docker and log collectors put a program's line in a string or a cell."""
    for value in wrapped_values(record) if depth < _MOST_WRAPPERS else ():
        inner = read_structured(record.line, value.text.strip(), log_format, depth + 1)
        if inner and inner.requests:
            inner.requests += record.requests
            inner.siblings += record.siblings
            inner.values += (other for other in record.values if other is not value)
            inner.time, inner.unread = inner.time or record.time, inner.unread or record.unread
            return inner
        if (value.name == DOCKER_KEY or not record.requests) and looks_logged(value.text):
            record.unread = record.unread or (None if _is_own_message(value.text) else _UNKNOWN)
    return record


def _is_from_a_log(text: str, wanted: InputFormat) -> bool:
    """In an application's own log, only a few of the lines are requests."""
    return wanted is InputFormat.ACCESS_LOG or (wanted is InputFormat.AUTO and looks_logged(text))


def _is_own_message(text: str) -> bool:
    line = split_prefix(text)[1]
    is_json = line.startswith('{"') and read_json_line(0, line)
    return bool(not line.strip() or OWN_MESSAGE.match(line) or is_json)
