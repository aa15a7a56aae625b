"""`xssguard federate`: what runs on one machine."""

from pathlib import Path
from typing import Annotated

import typer

from xssguard.cli.data_options import read_files
from xssguard.cli.federate_options import (
    Out,
    Rounds,
    SettingsFile,
    SiteArgument,
    Start,
    run_settings,
    show_round,
    summarise,
)
from xssguard.federation.simulation.partitions import Partition, partition
from xssguard.terminal import Terminal

app = typer.Typer()
_TEST_SHARE = 0.2
_GENERATED_A_SITE, _OF_A_NEW_FAMILY = 500, 200


@app.command()
def demo(
    out: Out,
    sites: Annotated[int, typer.Option(min=3, max=20)] = 3,
    rounds: Annotated[int, typer.Option(min=1, max=100)] = 3,
) -> None:
    """Run a real FLARE federation on loopback, in which all sites learn what one has met."""
    from xssguard.federation.simulation.demo import run_demo

    summarise(run_demo(sites, rounds, out, Terminal(stderr=True).line), out, bundle=out)


@app.command()
def simulate(
    out: Out,
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="FILE...", help="Data sets or a corpus. Default: generated rows."),
    ] = None,
    sites: Annotated[int, typer.Option(min=3, max=100)] = 10,
    split: Annotated[Partition, typer.Option(help="How rows are dealt out.")] = Partition.SIZE,
    alpha: Annotated[
        float, typer.Option(min=0.01, max=1e6, help="The Dirichlet draw's concentration.")
    ] = 0.5,
    epsilon: Annotated[float, typer.Option(min=1, max=100, help="Each site's budget.")] = 2,
    rounds: Rounds = None,
    settings: SettingsFile = None,
    start: Start = None,
) -> None:
    """Run the same rounds in one process. Repeat the command to resume."""
    from xssguard.federation.simulation import rehearsal
    from xssguard.federation.simulation.families import members
    from xssguard.learn.data.corpus import data_files
    from xssguard.learn.data.generate import generate_rows
    from xssguard.learn.data.splits import deduplicate, split_at_random

    chosen = run_settings(out, settings, rounds, start)
    if files:
        rows = [row for row in read_files(data_files(files, "train"), None) if not row.doubtful]
    else:
        # The coordinator generates with the run's own seed.
        rows = generate_rows(_GENERATED_A_SITE * sites, chosen.seed + 1)
        rows += members("style-theft", _OF_A_NEW_FAMILY, chosen.seed)
    sides = split_at_random(deduplicate(rows), _TEST_SHARE, chosen.seed)
    hands = partition(sides.train, sites, split, chosen.seed, alpha)
    summarise(rehearsal.simulate(hands, sides.held_out, chosen, out, epsilon, show_round), out)


@app.command("dry-run")
def dry_run(
    folder: SiteArgument,
    settings: SettingsFile = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also save each message's exact bytes.")
    ] = None,
) -> None:
    """Play one round against stand-ins, and show every message that would leave the site."""
    from xssguard.federation.folders import SiteFolder, make_private_folder
    from xssguard.federation.simulation import rehearsal
    from xssguard.federation.site.loading import describe_data

    site, terminal = SiteFolder.open(folder), Terminal()
    if out:
        make_private_folder(out)
    result = rehearsal.dry_run(site, run_settings(None, settings, None, None))
    for line in describe_data(site, result.data):
        terminal.line(line)
    terminal.line("Would leave in one round and the vote, and last in answer to a candidate:")
    for number, message in enumerate(result.sent, 1):
        terminal.line(f"{number:>3}. {rehearsal.describe_message(message)}")
        if out:
            (out / f"{number:02}.msgpack").write_bytes(message)
    terminal.line("Nothing was sent, and the ledger was not charged.")


@app.command()
def experiment(
    corpus: Annotated[Path, typer.Argument(help="The public corpus's folder.")],
    out: Out,
    only: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="families, scale, together or unchanged. For the hybrid: comparison, "
            "compression, membership, poisoning or layers.",
        ),
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, help="Repeats of each federated run.")] = 3,
) -> None:
    """Measure federation on real sources, and print the tables. Repeat the command to resume."""
    from xssguard.experiments.federation.tables import run_experiments

    for line in run_experiments(corpus, out, only or [], seeds, Terminal(stderr=True).line):
        Terminal().line(line)
