"""A stretch of a plain file, read without what comes before it.

A piece holds the records that start in its range of bytes. Where the first of them starts, and with
what layout, can only be guessed: a line break may lie inside a record, and a header may have
changed. So a piece tells where it began and ended, and is read again if it began anywhere but at
the end of the piece before.
"""

import codecs
from collections.abc import Iterator
from typing import NamedTuple

from xssguard.captures.audit_logs import ends_entry
from xssguard.captures.formats import InputFormat
from xssguard.captures.records import Record, unread_file
from xssguard.captures.runs import RUN_BYTES, Layout, LineRun, Runs, read_long_records
from xssguard.captures.streams import Line, Source, Stream
from xssguard.records.tables import SAMPLE_LINES

# With its wrapper. The line that ends an entry may begin just before the range.
_LONGEST_BOUNDARY = 256


class Mark(NamedTuple):
    """A place between two records."""

    offset: int
    layout: Layout


class Piece(NamedTuple):
    """If not `is_exact`, then `start` may be anywhere in a record, and its layout is a guess."""

    start: Mark
    end: int
    is_exact: bool = False


class PieceReader:
    """Lines are numbered from the piece's first."""

    def __init__(self, stream: Stream, piece: Piece) -> None:
        self._stream, self._end = stream, piece.end
        self._offset, layout = piece.start
        self._is_audit_log = layout.wanted is InputFormat.MODSECURITY
        if piece.is_exact:
            stream.seek(self._offset)
        else:
            self._find_first_record()
        self.began = Mark(self._offset, layout)
        self._is_at_top = self._offset == 0
        headless = layout._replace(delimiter="", columns=())
        self._runs = Runs(self._read, headless if self._is_at_top else layout)
        self._is_at_line_end = self._is_between_records = True
        self._source = Source(self._read_on)

    @property
    def ended(self) -> Mark:
        layout = self.began.layout
        return Mark(self._offset, layout if layout.has_long_records else self._runs.layout)

    @property
    def lines(self) -> int:
        return self._runs.lines

    def end_early(self) -> None:
        """After the record that was last begun."""
        self._end = min(self._end, self._offset)

    def __iter__(self) -> Iterator[Record | LineRun]:
        if self.began.layout.has_long_records:
            yield from self._long_records()
        else:
            yield from self._runs
        if self._source.fault:
            yield unread_file(self._source.fault)

    def _find_first_record(self) -> None:
        start = self._offset
        self._offset = self._stream.seek(max(start - _LONGEST_BOUNDARY, 0))
        while self._offset < self._end and (line := self._stream.readline(RUN_BYTES)):
            self._offset += len(line)
            is_in_range = self._offset >= start and line.endswith(b"\n")
            if is_in_range and self._may_end_record(line.decode(errors="replace")):
                break

    def _may_end_record(self, line: str) -> bool:
        return not self._is_audit_log or ends_entry(line)

    def _read(self, size: int) -> bytes:
        return self._source.read(size) or b""

    def _read_on(self, size: int) -> bytes:
        if self._offset < self._end:
            data = self._stream.read(min(size, self._end - self._offset))
        elif self._is_at_line_end and self._is_between_records:
            return b""
        else:
            data = self._stream.readline(size)
        is_first = self._offset == 0
        self._offset, self._is_at_line_end = self._offset + len(data), data.endswith(b"\n")
        return data.removeprefix(codecs.BOM_UTF8) if is_first else data

    def _long_records(self) -> Iterator[Record]:
        last = Line(0, "")

        def lines() -> Iterator[Line]:
            nonlocal last
            for last in self._runs.each_line():
                self._is_between_records = False
                yield last

        for record in read_long_records(lines(), self._runs.layout):
            # The search for a table's header reads ahead.
            is_ahead = self._is_at_top and not self._is_audit_log and last.number <= SAMPLE_LINES
            self._is_between_records = not is_ahead and self._may_end_record(last.text)
            yield record
