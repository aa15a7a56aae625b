"""`xssguard federate`: train one detector across organisations."""

import time
from pathlib import Path
from typing import Annotated

import typer

from xssguard.cli import federate_local, federate_members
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

    home = SiteFolder.open(folder)
    home.check_ready()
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
) -> None:
    """Train, and offer the signed result to the sites. Repeat the command to resume."""
    from xssguard.federation.flare.driving import drive
    from xssguard.federation.folders import CoordinatorFolder

    home = CoordinatorFolder.open(folder)
    chosen = run_settings(home.run(name), settings, rounds, start)
    summarise(drive(home, name, chosen, wait, show_round), home.run(name))


@app.command()
def status(
    folder: Annotated[Path, typer.Argument(help="A coordinator's or a site's folder.")],
    watch: Annotated[bool, typer.Option(help="Follow the newest run until it ends.")] = False,
) -> None:
    """Show a coordinator's members and runs, or a site's budget and decisions."""
    if (folder / "site.toml").exists():
        _site_status(folder)
        return
    from xssguard.federation.coordinator.report_page import round_line
    from xssguard.federation.folders import CoordinatorFolder
    from xssguard.records.runs import list_reports, read_report

    home, terminal = CoordinatorFolder.open(folder), Terminal()
    terminal.line(f"Members: {', '.join(home.members()) or 'none'}")
    for report in list_reports(home.runs)[::-1]:
        progress = f"{report.state}, {report.rounds_done} of {report.planned_rounds} rounds"
        terminal.line((f"{report.name}: ", "bold"), f"{progress}. {report.note}".strip())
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


def _site_status(folder: Path) -> None:
    from xssguard.detect.model.signing import key_id
    from xssguard.federation.folders import SiteFolder
    from xssguard.federation.site.decisions import read_decisions
    from xssguard.federation.site.ledger import Ledger

    home, terminal = SiteFolder.open(folder), Terminal()
    identity, privacy = home.identity(), home.settings.privacy
    standing = "a member" if home.kit.exists() else "not a member"
    terminal.line(f"{identity.name} is {standing} of {home.invitation.name}.")
    terminal.line(f"Its key: {key_id(identity.key.public_key())}")
    for name, key in sorted(identity.peers.items()):
        terminal.line(f"Pinned for {name}: {key_id(key)}")
    if (spent := Ledger(home.ledger, privacy).epsilon()) is None:
        terminal.line("It has trained without differential privacy, so no bound on ε holds.")
    else:
        terminal.line(f"Spent ε = {spent:.2f} of {privacy.epsilon:g}, at δ = {privacy.delta:g}.")
    for decision in read_decisions(home):
        terminal.line(f"{decision.time:%Y-%m-%d %H:%M} {decision}")
