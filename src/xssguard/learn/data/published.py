"""Labelled rows from CSV and TSV files, as data sets are published and spreadsheets save them."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from xssguard.errors import InputError
from xssguard.learn.data.labels import parse_label
from xssguard.records.rows import Row
from xssguard.records.tables import Table, TableRow, read_table

TEXT_COLUMNS = ("payload", "payloads", "sentence", "text", "param", "query", "value", "url")
LABEL_COLUMNS = ("label", "labels", "class", "is_xss")
TYPE_COLUMN = "attack_type"
DETAIL_COLUMNS = ("kind", "source", "group")


def read_table_rows(
    lines: Iterable[str], path: Path, label: int | None, source: str
) -> Iterator[Row]:
    table = read_table(lines, (*TEXT_COLUMNS, *LABEL_COLUMNS, TYPE_COLUMN))
    if sum(map(bool, table.columns)) <= 1 and (not table.header or table.header.cells[0].strip()):
        yield from _read_single_column(table, path, label, source)
        return
    columns = _find_columns(table, path)
    for row in table.rows:
        try:
            yield _parse_row(row, len(table.columns), columns, label, source)
        except ValueError as error:
            raise InputError(f"{path}, line {row.line}: {error}.") from error


def _find_columns(table: Table, path: Path) -> dict[str, int]:
    roles = {"text": TEXT_COLUMNS, "label": LABEL_COLUMNS}
    roles.update((name, (name,)) for name in (TYPE_COLUMN, *DETAIL_COLUMNS))
    found = {role: i for role, names in roles.items() if (i := table.column(*names)) is not None}
    if "text" not in found:
        raise InputError(
            f"{path} has no column of values. Name it one of {', '.join(TEXT_COLUMNS)}; "
            "or use the suffix .txt if the file is one value a line."
        )
    for name in (table.columns[index] for index in found.values()):
        if table.columns.count(name) > 1:
            raise InputError(f"{path} has two columns named {name}. Rename or remove one.")
    return found


def _parse_row(
    row: TableRow, width: int, columns: dict[str, int], given: int | None, source: str
) -> Row:
    if not row.well_formed:
        raise ValueError('the quoting is broken. Quote the value, and write each " in it as ""')
    if any(cell.strip() for cell in row.cells[width:]):
        raise ValueError("the row has more cells than the header. Quote values that hold commas")
    if len(row.cells) <= columns["text"]:
        raise ValueError("the row ends before its value")
    cells = {role: row.cells[index] for role, index in columns.items() if index < len(row.cells)}
    label = parse_label(cells.get("label"), given, cells.get(TYPE_COLUMN, ""))
    return Row(
        text=cells["text"],
        label=label.value,
        doubtful=label.doubtful,
        kind=cells.get("kind", "").strip().lower() or "value",
        source=cells.get("source", "").strip() or source,
        group=cells.get("group", "").strip(),
    )


def _read_single_column(table: Table, path: Path, label: int | None, source: str) -> Iterator[Row]:
    if table.header and table.titles:
        raise InputError(
            f"{path}, line {table.header.line} looks like a header, but has rows above it. "
            "Remove them, or use the suffix .txt if every line is a value."
        )
    rows = table.rows
    if table.header and table.column(*TEXT_COLUMNS) is None:
        rows = chain([table.header], rows)
    for row in rows:
        if label is None:
            raise InputError(
                f"{path} has no header row that names a value and a label column, such as "
                "text,label. Add one, or give --label if the file is a list of values."
            )
        # Such lists are seldom quoted, so a comma or semicolon is part of the value.
        is_one_cell = row.well_formed and len(row.cells) == 1
        for text in row.cells if is_one_cell else row.text.rstrip("\r\n").split("\n"):
            yield Row(text=text if is_one_cell else text.rstrip("\r"), label=label, source=source)
