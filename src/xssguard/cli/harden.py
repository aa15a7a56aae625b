"""`xssguard harden`."""

from pathlib import Path
from typing import Annotated

import typer

from xssguard.cli import training_options as options
from xssguard.cli.data_options import LabelOption, label_number
from xssguard.learn.adversary.engines import Engine


def command(
    files: options.Files = None,
    out: options.Out = Path("hardened"),
    model: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The bundle to harden, if not the bundled one."),
    ] = None,
    rounds: Annotated[int, typer.Option(min=0, help="0 only measures the escape rate.")] = 2,
    attacks: Annotated[int, typer.Option(min=1, help="Working attacks to search from.")] = 200,
    queries: Annotated[int, typer.Option(min=1, help="Verdicts to ask for each attack.")] = 100,
    browser: options.Browser = Engine.CHROMIUM,
    epochs: options.Epochs = 1,
    corpus: options.Corpus = None,
    label: LabelOption = None,
    generated: options.Generated = 20_000,
    adversarial_weight: options.AdversarialWeight = 0.5,
    hold_out: options.HoldOut = None,
    skip: options.Skip = None,
    false_alarm_rate: options.FalseAlarmRate = 0.0002,
    seed: options.Seed = 0,
) -> None:
    """Search for the model's own misses and false alarms, and train on them.

    Name the data that the model learned from, so that it keeps what it knows.
    """
    from functools import partial

    from xssguard.detect.bundle import Bundle
    from xssguard.learn.adversary.oracle import Oracle
    from xssguard.learn.training.export import check_destination
    from xssguard.learn.training.hardening import Effort, Hardening
    from xssguard.learn.training.hardening_report import PLOT
    from xssguard.learn.training.pipeline import Plan
    from xssguard.learn.training.training_set import Origins, gather

    start = Bundle.load(model)
    if out.resolve() == start.path.resolve():
        raise typer.BadParameter("it would overwrite the model to harden.", param_hint="--out")
    check_destination(out)
    origins = Origins(
        files=files or (),
        corpus=corpus,
        label=label_number(label),
        generated=generated,
        hold_out=hold_out or (),
        skip=skip or (),
    )
    plan = Plan(
        overrides={"epochs": epochs, "adversarial_weight": adversarial_weight, "seed": seed},
        false_alarm_rate=false_alarm_rate,
    )
    effort = Effort(rounds=rounds, attacks=attacks, queries=queries, browser=browser)
    training_set = partial(gather, origins, seed)
    with Oracle(engine=browser) as oracle, options.show_progress() as progress:
        report = Hardening(training_set, start, plan, effort, oracle, out, progress).run()
    print(*report.lines(), sep="\n")
    print(f"Wrote {report.rounds[rounds].model_id} to {out}, and the plot to {out / PLOT}.")
