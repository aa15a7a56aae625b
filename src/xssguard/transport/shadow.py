"""Try the model that `[model] shadow` names on live traffic. Its verdicts change nothing."""

import os
import time
from collections.abc import Callable
from pathlib import Path

from xssguard.alerts.describe import describe_finding
from xssguard.alerts.notices import cause, notice, trace
from xssguard.guard import Guard
from xssguard.records.shadow import Trial, trial_file
from xssguard.verdict import Verdict

_QUIET_SECONDS = 60
# For each worker and model. Past it, differences are only counted.
_MOST_EXAMPLES = 100


class Shadow:
    """Requests only count here. `keep_up`, on the reloading thread, reads and writes."""

    def __init__(self) -> None:
        self._guard: Guard | None = None
        self._loaded: object = None
        self._trial = Trial(model="")
        self._written, self._examples_left = -float("inf"), 0

    def count(self) -> None:
        if self._guard:
            self._trial.requests += 1

    def compare(self, verdict: Verdict, judge: Callable[[Guard], Verdict]) -> None:
        # Two models can differ only where a network was asked, and then the score is not 0 or 1.
        if (guard := self._guard) and 0 < verdict.score < 1:
            try:
                self._note(verdict, judge(guard))
            except Exception as error:
                notice(f"The shadow model failed with {trace(error)}")

    def _note(self, verdict: Verdict, other: Verdict) -> None:
        trial = self._trial
        if other.is_attack == verdict.is_attack:
            return
        trial.newly_flagged += other.is_attack
        trial.newly_passed += verdict.is_attack
        if self._examples_left:
            self._examples_left -= 1
            found = describe_finding((other if other.is_attack else verdict).findings[0])
            text = found.excerpt.match if found.excerpt else "(withheld)"
            trial.examples.append(
                f"{'flags' if other.is_attack else 'passes'} {found.field}: {text}"
            )

    def keep_up(self, serving: Guard) -> None:
        folder = serving.config.model.shadow
        try:
            status = folder.stat() if folder and folder.exists() else None
            loaded = status and (
                status.st_ino,
                status.st_mtime_ns,
                serving.config,
                serving.model_id,
            )
            if loaded != self._loaded:
                self._loaded, self._guard = loaded, None
                if loaded:
                    self._begin(Guard(serving.config, folder))
            elif folder and self._guard:
                self._write(trial_file(folder))
        except Exception as error:
            notice(f"The shadow model is not being tried: {cause(error)}")

    def _begin(self, guard: Guard) -> None:
        self._trial = Trial(model=guard.model_id)
        self._guard, self._written, self._examples_left = guard, -float("inf"), _MOST_EXAMPLES

    def _write(self, path: Path) -> None:
        trial = self._trial
        if trial.requests and (trial.examples or time.monotonic() - self._written > _QUIET_SECONDS):
            with open(
                path, "ab", 0, opener=lambda name, flags: os.open(name, flags, 0o640)
            ) as file:
                self._trial, self._written = Trial(model=trial.model), time.monotonic()
                file.write(trial.to_line())
