"""ModSecurity's native audit log. Only the sections that hold the request are read."""

import re
from collections.abc import Iterable, Iterator

from xssguard.captures.records import Record, address, lacking, unread_line
from xssguard.captures.streams import MAX_LINE_CHARS, Line
from xssguard.inputs.request import Request

# Version 2 writes `--ID-B--`, and version 3 `---ID---B--`.
BOUNDARY = re.compile(r"---?(\w{8,16})-(?:--)?([A-Z])--\s*+")
_HEAD_PARTS = ("query strings", "Referer", "User-Agent", "other headers", "cookies")
_MOST_CHARS = 4 * MAX_LINE_CHARS


class _Entry:
    def __init__(self, line: int, name: str) -> None:
        self.line, self.name, self.section = line, name, ""
        self._kept: dict[str, list[str]] = {"A": [], "B": [], "C": [], "I": []}
        self._size = 0

    def add(self, line: Line) -> None:
        if self.section in self._kept:
            self._size += _MOST_CHARS if line.is_cut else len(line.text)
            self._kept[self.section] += [line.text] * (self._size < _MOST_CHARS)

    def record(self) -> Record:
        about, head, body, reduced = ("".join(lines) for lines in self._kept.values())
        record = Record(line=self.line, kind="ModSecurity audit log")
        if self._size >= _MOST_CHARS or not head.strip():
            record.unread = "the entry is too long" if head.strip() else "it has no section B"
        if head.strip():
            # The time, an id, and then the sender.
            client = next(map(address, about.rpartition("]")[2].split()[1:2]), None)
            sent = Request.parse(head.strip() + "\n\n", client)
            # Section I is a multipart body, less its files, as a plain form.
            headers = [h for h in sent.headers if body or h[0].lower() != b"content-type"]
            headers += [(b"Content-Type", b"application/x-www-form-urlencoded")] * (not body)
            text = (body or reduced).rstrip("\r\n")
            record.requests.append(sent.changed(sent.target, headers, text) if text else sent)
            record.lacks = lacking([*_HEAD_PARTS, *["bodies"] * bool(text)])
        return record


def read_audit_log(lines: Iterable[Line]) -> Iterator[Record]:
    entry = None
    for line in lines:
        found = BOUNDARY.fullmatch(line.text)
        # A body can imitate a boundary, but its sender cannot know the entry's id.
        if found and entry and found[1] != entry.name and entry.section not in ("C", "I"):
            yield entry.record()
            entry = None
        if found and (entry is None or found[1] == entry.name):
            entry = entry or _Entry(line.number, found[1])
            entry.section = found[2]
            if entry.section == "Z":
                yield entry.record()
                entry = None
        elif entry:
            entry.add(line)
        elif line.text.strip():
            yield unread_line(line.number, line.text.strip(), "it is outside any entry")
    if entry:
        yield entry.record()
