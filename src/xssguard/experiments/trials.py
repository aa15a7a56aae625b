"""Train and measure each model once. What is measured is kept, so that a run can resume."""

import hashlib
import time
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import cycle, islice
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from xssguard.errors import InputError
from xssguard.experiments import detectors
from xssguard.experiments.cache import kept
from xssguard.experiments.cases import OWN_PARTS, Cases
from xssguard.experiments.formats import FORMAT_VERSION
from xssguard.experiments.models import PRODUCT
from xssguard.experiments.settings import Trial
from xssguard.experiments.sources import Sources
from xssguard.experiments.splits import Parts, draw
from xssguard.experiments.training import History, Say, train
from xssguard.federation.storage import read_model
from xssguard.guard import Guard
from xssguard.learn.data.cleaning import clean_rows
from xssguard.records.rows import Row

Record = TypeVar("Record", bound=BaseModel)

_WARM_UP_ROWS = 20


class Scored(BaseModel):
    """A score above zero flags its row."""

    format_version: int = FORMAT_VERSION
    labels: list[int]
    scores: list[float]


class Timed(BaseModel):
    format_version: int = FORMAT_VERSION
    distinct_rows: int
    microseconds: list[int]


class Laboratory:
    """What trials share. Nothing is read until a result is missing."""

    def __init__(self, sources: Sources, folder: Path, say: Say) -> None:
        self.sources, self.folder, self.say = sources, folder, say
        self._cases: dict[tuple[str, ...], Cases] = {}
        self._data: dict[tuple[object, ...], Parts] = {}

    @cached_property
    def guard(self) -> Guard:
        return Guard()

    def cases(self, trial: Trial) -> Cases:
        if (names := tuple(trial.sources)) not in self._cases:
            self._cases[names] = Cases(self.sources, names)
        return self._cases[names]

    def data(self, trial: Trial) -> Parts:
        key = (*trial.sources, trial.rows, trial.test_share, trial.seed, trial.cleaned)
        if key not in self._data:
            data = draw(self.cases(trial).parts, trial.rows, trial.test_share, trial.seed)
            if not all(data):
                names = ", ".join(trial.sources)
                raise InputError(f"{names}: too few attacks or benign rows to split.")
            self._data[key] = data._replace(train=_clean(data.train)) if trial.cleaned else data
        return self._data[key]


def _clean(rows: Sequence[Row]) -> list[Row]:
    """Only training rows are cleaned: dropping hard attacks from a test would flatter a model."""
    return [row for row in clean_rows(rows, generated=len(rows) // 4)[0] if not row.doubtful]


class Subject:
    """One trial's model. With `lists`, a list of hostile hosts joins it."""

    def __init__(self, laboratory: Laboratory, trial: Trial, lists: bool = False) -> None:
        self._lab, self.trial, self._lists = laboratory, trial, lists
        product = laboratory.guard.model_id if trial.model == PRODUCT else ""
        identity = f"{laboratory.sources.identity} {product} {trial.model_dump_json()}"
        digest = hashlib.sha256(identity.encode()).hexdigest()[:12]
        self.folder = laboratory.folder / f"{trial.model}-{digest}"

    def history(self) -> History:
        if self.trial.model == PRODUCT:
            return History()
        return self._kept("history", History, lambda: self._trained[1])

    def scored(self, name: str, most: int) -> Scored:
        def score() -> Scored:
            rows = self._rows(name, most)
            return Scored(labels=[row.label for row in rows], scores=self._detect(rows).tolist())

        return self._kept(self._file_name("scores", name, most), Scored, score)

    def timed(self, name: str, most: int, count: int) -> Timed:
        """Wall-clock time for one row at a time. Too few rows are gone through again."""

        def measure() -> Timed:
            rows, detect = self._rows(name, most)[:count], self._detect
            spent = []
            for row in (*rows[:_WARM_UP_ROWS], *islice(cycle(rows), count)):
                began = time.perf_counter_ns()
                detect([row])
                spent.append((time.perf_counter_ns() - began) // 1000)
            return Timed(distinct_rows=len(rows), microseconds=spent[-count:])

        return self._kept(self._file_name(f"times-{count}", name, most), Timed, measure)

    def _file_name(self, kind: str, name: str, most: int) -> str:
        size = "" if name in OWN_PARTS else f"-{most}"
        return f"{kind}-{name.replace(':', '-')}{size}{'-lists' if self._lists else ''}"

    def _kept(self, name: str, kind: type[Record], make: Callable[[], Record]) -> Record:
        def run() -> bytes:
            self._lab.say(f"{self.folder.name}, seed {self.trial.seed}: {name}")
            return make().model_dump_json().encode()

        return read_model(kept(self.folder / f"{name}.json", run), kind)

    def _rows(self, name: str, most: int) -> Sequence[Row]:
        if name in OWN_PARTS:
            own: list[Row] = getattr(self._lab.data(self.trial), OWN_PARTS[name])
            return own
        if not (rows := self._lab.cases(self.trial).sample(name, most)):
            raise InputError(f"The set {name} has no rows that the model has not seen.")
        return rows

    @cached_property
    def _trained(self) -> tuple[detectors.TextScorer, History]:
        data = self._lab.data(self.trial)
        return train(self.trial, data, self.folder, self._lab.say)

    @cached_property
    def _detect(self) -> detectors.Detector:
        if self.trial.model == PRODUCT:
            return detectors.by_guard(self._lab.guard)
        score = self._trained[0]
        if self._lists:
            hosts = detectors.hostile_hosts(self._lab.data(self.trial).train)
            score = detectors.with_lists(score, hosts)
        return detectors.by_field(score)
