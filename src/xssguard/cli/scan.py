"""`xssguard scan`: find attacks in logs, captures and files."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from xssguard.captures.formats import InputFormat
from xssguard.cli.check import ConfigOption, ModelOption


def _checked_format(text: str) -> str:
    if text:
        from xssguard.captures.nginx_formats import nginx_format

        nginx_format(text)
    return text


JobsOption = Annotated[int, typer.Option("--jobs", "-j", min=1, help="Processes that inspect.")]
ClusterOption = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler, whose workers inspect.")
]
LogFormatOption = Annotated[
    str,
    typer.Option(
        metavar="FORMAT",
        callback=_checked_format,
        help="The log_format of an nginx log, in single quotes.",
        show_default=False,
    ),
]


class Format(StrEnum):
    TABLE = "table"
    JSONL = "jsonl"
    SARIF = "sarif"


def command(
    paths: Annotated[
        list[str],
        typer.Argument(metavar="PATH...", help="Files, folders and URLs, or - for standard input."),
    ],
    output: Annotated[
        Format, typer.Option("--format", help="How to print results.")
    ] = Format.TABLE,
    input_format: Annotated[
        InputFormat, typer.Option(help="Read every file as this, instead of going by its content.")
    ] = InputFormat.AUTO,
    log_format: LogFormatOption = "",
    jobs: JobsOption = 1,
    cluster: ClusterOption = None,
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
    from xssguard.captures.reader import Reading
    from xssguard.scanning.reports import JsonLinesReport, Report, TableReport
    from xssguard.scanning.running import run_scan
    from xssguard.scanning.sarif import SarifReport
    from xssguard.scanning.workers import Workers

    reports: dict[Format, type[Report]] = {
        Format.TABLE: TableReport,
        Format.JSONL: JsonLinesReport,
        Format.SARIF: SarifReport,
    }
    reading, workers = (
        Reading(input_format, baseline, log_format),
        Workers(jobs, cluster, config, model),
    )
    raise typer.Exit(run_scan(paths, reading, reports[output](), workers))
