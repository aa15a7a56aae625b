"""`xssguard evaluate`: measure a model on labelled data."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperGroup

from xssguard.cli.data_options import (
    Files,
    Format,
    FormatOption,
    Label,
    LabelOption,
    print_table,
    read_files,
)
from xssguard.cli.training_options import show_progress
from xssguard.errors import InputError
from xssguard.learn.data.corpus import data_files
from xssguard.terminal import Terminal

if TYPE_CHECKING:
    from xssguard.learn.evaluation.metrics import Estimate
    from xssguard.learn.evaluation.report import Figures, Report


class _ListsExcluded(TyperGroup):
    """`--exclude a b` excludes both. Left to the parser, `b` would be judged instead."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        spread: list[str] = []
        excluding = False
        for argument in args:
            if argument.startswith("-"):
                excluding = argument.partition("=")[0] == "--exclude"
            elif excluding and spread[-1] != "--exclude":
                spread.append("--exclude")
            spread.append(argument)
        return super().parse_args(ctx, spread)


app = typer.Typer(
    cls=_ListsExcluded,
    subcommand_metavar="",
    context_settings={"allow_interspersed_args": True},
)


@app.callback(invoke_without_command=True)
def evaluate(
    files: Files,
    model: Annotated[
        str, typer.Option(metavar="DIR", help="The bundle to measure, or 'bundled'.")
    ] = "bundled",
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write report.json and pictures here.")
    ] = None,
    exclude: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE...",
            help="Leave out near-copies of the rows in these files, or in a corpus's train files.",
        ),
    ] = None,
    label: LabelOption = None,
    output: FormatOption = Format.TEXT,
) -> None:
    """Measure a model on labelled data. A corpus folder gives its evaluate files."""
    from xssguard.guard import Guard
    from xssguard.learn.evaluation.outcomes import judge, outcome, select
    from xssguard.learn.evaluation.report import build_report

    if out:
        from xssguard.learn.evaluation.pictures import draw_pictures

    # The labels of excluded rows play no part, so a bare list needs none.
    known = read_files(data_files(exclude or (), "train"), Label.BENIGN)
    selection = select(read_files(data_files(files, "evaluate"), label), known)
    if not selection.rows:
        raise InputError(
            f"No row is left to judge ({selection.doubtful.total():,} doubtful, "
            f"{selection.excluded.total():,} excluded)."
        )
    guard = Guard(model=None if model == "bundled" else model)
    if out:
        out.mkdir(parents=True, exist_ok=True)
    outcomes = []
    with show_progress() as progress:
        for row in selection.rows:
            outcomes.append(outcome(row, judge(guard, row)))
            progress("Judging", len(outcomes), len(selection.rows))
    report = build_report(guard.model_id, outcomes, selection)
    if output is Format.JSON:
        print(report.to_json())
    else:
        _print_report(report, Terminal())
    if out:
        (out / "report.json").write_text(report.to_json() + "\n", "utf-8")
        names = ", ".join(path.name for path in draw_pictures(report, outcomes, out))
        Terminal(stderr=True).line(f"Wrote report.json, {names} to {out}")


def _print_report(report: Report, terminal: Terminal) -> None:
    overall, counts = report.overall, report.overall.confusion
    terminal.line(f"Model {report.model_id}, with 95% confidence intervals")
    terminal.line(f"Caught {counts.caught:,} of {counts.attacks:,} attacks.")
    terminal.line(f"Flagged {counts.false_alarms:,} of {counts.benign:,} benign rows.")
    if overall.doubtful or overall.excluded:
        terminal.line(f"Left out {overall.doubtful:,} doubtful and {overall.excluded:,} excluded.")
    if overall.attacks_with_gaps or overall.benign_with_gaps:
        terminal.line(
            f"Not fully inspected: {overall.attacks_with_gaps:,} XSS and "
            f"{overall.benign_with_gaps:,} benign. Block mode refuses these too, but only a "
            "finding counts as a detection here."
        )
    terminal.line()
    for name, text in _headlines(overall).items():
        terminal.line(f"{name:<30}{text}")
    if len(report.sources) > 1:
        terminal.line()
        header = ("source", "XSS", "benign", "left out", "gaps", "recall", "false alarms", "F1")
        rows = [(name, *_source_cells(figures)) for name, figures in report.sources.items()]
        print_table(terminal, header, rows)


def _headlines(figures: Figures) -> dict[str, str]:
    both = figures.attacks and figures.benign
    lacking = "needs " + ("benign rows" if figures.attacks else "attacks")
    lines = {
        "recall": _percent(figures.recall) or lacking,
        "false alarms": _percent(figures.false_alarm_rate, 3) or lacking,
        "accuracy": _percent(figures.accuracy),
        "precision": _percent(figures.precision) or ("nothing was flagged" if both else lacking),
        "F1": _percent(figures.f1) or lacking,
        "AUC": _percent(figures.auc) or lacking,
    }
    for point in figures.recall_at:
        too_few = f"too few benign rows: needs {point.benign_needed:,}"
        name = f"recall at {point.false_alarm_rate * 100:g}% false alarms"
        lines[name] = _percent(point.recall) or (too_few if both else lacking)
    return lines


def _source_cells(figures: Figures) -> list[str]:
    gaps = figures.attacks_with_gaps + figures.benign_with_gaps
    counts = (figures.attacks, figures.benign, figures.doubtful + figures.excluded, gaps)
    return [
        *(f"{count:,}" for count in counts),
        _percent(figures.recall) or "-",
        _percent(figures.false_alarm_rate, 3) or "-",
        f"{figures.f1.value:.2%}" if figures.f1 else "-",
    ]


def _percent(estimate: Estimate | None, digits: int = 2) -> str:
    if estimate is None:
        return ""
    low, high = (f"{bound * 100:.{digits}f}" for bound in (estimate.low, estimate.high))
    return f"{estimate.value:.{digits}%} ({low} to {high})"
