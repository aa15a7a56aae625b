"""Text files as runs of lines, which can be parsed anywhere and in any order."""

import io
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from xssguard.captures.audit_logs import read_audit_log
from xssguard.captures.formats import InputFormat
from xssguard.captures.lines import read_each, with_wrapped_line
from xssguard.captures.records import Record
from xssguard.captures.streams import Line, read_lines, read_whole_lines
from xssguard.captures.table_rows import read_table_lines
from xssguard.captures.w3c import FIELDS, columns_after, read_w3c

RUN_BYTES = 256 * 1024
# Even the shortest line takes time, and memory if there is something to say about it.
_RUN_LINES = 2048
# Every format has a quote, but for Squid's with its status and CloudFront's two.
_MAY_BE_LOGGED = re.compile(r'"|/\d{3} |:\d\d[\t ][A-Z]{3}|IPv[46][\t ]')


class Layout(NamedTuple):
    """All that the start of a file says about how to read its next record."""

    wanted: InputFormat
    log_format: str = ""
    ending: str = "\n"
    columns: tuple[str, ...] = ()
    delimiter: str = ""

    @property
    def has_long_records(self) -> bool:
        """Whether one may take several lines."""
        return self.wanted in (InputFormat.CSV, InputFormat.MODSECURITY)


class LineRun(NamedTuple):
    """Lines that have not been parsed yet. `size` is a measure of the work in them."""

    data: bytes
    lines_before: int
    layout: Layout
    size: int = 0

    def lines(self) -> Iterator[Line]:
        ending = self.layout.ending
        file = io.TextIOWrapper(io.BytesIO(self.data), "utf-8", "surrogateescape", newline=ending)
        return read_lines(file, ending, self.lines_before)

    def records(self) -> Iterator[Record]:
        if self.layout.wanted is InputFormat.W3C:
            return read_w3c(self.lines(), self.layout.columns)
        return read_each(self.lines(), self.layout.wanted, self.layout.log_format)

    def layout_after(self) -> Layout:
        layout = self.layout
        if layout.wanted is InputFormat.W3C and FIELDS.encode() in self.data:
            return layout._replace(columns=columns_after(self.lines(), layout.columns))
        if layout.wanted is InputFormat.AUTO:
            quoting = (line for line in self.lines() if _MAY_BE_LOGGED.search(line.text))
            if any(record.is_logged for record in read_each(quoting, layout.wanted)):
                return layout._replace(wanted=InputFormat.ACCESS_LOG)
        return layout


class Runs:
    """Iterate once. `layout` and `lines` say where the last run ended."""

    def __init__(self, read: Callable[[int], bytes], layout: Layout) -> None:
        self._read, self.layout, self.lines = read, layout, 0

    def __iter__(self) -> Iterator[LineRun]:
        ending = self.layout.ending.encode()
        few_lines = re.compile(b"(?:[^%b]*+%b|.++){1,%d}+" % (ending, ending, _RUN_LINES), re.S)
        for block in read_whole_lines(self._read, ending, RUN_BYTES):
            for data in [block] if block.count(ending) <= _RUN_LINES else few_lines.findall(block):
                lines = data.count(ending)
                size = max(len(data), RUN_BYTES * lines // _RUN_LINES)
                run = LineRun(data, self.lines, self.layout, size)
                self.layout, self.lines = run.layout_after(), self.lines + lines
                yield run

    def each_line(self) -> Iterator[Line]:
        return chain.from_iterable(map(LineRun.lines, self))


def read_long_records(lines: Iterable[Line], layout: Layout) -> Iterator[Record]:
    """A record is given as soon as its last line has been taken."""
    if layout.wanted is InputFormat.MODSECURITY:
        return read_audit_log(lines, layout.log_format)
    rows = read_table_lines(lines, layout.delimiter, layout.columns)
    return (with_wrapped_line(row, layout.log_format) for row in rows)
