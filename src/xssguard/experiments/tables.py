"""An experiment's results as Markdown."""

import re
from collections.abc import Sequence
from statistics import mean, stdev

from xssguard.experiments.measures import UNITS
from xssguard.experiments.results import Results

_MARKUP = re.compile(r"[\\`*_\[\]<>|&]")


def heading(column: str) -> str:
    name, measure = column.split()
    words = f"{name} {measure.replace('-', ' ')}"
    return f"{words}, {unit}" if (unit := UNITS[measure].name) else words


def cell(figures: Sequence[float | None], digits: int) -> str:
    """The mean and standard deviation over the seeds, and how many gave a figure if not all."""
    known = [figure for figure in figures if figure is not None]
    if not known:
        return "-"
    text = f"{mean(known):,.{digits}f}"
    if len(set(known)) > 1:
        text += f" ± {stdev(known):,.{digits}f}"
    return text if len(known) == len(figures) else f"{text} ({len(known)} of {len(figures)})"


def to_markdown(results: Results) -> list[str]:
    experiment = results.experiment
    columns = [["model", *(entry.label for entry in experiment.entries)]]
    if any(entry.reported for entry in experiment.entries):
        columns.append([experiment.reported, *(entry.reported for entry in experiment.entries)])
    for column in experiment.columns:
        digits = UNITS[column.split()[1]].digits
        cells = (cell([run.figures[column] for run in runs], digits) for _, runs in results.rows)
        columns.append([heading(column), *cells])
    columns.append(["seeds", *(str(entry.seeds) for entry in experiment.entries)])
    head, *body = columns if experiment.transpose else zip(*columns, strict=True)
    table = [f"| {' | '.join(map(_plain, row))} |" for row in (head, ["---"] * len(head), *body)]
    caveats = [line for caveat in results.caveats for line in (caveat, "")]
    return [f"## {_plain(experiment.title)}", "", *caveats, *table]


def _plain(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))
