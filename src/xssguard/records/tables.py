"""The one CSV and TSV reader: it streams, and takes files as people save them."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from xssguard.errors import InputError
from xssguard.limits import MIB

DELIMITERS = ",\t;"
MAX_ROW_CHARS = 32 * MIB
SAMPLE_LINES = 100
_SAMPLE_CHARS = MIB
_MAX_TITLE_ROWS = 10
_DELIMITER_HINT = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)
_COLUMN_NAME = re.compile(r"[^\W\d][\w .:/()\[\]#%?-]{0,63}")

# The limit is the whole process's, so only ever raise it. Its default is 128 KiB.
csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_ROW_CHARS))


class TableRow(NamedTuple):
    """`line` is where the row starts, and `text` is the row as the file has it.

    A row whose quoting is broken is one line, cut at every delimiter, with `well_formed` false.
    """

    line: int
    cells: list[str]
    text: str
    well_formed: bool = True


@dataclass(frozen=True, slots=True, kw_only=True)
class Table:
    """`titles` are the rows above the header. `rows` can be read once, and has no blank rows."""

    delimiter: str
    titles: list[TableRow]
    header: TableRow | None
    rows: Iterator[TableRow]

    @property
    def columns(self) -> list[str]:
        return [fold_name(cell) for cell in self.header.cells] if self.header else []

    def column(self, *names: str) -> int | None:
        """The index of the first of these columns that the table has."""
        columns = self.columns
        return next((columns.index(n) for n in map(fold_name, names) if n in columns), None)


def fold_name(name: str) -> str:
    """`" User-Agent "` and `"user agent"` both become `"user_agent"`."""
    return "_".join(re.findall(r"[^\W_]+", name.casefold()))


@contextmanager
def open_table(path: Path, known_columns: Collection[str] = ()) -> Iterator[Table]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        yield read_table(_utf8_lines(file, path), known_columns)


def read_table(lines: Iterable[str], known_columns: Collection[str] = ()) -> Table:
    """Read lines that still have their endings.

    The header is the early row that has most of `known_columns`. If none has any, it is the first
    row of the table's usual width, provided that its cells look like names.
    """
    rest = iter(lines)
    sample = _take_sample(rest)
    hint = _DELIMITER_HINT.fullmatch(sample[0]) if sample else None
    if hint:
        sample[0] = "\n"
    known = {fold_name(name) for name in known_columns}
    layouts = [_find_layout(sample, d, known) for d in (hint[1] if hint else DELIMITERS)]
    layout = max(layouts, key=lambda layout: layout.fit)
    rows = read_rows(chain(sample, rest), layout.delimiter)
    if layout.header_index is None:
        return Table(delimiter=layout.delimiter, titles=[], header=None, rows=rows)
    *titles, header = islice(rows, layout.header_index + 1)
    return Table(delimiter=layout.delimiter, titles=titles, header=header, rows=rows)


def _utf8_lines(lines: Iterable[str], path: Path) -> Iterator[str]:
    problem = f"{path} is not UTF-8 text (UTF-16, a Windows code page or a workbook, perhaps). "
    remedy = 'Save it as "CSV UTF-8".'
    try:
        for number, line in enumerate(lines):
            # UTF-16 with no byte-order mark is valid UTF-8, with a NUL beside every letter.
            if number == 0 and line.count("\0") * 3 > len(line):
                raise InputError(problem + remedy)
            yield line
    except UnicodeDecodeError as error:
        raise InputError(problem + remedy) from error


def _take_sample(lines: Iterator[str]) -> list[str]:
    sample, size = [], 0
    for line in lines:
        sample.append(line)
        size += len(line)
        if len(sample) == SAMPLE_LINES or size > _SAMPLE_CHARS:
            break
    return sample


class _Layout(NamedTuple):
    delimiter: str
    header_index: int | None
    fit: tuple[int, bool, int]


def _find_layout(sample: list[str], delimiter: str, known: set[str]) -> _Layout:
    rows = list(read_rows(sample, delimiter))
    widths = Counter(len(row.cells) for row in rows if row.well_formed)
    width = max(widths, key=lambda width: (widths[width], width), default=0)
    regular_rows = widths[width] if width > 1 else 0
    early = rows[: _MAX_TITLE_ROWS + 1]
    names = [sum(fold_name(c) in known for c in row.cells if _is_name(c)) for row in early]
    if any(names):
        index = names.index(max(names))
        width = len(early[index].cells)
        return _Layout(delimiter, index, (max(names), True, widths[width] if width > 1 else 0))
    for index, row in enumerate(early):
        filled = [cell for cell in row.cells if cell.strip()]
        # Spreadsheets pad a title with empty cells, up to the table's width.
        if len(row.cells) == width and (len(filled) > 1 or width == 1):
            if width > 1 and all(map(_is_name, filled)):
                return _Layout(delimiter, index, (0, True, regular_rows))
            break
    return _Layout(delimiter, None, (0, False, regular_rows))


def _is_name(cell: str) -> bool:
    return _COLUMN_NAME.fullmatch(cell.strip()) is not None


def read_rows(lines: Iterable[str], delimiter: str) -> Iterator[TableRow]:
    source = iter(lines)
    taken: list[str] = []
    size = 0

    def remember() -> Iterator[str]:
        nonlocal size
        # Stopping early makes a quote that never closes an error, not a file-sized cell.
        while size <= MAX_ROW_CHARS and (line := next(source, None)) is not None:
            taken.append(line)
            size += len(line)
            yield line

    reader = csv.reader(remember(), delimiter=delimiter, strict=True)
    number = 1
    while True:
        try:
            rows: Iterable[TableRow] = [TableRow(number, next(reader), "".join(taken))]
        except StopIteration:
            return
        except csv.Error:
            rows = (_read_alone(n, line, delimiter) for n, line in enumerate(taken, number))
            reader = csv.reader(remember(), delimiter=delimiter, strict=True)
        yield from (row for row in rows if any(cell.strip() for cell in row.cells))
        number += len(taken)
        taken.clear()
        size = 0


def _read_alone(number: int, line: str, delimiter: str) -> TableRow:
    try:
        return TableRow(number, next(csv.reader([line], delimiter=delimiter, strict=True)), line)
    except csv.Error:
        return TableRow(number, line.rstrip("\r\n").split(delimiter), line, well_formed=False)
