"""CSV and TSV files. Every cell is inspected, the header's and the titles' too."""

import re
from collections.abc import Iterable, Iterator

from xssguard.captures.named import COLUMN_NAMES, Leaf, read_named
from xssguard.captures.records import Record, Value
from xssguard.records.tables import TableRow, read_table
from xssguard.text.secrets import may_be_private_name

_SYNTAX = re.compile(r"""[<'"`({]""")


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


def read_rows(lines: Iterable[str]) -> Iterator[Record]:
    table = read_table(lines, COLUMN_NAMES)
    names = [cell.strip() for cell in table.header.cells] if table.header else []
    has_secrets = any(map(may_be_private_name, table.columns))
    for row in [*table.titles, table.header] if table.header else []:
        record = _read_row(row, [], table.delimiter, has_secrets=False)
        record.kind, record.unread = "", None
        yield record
    for row in table.rows:
        yield _read_row(row, names, table.delimiter, has_secrets)


def _read_row(row: TableRow, names: list[str], delimiter: str, has_secrets: bool) -> Record:
    text = row.text.rstrip("\r\n")
    too_wide = bool(names) and any(cell.strip() for cell in row.cells[len(names) :])
    if len(names) == 1 and (too_wide or not row.well_formed):
        return read_named(row.line, "CSV", [Leaf((names[0],), text)])
    if too_wide or not row.well_formed:
        # The cells may have slipped out of their columns, so any of them may be the secret one.
        record = Record(line=row.line, kind="CSV", uncut=Value("", text, has_secrets))
        for index, cell in enumerate(row.cells, 1):
            record.add(f"column {index}", cell, has_secrets)
        record.unread = "it has more cells than the header" if row.well_formed else "broken quoting"
        return record
    leaves = [
        Leaf(((names[index] if index < len(names) else "") or f"column {index + 1}",), cell.strip())
        for index, cell in enumerate(row.cells)
    ]
    record = read_named(row.line, "CSV", leaves)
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
