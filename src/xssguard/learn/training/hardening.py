"""Search for our own model's mistakes, train on them, and repeat."""

import hashlib
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from pathlib import Path

from xssguard.detect.bundle import MANIFEST, Bundle
from xssguard.detect.gate import is_inert
from xssguard.detect.model.amending import copy_bundle
from xssguard.errors import TrainingError
from xssguard.guard import Guard
from xssguard.learn.adversary.choices import Choices
from xssguard.learn.adversary.engines import Engine
from xssguard.learn.adversary.gan import ChoiceGan
from xssguard.learn.adversary.oracle import Oracle
from xssguard.learn.adversary.pieces import Sample
from xssguard.learn.adversary.samples import attack_row
from xssguard.learn.adversary.search import Escape, search_escapes, search_false_alarms
from xssguard.learn.adversary.transformations import (
    ALL_FAMILIES,
    TRAINING_FAMILIES,
    random_steps,
    transform,
)
from xssguard.learn.adversary.validity import still_work, working_attacks
from xssguard.learn.data.files import read_rows, write_rows
from xssguard.learn.training.examples import Example, encode, to_examples
from xssguard.learn.training.hardening_report import Report, Round
from xssguard.learn.training.loop import Progress, silent
from xssguard.learn.training.pipeline import Lessons, Plan, prepare, train_bundle
from xssguard.learn.training.training_set import TrainingSet
from xssguard.records.rows import Row

ROUNDS = "rounds"
_SIBLINGS = 20
_REPEATS = 4
_REPLAYED_ADVERSARIAL = 20_000
_FALSE_ALARM_QUERIES = 10
_SEEDS_AT_ONCE = 25


@dataclass(frozen=True, kw_only=True)
class Effort:
    """Each round searches from `attacks` working attacks, with `queries` verdicts for each."""

    rounds: int = 2
    attacks: int = 200
    queries: int = 100
    browser: Engine = Engine.CHROMIUM


class Hardening:
    """Every finished step is on disk under `out`, so the same run can go on after a stop."""

    def __init__(
        self,
        training_set: Callable[[], TrainingSet],
        start: Bundle,
        plan: Plan,
        effort: Effort,
        oracle: Oracle,
        out: Path,
        progress: Progress = silent,
    ) -> None:
        self._gather, self._start, self._plan, self._effort = training_set, start, plan, effort
        self._oracle, self._out, self._progress = oracle, out, progress
        self._seed = plan.schedule(plan.model).seed

    def run(self) -> Report:
        settings = f"{self._effort.attacks} attacks, {self._effort.queries} queries"
        if self._effort.browser is not Engine.CHROMIUM:
            settings += f", {self._effort.browser}"
        report = Report.resume(self._out, self._start.model_id, f"{settings}, seed {self._seed}")
        if self._effort.rounds:
            self._claim(report)
        for number in range(len(report.rounds), self._effort.rounds + 1):
            report.rounds.append(self._round(number))
            report.save(self._out)
        copy_bundle(self._bundle_after(self._effort.rounds), self._out)
        return report

    def _claim(self, report: Report) -> None:
        """What an earlier run found and trained is taken up only for the same data and settings."""
        plan = (sorted(self._plan.overrides.items()), self._plan.false_alarm_rate)
        run = (report.started_from, report.settings, plan, self._training_set.fingerprint())
        fingerprint = hashlib.sha256(repr(run).encode()).hexdigest()
        if (self._out / ROUNDS).exists() and report.trained_with != fingerprint:
            raise TrainingError(
                f"{self._out} holds a run with other data or settings. Repeat that run's command "
                "to resume it, or name another folder."
            )
        if report.trained_with != fingerprint:
            report.trained_with = fingerprint
            if report.rounds:
                report.save(self._out)

    def _bundle_after(self, number: int) -> Bundle:
        return Bundle.load(self._out / ROUNDS / str(number)) if number else self._start

    def _round(self, number: int) -> Round:
        """Round 0 only measures the starting model."""
        found: list[Row] = []
        if number:
            previous = self._bundle_after(number - 1)
            if not self._found_file(number).exists():
                self._found_file(number).parent.mkdir(parents=True, exist_ok=True)
                write_rows(self._found_file(number), self._search(previous, number))
            found = list(read_rows(self._found_file(number)))
            if not (self._out / ROUNDS / str(number) / MANIFEST).exists():
                self._train(previous, number)
        bundle = self._bundle_after(number)
        # New attacks each time, and every family, so the rate is no memory of what was trained on.
        seeds = working_attacks(self._effort.attacks, self._oracle, self._draw("measure", number))
        escapes = self._escapes(seeds, bundle, ALL_FAMILIES, f"round {number}: measuring")
        return Round(
            model_id=bundle.model_id,
            escapes_trained_on=sum(row.group == "escape" for row in found),
            false_alarms_trained_on=sum(not row.label for row in found),
            attacks=len(seeds),
            escaped=len(escapes),
            escaped_by_held_out=sum(
                not set(escape.sample.transformations) <= set(TRAINING_FAMILIES)
                for escape in escapes
            ),
        )

    def _found_file(self, number: int) -> Path:
        return self._out / ROUNDS / f"found-{number}.jsonl"

    def _draw(self, purpose: str, number: int) -> int:
        return random.Random(f"{purpose} {self._seed} {number}").getrandbits(48)

    def _escapes(
        self, seeds: list[Sample], bundle: Bundle, families: Sequence[str], stage: str
    ) -> list[Escape]:
        judge, queries = Guard(model=bundle.path).check, self._effort.queries
        escapes = []
        for first in range(0, len(seeds), _SEEDS_AT_ONCE):
            some = seeds[first : first + _SEEDS_AT_ONCE]
            seed = self._draw(stage, first)
            escapes += search_escapes(some, judge, self._oracle, queries, families, seed)
            self._progress(stage, first + len(some), len(seeds))
        return escapes

    def _search(self, bundle: Bundle, number: int) -> list[Row]:
        seed, stage = self._draw("search", number), f"round {number}: searching"
        seeds = working_attacks(self._effort.attacks, self._oracle, seed)
        escapes = self._escapes(seeds, bundle, TRAINING_FAMILIES, stage)
        if escapes:
            # The GAN learns what the weak attacks have in common, and makes more like them.
            gan = ChoiceGan([escape.seed for escape in escapes], seed=seed)
            alike = gan.synthesise(self._effort.attacks // 2, seed)
            alike = list(compress(alike, still_work(alike, self._oracle)))
            escapes += self._escapes(alike, bundle, TRAINING_FAMILIES, f"{stage} from the GAN")
        rows = [replace(attack_row(escape.sample), group="escape") for escape in escapes]
        rows += map(attack_row, self._siblings(escapes, Choices(f"siblings {seed}")))
        doubted = [
            row for row in self._training_set.clean if not row.label and not is_inert(row.text)
        ]
        doubted = random.Random(seed).sample(doubted, min(len(doubted), 5 * self._effort.attacks))
        judge = Guard(model=bundle.path).check
        return rows + search_false_alarms(doubted, judge, _FALSE_ALARM_QUERIES, seed)

    def _siblings(self, escapes: list[Escape], c: Choices) -> list[Sample]:
        """Other forms of each weak attack, so that its kind is learned and not its spelling."""
        siblings = [
            transform(escape.seed, random_steps(c, TRAINING_FAMILIES, c.randint(1, 5)))
            for escape in escapes
            for _ in range(_SIBLINGS)
        ]
        return [sibling for sibling in siblings if sibling.is_attack_if_it_runs]

    @cached_property
    def _training_set(self) -> TrainingSet:
        return self._gather()

    @cached_property
    def _lessons(self) -> Lessons:
        training_set = self._training_set
        kept = min(len(training_set.adversarial), _REPLAYED_ADVERSARIAL)
        replayed = random.Random(self._seed).sample(training_set.adversarial, kept)
        return prepare(replace(training_set, adversarial=replayed), self._seed, self._progress)

    def _train(self, previous: Bundle, number: int) -> None:
        found: list[Example] = []
        for earlier in range(1, number + 1):
            found += to_examples(map(encode, read_rows(self._found_file(earlier))))
        lessons = replace(self._lessons, adversarial=self._lessons.adversarial + found * _REPEATS)
        model, teacher = previous.manifest.model, previous.manifest.teacher or self._plan.teacher
        train_bundle(
            lessons,
            replace(self._plan, model=model, teacher=teacher, start=previous),
            self._out / ROUNDS / str(number),
            lambda stage, done, total: self._progress(f"round {number}: {stage}", done, total),
        )
