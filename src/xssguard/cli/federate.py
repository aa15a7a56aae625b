"""`xssguard federate`: train one detector across organisations."""

import time
from datetime import timedelta
from pathlib import Path
from typing import Annotated

import typer

from xssguard.cli import federate_candidates, federate_local, federate_members
from xssguard.cli.federate_options import (
    CoordinatorArgument,
    Rounds,
    SettingsFile,
    SiteArgument,
    Start,
    run_settings,
    show_round,
    summarise,
)
from xssguard.terminal import Terminal

app = typer.Typer(no_args_is_help=True, help="Train one detector across organisations.")
app.add_typer(federate_members.app)
app.add_typer(federate_candidates.app)
app.add_typer(federate_local.app)


@app.command()
def coordinator(folder: CoordinatorArgument) -> None:
    """Serve a federation until interrupted."""
    from xssguard.federation.flare.services import serve_coordinator
    from xssguard.federation.folders import CoordinatorFolder

    home = CoordinatorFolder.open(folder)
    Terminal(stderr=True).line(f"Coordinating on {home.invitation.host}:{home.invitation.port}.")
    serve_coordinator(home)


@app.command()
def site(folder: SiteArgument) -> None:
    """Take part in a federation's runs until interrupted."""
    from xssguard.federation.flare.services import serve_site
    from xssguard.federation.folders import SiteFolder
    from xssguard.federation.site.loading import describe_data, read_site_data

    home = SiteFolder.open(folder)
    home.check_ready()
    for line in describe_data(home, read_site_data(home)):
        Terminal(stderr=True).line(line)
    where = f"{home.invitation.host}:{home.invitation.port}"
    Terminal(stderr=True).line(f"Connecting to {where} as {home.settings.name}.")
    serve_site(home)


@app.command()
def run(
    folder: CoordinatorArgument,
    name: Annotated[str, typer.Argument(help="The run's name.")],
    rounds: Rounds = None,
    settings: SettingsFile = None,
    start: Start = None,
    wait: Annotated[float, typer.Option(min=0, help="Seconds to wait for absent sites.")] = 30,
    every: Annotated[
        float | None,
        typer.Option(
            metavar="DAYS", min=1e-4, max=3650, help="Go on for good, as NAME-1, NAME-2 and so on."
        ),
    ] = None,
) -> None:
    """Learn from the sites, and offer them the signed result. Repeat the command to resume."""
    from xssguard.federation.coordinator.schedule import keep_running
    from xssguard.federation.flare.driving import drive
    from xssguard.federation.folders import CoordinatorFolder

    home = CoordinatorFolder.open(folder)

    def play(name: str) -> None:
        chosen = run_settings(home.run(name), settings, rounds, start)
        summarise(drive(home, name, chosen, wait, show_round), home.run(name))

    if every:
        # A fault in the settings shows now, and not when the next run is due.
        run_settings(None, settings, rounds, start)
        keep_running(home, name, timedelta(days=every), play, Terminal(stderr=True).line)
    play(name)


@app.command()
def status(
    folder: Annotated[Path, typer.Argument(help="A coordinator's or a site's folder.")],
    watch: Annotated[bool, typer.Option(help="Follow the newest run until it ends.")] = False,
) -> None:
    """Show connections, certificates, budgets, and how each candidate did."""
    from xssguard.federation.coordinator.report_page import round_line
    from xssguard.federation.folders import CoordinatorFolder, SiteFolder
    from xssguard.federation.status import coordinator_status, site_status
    from xssguard.records.runs import list_reports, read_report

    terminal = Terminal()
    if (folder / "site.toml").exists():
        for line in site_status(SiteFolder.open(folder)):
            terminal.line(line)
        return
    home = CoordinatorFolder.open(folder)
    for line in coordinator_status(home):
        terminal.line(line)
    for newest in list_reports(home.runs)[:1]:
        shown = 0
        while True:
            driven = home.is_training()
            report = read_report(home.run(newest.name))
            for entry in report.rounds[shown:]:
                terminal.line(round_line(entry))
            shown = len(report.rounds)
            if not (watch and driven):
                break
            time.sleep(1)
