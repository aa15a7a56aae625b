"""ROC curves and confusion matrices, drawn with no display."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, NullFormatter
from sklearn.metrics import roc_curve

from xssguard.learn.evaluation.metrics import Confusion
from xssguard.learn.evaluation.outcomes import Outcome, by_source
from xssguard.learn.evaluation.report import Report

MAX_SOURCE_CURVES = 8
MAX_NAME_LENGTH = 40
PERCENT = FuncFormatter(lambda share, _: f"{share * 100:g}%")


def draw_pictures(report: Report, outcomes: Sequence[Outcome], folder: Path) -> list[Path]:
    """Write confusion.png, and roc.png if there are rows of both labels."""
    pictures = {folder / "confusion.png": confusion_figure(report.overall.confusion)}
    if report.overall.auc:
        pictures[folder / "roc.png"] = roc_figure(report, outcomes)
    else:
        # An earlier run's curve would pass for this one's.
        (folder / "roc.png").unlink(missing_ok=True)
    for path, figure in pictures.items():
        figure.suptitle(f"Model {_plain(report.model_id)}")
        figure.savefig(path, dpi=150)
    return list(pictures)


def confusion_figure(counts: Confusion) -> Figure:
    """Shaded by each label's share, so that a rare label shows as clearly as a common one."""
    cells = np.array([[counts.caught, counts.missed], [counts.false_alarms, counts.passed]])
    totals = cells.sum(axis=1)
    shares = cells / np.maximum(totals, 1)[:, None]
    figure = Figure(figsize=(5, 4.5), layout="constrained")
    axes = figure.subplots()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), share in np.ndenumerate(shares):
        text = f"{cells[row, column]:,}\n{share:.2%}" if totals[row] else "no rows"
        colour = "white" if share > 0.55 else "black"
        axes.text(column, row, text, ha="center", va="center", color=colour, size=13)
    axes.set_xticks([0, 1], ["flagged", "not flagged"])
    axes.set_yticks([0, 1], ["XSS", "benign"])
    axes.set(xlabel="Verdict", ylabel="Label")
    return figure


def roc_figure(report: Report, outcomes: Sequence[Outcome]) -> Figure:
    """False alarms run on a logarithmic axis: all that matters happens below 1%."""
    figure = Figure(figsize=(7, 5), layout="constrained")
    axes = figure.subplots()
    curves = {"all rows": _draw_curve(axes, outcomes, color="black", linewidth=2)}
    sources = by_source(outcomes)
    mixed = [name for name, part in sources.items() if len({o.label for o in part}) == 2]
    mixed.sort(key=lambda name: -len(sources[name]))
    for name in mixed[:MAX_SOURCE_CURVES] if len(sources) > 1 else ():
        label = f"{_plain(name)} ({report.sources[name].benign:,} benign rows)"
        curves[label] = _draw_curve(axes, sources[name], linewidth=1)
    counts = report.overall.confusion
    point = (counts.false_alarms / counts.benign, counts.caught / counts.attacks)
    (curves["the model's threshold"],) = axes.plot(*point, "o", color="crimson", clip_on=False)
    # Linear below one false alarm, so that zero has a place.
    axes.set_xscale("symlog", linthresh=10 ** -np.ceil(np.log10(counts.benign)), linscale=0.5)
    axes.set(xlim=(0, 1), ylim=(0, 1.02), ylabel=f"Recall ({counts.attacks:,} attacks)")
    axes.set_xlabel(f"False alarms ({counts.benign:,} benign rows)")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PERCENT)
        axis.set_minor_formatter(NullFormatter())
    axes.grid(alpha=0.3)
    axes.legend(curves.values(), curves.keys(), loc="lower right")
    return figure


def _draw_curve(
    axes: Axes, outcomes: Sequence[Outcome], linewidth: float, color: str | None = None
) -> Line2D:
    labels, scores = [o.label for o in outcomes], [o.score for o in outcomes]
    false_alarms, recall, _ = roc_curve(labels, scores, drop_intermediate=False)
    # Steps, not slopes: no threshold reaches a point between two tied groups.
    return axes.step(false_alarms, recall, where="post", linewidth=linewidth, color=color)[0]


def _plain(name: str) -> str:
    """Matplotlib reads `$…$` as mathematics, and its font lacks most scripts."""
    return name[:MAX_NAME_LENGTH].encode("unicode_escape").decode().replace("$", r"\$")
