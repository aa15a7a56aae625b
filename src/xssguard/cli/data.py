"""`xssguard data`: import, generate, verify, split and describe labelled data sets."""

import json
from collections.abc import Sequence
from dataclasses import asdict, astuple
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from xssguard.cli import data_import, data_verify
from xssguard.cli.data_options import (
    Files,
    Format,
    FormatOption,
    LabelOption,
    print_table,
    read_files,
)
from xssguard.errors import InputError
from xssguard.learn.data import splits
from xssguard.learn.data.corpus import data_files
from xssguard.learn.data.files import check_output_name, write_rows
from xssguard.learn.data.summary import summarise
from xssguard.records.rows import Row
from xssguard.terminal import Terminal

app = typer.Typer(no_args_is_help=True, help="Import, generate, verify and split data sets.")
app.command("import")(data_import.command)
app.command("verify")(data_verify.command)

STATS_FORMAT_VERSION = 1
OutFile = Annotated[Path, typer.Option(metavar="FILE", help="The .jsonl or .jsonl.gz to write.")]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same bytes.")]


class Unit(StrEnum):
    GROUP = "group"
    SOURCE = "source"
    RANDOM = "random"


SPLITS = {
    Unit.GROUP: splits.split_by_group,
    Unit.SOURCE: splits.split_by_source,
    Unit.RANDOM: splits.split_at_random,
}


@app.command()
def generate(
    out: OutFile,
    count: Annotated[int, typer.Option(min=1, help="How many rows.")] = 10_000,
    seed: Seed = 0,
) -> None:
    """Make attacks for each page context, their look-alikes, and hard benign text."""
    from xssguard.learn.data.generate import generate_rows

    check_output_name(out)
    _write(out, generate_rows(count, seed))


@app.command()
def split(
    files: Files,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the two sides.")],
    by: Annotated[Unit, typer.Option(help="What stays together on one side.")] = Unit.GROUP,
    share: Annotated[float, typer.Option(help="The share of rows to hold out.")] = 0.2,
    seed: Seed = 0,
    deduplicate: Annotated[bool, typer.Option(help="Keep one row of each folded form.")] = True,
    label: LabelOption = None,
) -> None:
    """Split into train and held-out rows. A corpus folder gives its train files."""
    paths, notes = data_files(files, "train"), Terminal(stderr=True)
    train, held_out = out / "train.jsonl.gz", out / "held-out.jsonl.gz"
    _protect(paths, train, held_out)
    rows = list(read_files(paths, label))
    kept = splits.deduplicate(rows) if deduplicate else rows
    result = SPLITS[by](kept, share, seed)
    if not (result.train and result.held_out):
        remedy = "Add rows" if by is Unit.RANDOM else f"Add another {by}, or use --by random"
        raise InputError(f"These rows are too few or too alike for two sides. {remedy}.")
    if dropped := len(rows) - len(kept):
        notes.line(f"Rows dropped as near-copies, or for conflicting labels: {dropped:,}")
    if result.leaked:
        notes.line(f"Held-out rows dropped as near-copies of train rows: {len(result.leaked):,}")
    _write(train, result.train)
    _write(held_out, result.held_out)


@app.command()
def stats(files: Files, label: LabelOption = None, output: FormatOption = Format.TEXT) -> None:
    """Count labels, groups and near-copies, by source."""
    total, sources = summarise(list(read_files(data_files(files), label)))
    if output is Format.JSON:
        parts = {name: asdict(summary) for name, summary in sources.items()}
        result = {"format": STATS_FORMAT_VERSION, "overall": asdict(total), "sources": parts}
        print(json.dumps(result, indent=2))
        return
    lines = [
        (name, *(f"{count:,}" for count in astuple(summary)))
        for name, summary in (*sorted(sources.items()), ("all", total))
    ]
    print_table(Terminal(), ("source", *asdict(total)), lines)


def _protect(inputs: Sequence[Path], *outputs: Path) -> None:
    for output in outputs:
        if output.resolve() in {path.resolve() for path in inputs}:
            raise InputError(f"{output} is one of the inputs. Choose another --out.")


def _write(path: Path, rows: Sequence[Row]) -> None:
    write_rows(path, rows)
    labels = [row.label for row in rows if not row.doubtful]
    doubtful = f", {len(rows) - len(labels):,} doubtful" if len(labels) < len(rows) else ""
    Terminal().line(f"{path}: {labels.count(1):,} XSS, {labels.count(0):,} benign{doubtful}")
