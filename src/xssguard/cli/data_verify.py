"""`xssguard data verify`: run a data set in a browser that can reach nothing."""

from collections import Counter
from pathlib import Path
from random import Random
from typing import Annotated

import typer

from xssguard.cli.data_options import Files, Label, LabelOption, print_table, read_files
from xssguard.cli.training_options import Browser
from xssguard.errors import InputError
from xssguard.learn.adversary.engines import Engine
from xssguard.learn.data.corpus import data_files
from xssguard.learn.data.files import check_output_name, write_rows
from xssguard.terminal import Terminal

_ROWS_BETWEEN_NOTES = 1000


def command(
    files: Files,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write attacks that ran and benign rows that did not."),
    ] = None,
    sample: Annotated[int, typer.Option(min=0, help="Try this many random rows; 0 for all.")] = 0,
    seed: Annotated[int, typer.Option(min=0, help="Chooses the sample.")] = 0,
    label: LabelOption = None,
    browser: Browser = Engine.CHROMIUM,
    frameworks: Annotated[
        bool, typer.Option("--frameworks", help="Try pages that run AngularJS and Vue too.")
    ] = False,
) -> None:
    """Count the rows that run script in a browser. A corpus folder gives its train files."""
    from xssguard.learn.adversary.oracle import Oracle
    from xssguard.learn.adversary.verification import Result, verify

    paths, notes = data_files(files, "train"), Terminal(stderr=True)
    if out:
        check_output_name(out)
        if out.resolve() in {path.resolve() for path in paths}:
            raise InputError(f"{out} is one of the inputs. Choose another --out.")
    rows = list(read_files(paths, label))
    if 0 < sample < len(rows):
        rows = Random(seed).sample(rows, sample)

    counts: Counter[tuple[str, int, Result]] = Counter()
    confirmed = []
    with Oracle(engine=browser, frameworks=frameworks) as oracle:
        notes.line(f"Trying {len(rows):,} rows in {browser.title()} {oracle.browser_version}")
        for done, (row, result) in enumerate(verify(rows, oracle), 1):
            counts[row.source, row.label, result] += 1
            if result is (Result.RAN if row.label else Result.INERT):
                confirmed.append(row)
            if done % _ROWS_BETWEEN_NOTES == 0:
                notes.line(f"{done:,} of {len(rows):,}")

    lines = [
        (
            source,
            Label.XSS if value else Label.BENIGN,
            *(f"{counts[source, value, r]:,}" for r in Result),
        )
        for source, value in sorted({key[:2] for key in counts})
    ]
    print_table(Terminal(), ("source", "label", *Result), lines)
    if out:
        notes.line(f"{out}: {write_rows(out, confirmed):,} rows")
