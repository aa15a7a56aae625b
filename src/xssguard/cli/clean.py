"""`xssguard clean`."""

from pathlib import Path
from typing import Annotated

import typer

from xssguard.cli.data_options import Files, LabelOption, read_files
from xssguard.cli.mine import GENERATED, Generated
from xssguard.errors import InputError
from xssguard.terminal import Terminal


def command(
    files: Files,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The .jsonl or .jsonl.gz to write.")],
    label: LabelOption = None,
    generated: Generated = GENERATED,
) -> None:
    """Cut URLs down to their payloads, and mark as doubtful the attacks that show no attack."""
    from xssguard.learn.data.cleaning import Fate, clean_rows
    from xssguard.learn.data.corpus import data_files
    from xssguard.learn.data.files import check_output_name, write_rows

    check_output_name(out)
    paths = data_files(files, "train")
    if out.resolve() in {path.resolve() for path in paths}:
        raise InputError(f"{out} is one of the inputs. Choose another --out.")
    rows, fates = clean_rows(list(read_files(paths, label)), generated)
    written, terminal = write_rows(out, rows), Terminal()
    for fate in Fate:
        terminal.line(f"{fates[fate]:>9,} {fate}")
    terminal.line(f"{written:>9,} rows are in {out}")
