"""`xssguard tune`: write the narrowest policy under which honest traffic passes."""

from pathlib import Path
from typing import Annotated

import typer

from xssguard.cli.scan import ClusterOption, JobsOption, LogFormatOption


def command(
    paths: Annotated[
        list[str],
        typer.Argument(
            metavar="PATH...",
            help="Logs, captures, alert files and the console's exports, as files, folders or "
            "URLs, or - for standard input.",
        ),
    ],
    out: Annotated[
        Path, typer.Option(metavar="FILE", dir_okay=False, help="The policy to write, or add to.")
    ],
    honest: Annotated[
        bool, typer.Option("--honest", help="Vouch for all of the traffic: it holds no attack.")
    ] = False,
    config: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The policy to start from.", show_default="--out"),
    ] = None,
    senders: Annotated[
        int | None,
        typer.Option(min=2, help="How many networks must need an entry.", show_default="8"),
    ] = None,
    host: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="A host of your site, in a HAR. May be repeated.",
            show_default="that of its first request",
        ),
    ] = None,
    propose: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Also send the field types to this console, for review."),
    ] = None,
    log_format: LogFormatOption = "",
    jobs: JobsOption = 1,
    cluster: ClusterOption = None,
) -> None:
    """Write the narrowest policy under which the honest traffic passes.

    Exits 0 once the policy is written, and 2 on an error or if something went unread.
    """
    from xssguard.scanning.explaining import EXIT_INCOMPLETE
    from xssguard.terminal import Terminal
    from xssguard.tuning import proposing
    from xssguard.tuning.report import report
    from xssguard.tuning.running import tune
    from xssguard.tuning.support import MANY_SENDERS

    console = None if propose is None else proposing.console_at(propose)
    result = tune(
        paths,
        out,
        config,
        honest=honest,
        many=senders or MANY_SENDERS,
        hosts=host or (),
        log_format=log_format,
        jobs=jobs,
        cluster=cluster,
    )
    report(result, out)
    if console:
        Terminal().line(proposing.propose(result, console))
    if result.traffic.unread:
        raise typer.Exit(EXIT_INCOMPLETE)
