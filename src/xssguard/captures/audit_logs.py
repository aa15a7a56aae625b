"""ModSecurity's native audit log. Only the sections that hold the request are read."""

import re
from collections.abc import Iterable, Iterator

from xssguard.captures.access import undo_backslashes
from xssguard.captures.audit_bodies import (
    CUT_SHORT,
    FORM,
    declared_length,
    is_about_body,
    is_cut_short,
)
from xssguard.captures.formats import InputFormat
from xssguard.captures.lines import read_each
from xssguard.captures.records import Record, address, lacking
from xssguard.captures.streams import MAX_LINE_CHARS, Line
from xssguard.captures.times import first_time_in
from xssguard.captures.wrappers import unwrapped
from xssguard.inputs.request import Request
from xssguard.text.octets import without_surrogates

# Version 2 writes `--ID-B--`, and version 3 `---ID---B--`.
_BOUNDARY = re.compile(r"---?(\w{8,16})-(?:--)?([A-Z])--\s*+")
_UPLOAD = re.compile(r'\d++,\d++,"(?P<name>.*)","(?P<type>[^"]*+)"\s*+')
_HEAD_PARTS = ("query strings", "Referer", "User-Agent", "other headers", "cookies")
_MOST_CHARS = 4 * MAX_LINE_CHARS


class _Entry:
    def __init__(self, line: int, name: str, is_wrapped: bool) -> None:
        self.line, self.name, self.is_wrapped, self.section = line, name, is_wrapped, ""
        self._kept: dict[str, list[str]] = {section: [] for section in "ABCIJ"}
        self._size = 0

    def add(self, text: str, is_cut: bool) -> None:
        if self.section in self._kept:
            self._size += _MOST_CHARS if is_cut else len(text)
            self._kept[self.section] += [text] * (self._size < _MOST_CHARS)

    def record(self) -> Record:
        about, head, body, reduced, uploads = ("".join(lines) for lines in self._kept.values())
        record = Record(line=self.line, kind="ModSecurity audit log", time=first_time_in(about))
        if self._size >= _MOST_CHARS or not head.strip():
            record.unread = "the entry is too long" if head.strip() else "it has no section B"
        if head.strip():
            # The time, an id, and then the sender.
            client = next(map(address, about.rpartition("]")[2].split()[1:2]), None)
            sent = Request.parse(head.strip(), client)
            record.requests.append(request := _with_body(sent, body, reduced.rstrip("\r\n")))
            record.lacks = lacking([*_HEAD_PARTS, *["bodies"] * bool(body or reduced)])
            record.unread = record.unread or (CUT_SHORT if is_cut_short(request) else None)
        # A whole body has its files' names already.
        for line in [] if body else without_surrogates(uploads).split("\n"):
            if upload := _UPLOAD.fullmatch(line):
                record.add("uploads.info.file_name", undo_backslashes(upload["name"]))
                record.add("uploads.info.content_type", undo_backslashes(upload["type"]))
        return record


def _with_body(sent: Request, body: str, reduced: str) -> Request:
    """`reduced` is a multipart body, less its files, as a plain form."""
    if reduced and not body:
        headers = [h for h in sent.headers if not is_about_body(h[0].decode("latin-1"))]
        return sent.changed(sent.target, [*headers, ("Content-Type", FORM)], reduced)
    data = body.encode(errors="surrogateescape")
    # The log adds a line break, but a compressed body may end in one of its own.
    end = max(len(data.rstrip(b"\r\n")), declared_length(sent))
    return sent.changed(sent.target, sent.headers, data[:end]) if end and data else sent


def starts_audit_log(lines: list[str]) -> bool:
    """In a container's output, other messages may come first."""
    wrapped = (bare for line in lines if (bare := unwrapped(line)) != line)
    return any(map(_BOUNDARY.fullmatch, [lines[0], *wrapped]))


def ends_entry(line: str) -> bool:
    return "-Z--" in line and _BOUNDARY.fullmatch(unwrapped(line)) is not None


def read_audit_log(lines: Iterable[Line], log_format: str = "") -> Iterator[Record]:
    """What stands between entries is read as an access log."""
    entry = None
    for line in lines:
        text = line.text if entry and not entry.is_wrapped else unwrapped(line.text)
        found = _BOUNDARY.fullmatch(text)
        # A body can imitate a boundary, but its sender cannot know the entry's id.
        if found and entry and found[1] != entry.name and entry.section not in ("C", "I"):
            yield entry.record()
            entry = None
        if found and (entry is None or found[1] == entry.name):
            entry = entry or _Entry(line.number, found[1], is_wrapped=text != line.text)
            entry.section = found[2]
            if entry.section == "Z":
                yield entry.record()
                entry = None
        elif entry:
            entry.add(text if entry.is_wrapped else line.undecoded or text, line.is_cut)
        elif text.strip():
            yield from read_each([line], InputFormat.ACCESS_LOG, log_format)
    if entry:
        yield entry.record()
