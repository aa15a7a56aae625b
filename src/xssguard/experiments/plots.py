"""An experiment's results as pictures. ROC curves and confusion matrices show the first seed."""

import math
from collections.abc import Iterator
from pathlib import Path

from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from xssguard.experiments import measures
from xssguard.experiments.results import Results
from xssguard.experiments.tables import heading
from xssguard.learn.evaluation.pictures import PERCENT, confusion_figure

_PANELS_ACROSS = 4
# Ten strong colours, and then their pale twins.
_COLOURS = [colormaps["tab20"](index) for index in (*range(0, 20, 2), *range(1, 20, 2))]


def draw_plots(results: Results, folder: Path) -> None:
    # A label may hold `$`, which Matplotlib would read as mathematics.
    with rc_context({"text.parse_math": False}):
        for name, figure in _figures(results):
            figure.savefig(folder / f"{name}.png", dpi=100)


def _figures(results: Results) -> Iterator[tuple[str, Figure]]:
    yield "columns", _columns(results)
    for name, kind in map(str.split, results.experiment.plots):
        if kind == "confusion":
            entry, runs = results.rows[0]
            figure = confusion_figure(measures.confusion(runs[0].scored[name]))
            figure.suptitle(f"{entry.label}: {name}")
        else:
            figure = Figure(figsize=(7.5, 4), layout="constrained")
            axes = figure.subplots()
            axes.set_prop_cycle(color=_COLOURS)
            axes.grid(alpha=0.3)
            axes.yaxis.set_major_formatter(PERCENT)
            if kind == "ROC":
                _draw_roc(axes, results, name)
            else:
                _draw_learning(axes, results)
            if axes.lines:
                figure.legend(loc="outside right upper", fontsize="small", frameon=False)
        yield f"{name.replace(':', '-')}-{kind.lower()}", figure


def _columns(results: Results) -> Figure:
    """A panel for each column, and a dot for each seed."""
    columns, labels = results.experiment.columns, [entry.label for entry, _ in results.rows]
    across = min(len(columns), _PANELS_ACROSS)
    down = math.ceil(len(columns) / across)
    size = (2.5 + 2.2 * across, down * (0.9 + 0.25 * len(labels)))
    figure = Figure(figsize=size, layout="constrained")
    for number, column in enumerate(columns):
        axes = figure.add_subplot(down, across, number + 1)
        for place, (_, runs) in enumerate(results.rows):
            known = [value for run in runs if (value := run.figures[column]) is not None]
            axes.plot(known, [place] * len(known), "o", color=_COLOURS[0], alpha=0.6)
        axes.set_yticks(range(len(labels)), [""] * len(labels) if number % across else labels)
        axes.set_ylim(len(labels) - 0.5, -0.5)
        axes.set_title(heading(column), fontsize="small")
        axes.locator_params("x", nbins=4)
        axes.grid(alpha=0.3)
    return figure


def _draw_roc(axes: Axes, results: Results, name: str) -> None:
    for entry, runs in results.rows:
        scored = runs[0].scored[name]
        if len(set(scored.labels)) == 2:
            false_alarms, recall, _ = roc_curve(scored.labels, scored.scores)
            axes.step(false_alarms, recall, where="post", label=entry.label)
    # Linear near zero, so that no false alarms has a place.
    axes.set_xscale("symlog", linthresh=1e-3, linscale=0.5)
    axes.xaxis.set_major_formatter(PERCENT)
    # On the split, all that differs lies in the top few points of recall.
    axes.set(xlim=(0, 1), xlabel=f"False alarms ({name})", ylabel="Recall")
    axes.set_ylim(0.95 if name == "split" else 0, 1.002)


def _draw_learning(axes: Axes, results: Results) -> None:
    for entry, runs in results.rows:
        if curve := runs[0].history.curve:
            scores = [measures.value(point.confusion.f1) or 0 for point in curve]
            axes.plot([point.seconds for point in curve], scores, ".-", label=entry.label)
    axes.set(xlabel="CPU seconds of training", ylabel="F1 on validation rows")
    axes.set_ylim(max(0.9, axes.get_ylim()[0]), 1.002)
