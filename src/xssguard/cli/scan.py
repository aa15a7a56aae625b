"""`xssguard scan`: find attacks in logs, captures and files."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from xssguard.captures.formats import InputFormat
from xssguard.cli.check import ConfigOption, ModelOption


class Format(StrEnum):
    TABLE = "table"
    JSONL = "jsonl"
    SARIF = "sarif"


def command(
    paths: Annotated[
        list[str],
        typer.Argument(metavar="PATH...", help="Files and folders, or - for standard input."),
    ],
    output: Annotated[
        Format, typer.Option("--format", help="How to print results.")
    ] = Format.TABLE,
    input_format: Annotated[
        InputFormat, typer.Option(help="Read every file as this, instead of going by its content.")
    ] = InputFormat.AUTO,
    jobs: Annotated[int, typer.Option("--jobs", "-j", min=1, help="Processes that inspect.")] = 1,
    baseline: Annotated[
        Path | None,
        typer.Option(
            exists=True,
            dir_okay=False,
            help="A known-good DOM snapshot.",
            show_default="NAME.good.html beside NAME.html",
        ),
    ] = None,
    model: ModelOption = None,
    config: ConfigOption = None,
) -> None:
    """Scan logs, HAR, saved requests, CSV, JSON, values, browser reports and DOM snapshots.

    Exits 0 if all was read and clean, 1 on a finding, 2 on an error or if something went unread.
    """
    from xssguard.scanning.reports import JsonLinesReport, Report, TableReport
    from xssguard.scanning.running import run_scan
    from xssguard.scanning.sarif import SarifReport

    reports: dict[Format, type[Report]] = {
        Format.TABLE: TableReport,
        Format.JSONL: JsonLinesReport,
        Format.SARIF: SarifReport,
    }
    report = reports[output]()
    raise typer.Exit(run_scan(paths, input_format, report, jobs, config, model, baseline))
