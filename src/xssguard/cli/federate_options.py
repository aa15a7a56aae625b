"""What the `federate` commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from xssguard.terminal import Terminal

if TYPE_CHECKING:
    from xssguard.federation.protocol.settings import RunSettings
    from xssguard.records.runs import RoundReport, RunReport

CoordinatorArgument = Annotated[Path, typer.Argument(help="The coordinator's folder.")]
SiteArgument = Annotated[Path, typer.Argument(help="The site's folder.")]
Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")]
Rounds = Annotated[
    int | None,
    typer.Option(min=1, max=10_000, help="Rounds in all. Default: 3, or 10 for the hybrid."),
]
SettingsFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="The run's settings, in TOML.")
]
Start = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR",
        help="The bundle to start from. Default: ours, with earlier lessons.",
    ),
]


def run_settings(
    run: Path | None, file: Path | None, rounds: int | None, start: Path | None
) -> "RunSettings":
    """The options, over the file's settings, over those of the run to resume."""
    from xssguard.detect.bundle import BUNDLED
    from xssguard.federation.coordinator.run_folder import stored_settings
    from xssguard.federation.protocol.settings import RunSettings
    from xssguard.federation.storage import read_model

    stored = stored_settings(run) if run else None
    if file:
        settings = read_model(file, RunSettings)
        # Defaults change between releases, and a run keeps those that it began with.
        if stored:
            settings = stored.overlaid(settings)
        paths = {
            "start": settings.start and (file.parent / settings.start).resolve(),
            "public": tuple((file.parent / path).resolve() for path in settings.public),
        }
        settings = settings.model_copy(update=paths)
    else:
        settings = stored or RunSettings()
    plan = settings.plan.model_copy(update={"rounds": rounds or settings.plan.rounds})
    first = BUNDLED if str(start) == "bundled" else start.resolve() if start else settings.start
    return settings.model_copy(update={"plan": plan, "start": first})


def show_round(entry: "RoundReport") -> None:
    from xssguard.federation.coordinator.report_page import round_line

    Terminal(stderr=True).line(round_line(entry))


def summarise(report: "RunReport", folder: Path, bundle: Path | None = None) -> None:
    from xssguard.federation.coordinator.report_page import PAGE, candidate_lines
    from xssguard.federation.coordinator.run_folder import BUNDLE

    terminal = Terminal()
    for line in filter(None, (report.note, *candidate_lines(report))):
        terminal.line(line)
    terminal.line(f"Report on {report.rounds_done} rounds: {folder / PAGE}")
    if report.candidate:
        terminal.line(f"Signed bundle {report.candidate}: {bundle or folder / BUNDLE}")
    else:
        terminal.line(f"Nothing was offered. {bundle or folder / BUNDLE} is the starting model.")
