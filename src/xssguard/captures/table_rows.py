"""CSV and TSV files. Every cell is inspected, the header's and the titles' too."""

import re
from collections.abc import Iterable, Iterator, Sequence

from xssguard.captures.line_formats import looks_logged
from xssguard.captures.named import COLUMN_NAMES, read_named
from xssguard.captures.records import Record, Value, is_target
from xssguard.captures.streams import NOT_UTF8, TOO_LONG, Line
from xssguard.inputs.head import METHODS
from xssguard.records.tables import TableRow, fold_name, read_rows, read_table
from xssguard.text.secrets import may_be_private_name

_SYNTAX = re.compile(r"""[<'"`({]""")
_UNNAMED = "it is a logged request, but no header names its target. Add a header row with `uri`"


def looks_like_table(lines: list[str]) -> bool:
    table = read_table(lines)
    if not table.header:
        return False
    rows = [row for row in table.rows if row.well_formed]
    regular = sum(len(row.cells) == len(table.header.cells) for row in rows)
    if table.column(*COLUMN_NAMES) is not None:
        return regular * 2 > len(rows)
    # Prose has commas too, but follows each with a space.
    return regular == len(rows) > 0 and ", " not in table.header.text


def find_columns(lines: Iterable[Line]) -> tuple[str, tuple[str, ...]]:
    """The delimiter, and the columns' names."""
    table = read_table((line.text for line in lines), COLUMN_NAMES)
    return table.delimiter, _names(table.header)


def _names(header: TableRow | None) -> tuple[str, ...]:
    return tuple(cell.strip() for cell in header.cells) if header else ()


def read_table_lines(
    lines: Iterable[Line], delimiter: str = "", names: Sequence[str] = ()
) -> Iterator[Record]:
    """With a `delimiter`, the lines come from below the header."""
    faults: dict[int, str] = {}

    def texts() -> Iterator[str]:
        for line in lines:
            if line.is_cut or line.undecoded:
                faults[line.number] = TOO_LONG if line.is_cut else NOT_UTF8
            yield line.text

    for record in _read_rows(texts(), delimiter, names):
        yield from (
            Record(line=number, kind="", unread=faults.pop(number))
            for number in [number for number in faults if number < record.line]
        )
        record.unread = faults.pop(record.line, record.unread)
        yield record
    yield from (Record(line=number, kind="", unread=fault) for number, fault in faults.items())


def _read_rows(lines: Iterable[str], delimiter: str, names: Sequence[str]) -> Iterator[Record]:
    if delimiter:
        rows = read_rows(lines, delimiter)
    else:
        table = read_table(lines, COLUMN_NAMES)
        rows, delimiter, names = table.rows, table.delimiter, _names(table.header)
        for row in [*table.titles, table.header] if table.header else []:
            record = _read_row(row, [], delimiter, has_secrets=False)
            record.kind, record.unread = "", None
            yield _unless_logged(record, row)
    has_secrets = any(map(may_be_private_name, map(fold_name, names)))
    for row in rows:
        yield _unless_logged(_read_row(row, names, delimiter, has_secrets), row)


def _unless_logged(record: Record, row: TableRow) -> Record:
    if not any(request.target for request in record.requests) and _spreads_a_request(row):
        record.unread = record.unread or _UNNAMED
    return record


def _spreads_a_request(row: TableRow) -> bool:
    """A log's line that stands whole in one cell is read later."""
    if not METHODS.isdisjoint(row.cells) and any(map(is_target, row.cells)):
        return True
    return looks_logged(row.text) and not any(map(looks_logged, row.cells))


def _read_row(row: TableRow, names: Sequence[str], delimiter: str, has_secrets: bool) -> Record:
    text = row.text.rstrip("\r\n")
    too_wide = bool(names) and any(cell.strip() for cell in row.cells[len(names) :])
    if len(names) == 1 and (too_wide or not row.well_formed):
        return read_named(row.line, "CSV", ((names[0],),), [text])
    if too_wide or not row.well_formed:
        # The cells may have slipped out of their columns, so any of them may be the secret one.
        record = Record(line=row.line, kind="CSV", uncut=Value("", text, has_secrets))
        for index, cell in enumerate(row.cells, 1):
            record.add(f"column {index}", cell, has_secrets)
        record.unread = "it has more cells than the header" if row.well_formed else "broken quoting"
        return record
    paths = [
        ((names[index] if index < len(names) else "") or f"column {index + 1}",)
        for index in range(len(row.cells))
    ]
    record = read_named(row.line, "CSV", tuple(paths), [*map(str.strip, row.cells)])
    is_unquoted = len(row.cells) > 1 and text == delimiter.join(row.cells)
    # Quotes that CSV had no need of may belong to the value, as in `"-alert(1)-"`.
    is_needlessly_quoted = text == f'"{row.cells[0]}"' and delimiter not in text
    if (
        (is_unquoted or is_needlessly_quoted)
        and not record.requests
        and _SYNTAX.search("".join(row.cells))
    ):
        record.uncut = Value("", text, has_secrets)
    return record
