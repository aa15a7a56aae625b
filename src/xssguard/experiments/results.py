"""An experiment's figures: one for each row, column and seed."""

import json
from dataclasses import asdict, dataclass, field
from typing import Self

import numpy as np

from xssguard.experiments import measures
from xssguard.experiments.definitions import TRAINING, Entry, Experiment
from xssguard.experiments.formats import FORMAT_VERSION
from xssguard.experiments.training import History
from xssguard.experiments.trials import Laboratory, Scored, Subject


@dataclass
class Run:
    """One seed of one row. `figures` are in their columns' units."""

    trial: str
    history: History
    figures: dict[str, float | None] = field(default_factory=dict)
    scored: dict[str, Scored] = field(default_factory=dict)

    @classmethod
    def measure(cls, experiment: Experiment, entry: Entry, subject: Subject) -> Self:
        run = cls(subject.folder.name, subject.history())
        for name, measure in map(str.split, (*experiment.columns, *experiment.plots)):
            if name != TRAINING and measure not in measures.PERCENTILES and name not in run.scored:
                run.scored[name] = subject.scored(name, entry.sample)
        for column in experiment.columns:
            name, measure = column.split()
            if name == TRAINING:
                figure = measures.OF_TRAINING[measure](run.history)
            elif measure in measures.PERCENTILES:
                times = subject.timed(name, entry.sample, entry.timed).microseconds
                figure = float(np.percentile(times, measures.PERCENTILES[measure]))
            else:
                figure = measures.value(measures.OF_SCORES[measure](run.scored[name]))
            run.figures[column] = figure and figure * measures.UNITS[measure].scale
        return run


@dataclass(frozen=True)
class Results:
    experiment: Experiment
    rows: list[tuple[Entry, list[Run]]]
    caveats: list[str]

    @classmethod
    def gather(cls, experiment: Experiment, laboratory: Laboratory, caveats: list[str]) -> Self:
        rows = []
        for entry in experiment.entries:
            subjects = (Subject(laboratory, trial, entry.lists) for trial in entry.trials())
            rows.append((entry, [Run.measure(experiment, entry, each) for each in subjects]))
        return cls(experiment, rows, caveats)

    def to_json(self) -> str:
        rows = [
            {"settings": entry.model_dump(), "seeds": [_record(run) for run in runs]}
            for entry, runs in self.rows
        ]
        head = {"format_version": FORMAT_VERSION, "title": self.experiment.title}
        return json.dumps(head | {"caveats": self.caveats, "rows": rows}, indent=1)


def _record(run: Run) -> dict[str, object]:
    return {
        "trial": run.trial,
        "figures": run.figures,
        "counts": {name: asdict(measures.confusion(scored)) for name, scored in run.scored.items()},
        "training": run.history.model_dump(exclude={"format_version"}),
    }
