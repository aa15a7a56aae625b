"""A run's report for people: a line for each round, and a page with the learning curves."""

from pathlib import Path

from xssguard.federation.checks import describe_change
from xssguard.records.runs import RoundReport, RunReport

PAGE, CURVES = "report.md", "curves.png"


def round_line(entry: RoundReport) -> str:
    parts = [f"Round {entry.number}: {entry.outcome}"]
    if entry.number:
        parts += [f"{len(entry.contributed)} sites", f"{entry.bytes_sent:,} bytes sent"]
    parts.append(f"public AUC {entry.public_auc:.3f}")
    if entry.held_out_recall is not None:
        parts.append(f"held-out recall {entry.held_out_recall:.1%}")
    if entry.epsilon is not None:
        parts.append(f"ε {entry.epsilon:.2f}")
    dropped = "".join(f"; dropped {name} ({why})" for name, why in sorted(entry.dropped.items()))
    return ", ".join(parts) + dropped


def candidate_lines(report: RunReport) -> list[str]:
    lines = [f"Checks: {describe_change(report.before, report.after)}."] if report.after else []
    if report.offered_to:
        lines.append(
            f"Offered to {len(report.offered_to)} sites, each of which decides for itself."
        )
    return lines


def write_page(folder: Path, report: RunReport) -> None:
    _draw_curves(folder / CURVES, report)
    rounds = [
        f"| {r.number} | {r.outcome} | {len(r.contributed)} | {len(r.dropped)} | {r.bytes_sent:,} "
        f"| {r.float32_bytes:,} | {r.public_loss:.3f} | {r.public_auc:.3f} | {_shown(r.epsilon)} |"
        for r in report.rounds
    ]
    sites = [
        f"| {name} | {s.declared_values:,} | {s.bytes_sent:,} | {s.bytes_received:,} "
        f"| {_shown(s.epsilon)} | {s.delta or '-'} |"
        for name, s in sorted(report.sites.items())
    ]
    # A refusal is a site's own text, so it goes in an indented block, on one line.
    dropped = [
        f"    round {r.number}, {name}: {why!a}"
        for r in report.rounds
        for name, why in sorted(r.dropped.items())
    ]
    lines = [
        f"# Run {report.name}",
        "",
        f"{report.state.capitalize()}: {report.rounds_done} of {report.planned_rounds} rounds.",
        *filter(None, [report.note]),
        f"Started from `{report.start_model}`. Candidate: `{report.candidate or 'none'}`.",
        *candidate_lines(report),
        "",
        f"![Learning curves]({CURVES})",
        "",
        "## Rounds",
        "",
        "| round | outcome | sites | dropped | bytes sent | as float32 | public loss | public AUC "
        "| highest ε |",
        "|---" * 9 + "|",
        *rounds,
        "",
        "## Sites",
        "",
        "ε is the most that any value at a site has paid. A dash means that no bound holds.",
        "",
        "| site | declared values | bytes sent | bytes received | ε | δ |",
        "|---" * 6 + "|",
        *sites,
        "",
        "## Sites dropped",
        "",
        *(dropped or ["None."]),
    ]
    (folder / PAGE).write_text("\n".join(lines) + "\n", "utf-8")


def _shown(epsilon: float | None) -> str:
    return "-" if epsilon is None else f"{epsilon:.2f}"


def _draw_curves(path: Path, report: RunReport) -> None:
    from matplotlib.figure import Figure

    titles = {
        "public_loss": "Loss on public checks",
        "public_auc": "AUC on public checks",
        "held_out_recall": "Held-out recall",
        "epsilon": "Highest ε",
    }
    curves = {
        title: points
        for key, title in titles.items()
        if (points := {r.number: y for r in report.rounds if (y := getattr(r, key)) is not None})
    }
    figure = Figure(figsize=(3.6 * len(curves), 3), layout="constrained")
    for place, (title, points) in enumerate(curves.items(), 1):
        axes = figure.add_subplot(1, len(curves), place)
        axes.plot(list(points), list(points.values()), marker="o")
        axes.set(title=title, xlabel="round")
        axes.locator_params(axis="x", integer=True)
    figure.savefig(path)
