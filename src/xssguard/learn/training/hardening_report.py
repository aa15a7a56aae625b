"""The escape rate after each round of hardening, as a file, a table and a plot."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from xssguard.atomic import write_atomically
from xssguard.errors import TrainingError
from xssguard.learn.evaluation.metrics import Estimate, proportion

FORMAT_VERSION = 1
REPORT = "hardening.json"
PLOT = "hardening.png"


@dataclass(frozen=True, kw_only=True)
class Round:
    """`escaped_by_held_out` counts the escapes that use a family which training never sees."""

    model_id: str
    escapes_trained_on: int
    false_alarms_trained_on: int
    attacks: int
    escaped: int
    escaped_by_held_out: int

    @property
    def escape_rate(self) -> Estimate:
        return proportion(self.escaped, self.attacks) or Estimate(0.0, 0.0, 1.0)


@dataclass
class Report:
    """`trained_with` is a fingerprint of the data and the training settings."""

    started_from: str
    settings: str
    trained_with: str = ""
    rounds: list[Round] = field(default_factory=list)
    format_version: int = FORMAT_VERSION

    @classmethod
    def resume(cls, folder: Path, started_from: str, settings: str) -> Self:
        path = folder / REPORT
        if not path.exists():
            return cls(started_from, settings)
        try:
            saved = json.loads(path.read_bytes())
            if saved["format_version"] != FORMAT_VERSION:
                raise TrainingError(f"{path} comes from a newer release. Name another folder.")
            report = cls(**saved | {"rounds": [Round(**each) for each in saved["rounds"]]})
        except (ValueError, TypeError, KeyError) as error:
            raise TrainingError(f"{path} is damaged ({error}). Name another folder.") from error
        if (report.started_from, report.settings) != (started_from, settings):
            raise TrainingError(
                f"{folder} holds a run from {report.started_from} with {report.settings}. Repeat "
                "that run's command to resume it, or name another folder."
            )
        return report

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._figure().savefig(folder / PLOT, dpi=120)
        write_atomically(folder / REPORT, json.dumps(asdict(self), indent=2).encode() + b"\n")

    def lines(self) -> list[str]:
        lines = ["round  trained on (escapes, false alarms)  escaped  by held-out  rate (95%)"]
        for number, each in enumerate(self.rounds):
            rate = each.escape_rate
            trained = f"{each.escapes_trained_on}, {each.false_alarms_trained_on}"
            lines.append(
                f"{number:>5}  {trained:>34}  {f'{each.escaped}/{each.attacks}':>7}  "
                f"{each.escaped_by_held_out:>11}  {rate.value:.1%} ({rate.low:.1%}-{rate.high:.1%})"
            )
        return lines

    def _figure(self) -> Figure:
        figure = Figure(figsize=(6, 3.6), layout="constrained")
        axes = figure.subplots()
        numbers, rates = range(len(self.rounds)), [each.escape_rate for each in self.rounds]
        errors = [[r.value - r.low for r in rates], [r.high - r.value for r in rates]]
        axes.errorbar(
            numbers, [r.value for r in rates], errors, fmt="o-", capsize=4, label="any family"
        )
        held_out = [each.escaped_by_held_out / each.attacks for each in self.rounds]
        axes.plot(numbers, held_out, "s--", label="with a held-out family")
        axes.set(xlabel="round", ylabel="working attacks that escaped", title=self.settings)
        axes.set_ylim(bottom=0)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.legend()
        return figure
