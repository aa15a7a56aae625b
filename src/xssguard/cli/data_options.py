"""What the commands that read data sets share: their arguments, and plain tables."""

from collections.abc import Iterator, Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from rich.cells import cell_len

from xssguard.learn.data.files import read_data_sets
from xssguard.records.rows import Row
from xssguard.terminal import Terminal, pad, safe


class Label(StrEnum):
    XSS = "xss"
    BENIGN = "benign"


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


Files = Annotated[
    list[Path],
    typer.Argument(metavar="FILE...", help="JSON Lines, CSV or text files, or a corpus folder."),
]
LabelOption = Annotated[Label | None, typer.Option(help="The label of rows that have none.")]
FormatOption = Annotated[Format, typer.Option("--format", help="How to print the result.")]


def label_number(label: Label | None) -> int | None:
    return None if label is None else int(label is Label.XSS)


def read_files(paths: Sequence[Path], label: Label | None) -> Iterator[Row]:
    return read_data_sets(paths, label_number(label))


def print_table(terminal: Terminal, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """The first column is flush left, and the others flush right. Nothing is wrapped or cut."""
    first, *others = (
        max(cell_len(safe(cell)) for cell in column) for column in zip(header, *rows, strict=True)
    )
    for row in (header, *rows):
        cells = (cell.rjust(width) for cell, width in zip(row[1:], others, strict=True))
        terminal.line(("  ".join([pad(row[0], first), *cells]), "bold" if row is header else ""))
