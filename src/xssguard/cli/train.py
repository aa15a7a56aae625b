"""`xssguard train`."""

from pathlib import Path
from typing import Annotated

import typer

from xssguard.cli import training_options as options
from xssguard.cli.data_options import LabelOption, label_number
from xssguard.errors import TrainingError


def command(
    out: options.Out,
    files: options.Files = None,
    model: Annotated[
        str, typer.Option(help="student, hybrid, cmablstm, drgat or word-lstm.")
    ] = "student",
    teacher: Annotated[
        str | None, typer.Option(help="The network that teaches a student, if not hybrid.")
    ] = None,
    epochs: options.Epochs = 6,
    corpus: options.Corpus = None,
    label: LabelOption = None,
    generated: options.Generated = 0,
    adversarial: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Rows for the adversarial loss.")
    ] = None,
    adversarial_weight: options.AdversarialWeight = 0.5,
    hold_out: options.HoldOut = None,
    skip: options.Skip = None,
    start_from: Annotated[
        str | None, typer.Option(metavar="DIR", help="Train this bundle further, or 'bundled'.")
    ] = None,
    false_alarm_rate: options.FalseAlarmRate = 0.0002,
    seed: options.Seed = 0,
) -> None:
    """Train a model and export it as a bundle. Repeat the command to resume it."""
    if not (files or corpus or generated):
        raise TrainingError("Name a data set, or give --corpus or --generated.")
    from xssguard.detect.bundle import Bundle
    from xssguard.learn.models import build_model
    from xssguard.learn.training.calibration import can_confirm
    from xssguard.learn.training.export import check_destination, load_network
    from xssguard.learn.training.pipeline import STUDENT, Plan, prepare, train_bundle
    from xssguard.learn.training.training_set import Origins, gather

    # Fail before the slow part.
    if teacher and (model != STUDENT or teacher == STUDENT):
        raise TrainingError("--teacher is for --model student, and names another network.")
    start = Bundle.load(None if start_from == "bundled" else start_from) if start_from else None
    teacher = teacher or (start and start.manifest.teacher) or Plan.teacher
    for name in (model, teacher) if model == STUDENT else (model,):
        load_network(start, name) if start else build_model(name)
    check_destination(out)
    plan = Plan(
        model=model,
        teacher=teacher,
        overrides={"epochs": epochs, "adversarial_weight": adversarial_weight, "seed": seed},
        false_alarm_rate=false_alarm_rate,
        start=start,
    )
    origins = Origins(
        files=files or (),
        corpus=corpus,
        label=label_number(label),
        adversarial_files=adversarial or (),
        generated=generated,
        hold_out=hold_out or (),
        skip=skip or (),
    )
    with options.show_progress() as progress:
        bundle = train_bundle(prepare(gather(origins, seed), seed, progress), plan, out, progress)
    tallies = bundle.manifest.training["validation"].values()
    caught, attacks, flagged, benign = (
        sum(tally[key] for tally in tallies) for key in ("caught", "attacks", "flagged", "benign")
    )
    print(f"Wrote {bundle.model_id} to {out}, with threshold {bundle.manifest.threshold:.4f}.")
    print(
        f"Validation: caught {caught:,} of {attacks:,}; flagged {flagged:,} of {benign:,} benign."
    )
    if not can_confirm(benign, false_alarm_rate):
        typer.echo(
            f"Note: {benign:,} benign validation rows are too few to confirm a false-alarm rate of "
            f"{false_alarm_rate:.3%}. Try the bundle in monitor mode first.",
            err=True,
        )
