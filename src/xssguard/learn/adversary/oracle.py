"""Ask a real browser where a value runs script."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

from playwright.async_api import async_playwright

from xssguard.errors import BrowserError
from xssguard.learn.adversary.browser import launch
from xssguard.learn.adversary.engines import Engine
from xssguard.learn.adversary.firefox_stage import FirefoxStage
from xssguard.learn.adversary.pages import UNKNOWN_FRAME, Trial
from xssguard.learn.adversary.pieces import Sample
from xssguard.learn.adversary.placements import FRAMEWORK_PLACEMENTS, FRAMEWORKS, PLACEMENTS
from xssguard.learn.adversary.run_cache import RunCache, default_folder
from xssguard.learn.adversary.stage import Stage
from xssguard.verdict import Context

FRAMES_PER_LOAD = 60
# The first must run, by way of a request and an event. The second must not.
CONTROLS = (
    Trial(PLACEMENTS[0], "<script src=//control.example></script><b onclick=control()>"),
    Trial(PLACEMENTS[0], "<b title='onclick=alert(1)'>&lt;script>alert(1)&lt;/script>"),
)
# Any code runs in a bare script, so running there says nothing of a value.
ENCLOSING_CONTEXTS = frozenset(Context) - {Context.SCRIPT}


@dataclass(frozen=True, slots=True)
class Outcome:
    """`stalled` holds the contexts where the value hung or destroyed its page: no answer."""

    ran: frozenset[Context] = frozenset()
    stalled: frozenset[Context] = frozenset()


class Oracle:
    """Use as a context manager. `patience` is how many seconds one value may hold a page.

    `frameworks` adds pages that run AngularJS and Vue, for the client-template context.
    """

    def __init__(
        self,
        cache: Path | None = None,
        patience: float = 10.0,
        *,
        engine: Engine = Engine.CHROMIUM,
        frameworks: bool = False,
    ) -> None:
        if frameworks and not all(map(Path.is_file, FRAMEWORKS.values())):
            raise BrowserError("The frameworks are missing. Install libjs-angularjs and libjs-vue.")
        self._engine = Engine(engine)
        self._placements = (*PLACEMENTS, *FRAMEWORK_PLACEMENTS) if frameworks else PLACEMENTS
        self._cache_folder = cache or default_folder()
        self._patience = patience
        self.frames_loaded = 0

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._await = stack.enter_context(asyncio.Runner()).run
            self._open_stage = self._start_engine(stack)
            self._stage = self._await(self._open_stage())
            stack.callback(lambda: self._await(self._stage.close()))
            self._cache = RunCache(self._cache_folder, f"{self._engine} {self.browser_version}")
            stack.callback(self._cache.close)
            self._check_controls()
            self._cleanup = stack.pop_all()
        return self

    def _start_engine(
        self, stack: ExitStack
    ) -> Callable[[], Coroutine[Any, Any, Stage | FirefoxStage]]:
        if self._engine is Engine.FIREFOX:
            return FirefoxStage.open
        playwright = self._await(async_playwright().start())
        stack.callback(lambda: self._await(playwright.stop()))
        browser = self._await(launch(playwright))
        stack.callback(lambda: self._await(browser.close()))
        return partial(Stage.open, browser)

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @property
    def browser_version(self) -> str:
        return self._stage.version

    def run(
        self, values: Iterable[str], contexts: Iterable[Context] = ENCLOSING_CONTEXTS
    ) -> list[Outcome]:
        wanted = frozenset(contexts)
        return self.run_each([(value, wanted) for value in values])

    def confirm(self, samples: Iterable[Sample]) -> list[bool]:
        """Whether each sample, once decoded, runs in the context that it was made for."""
        questions = [(sample.delivered, frozenset({sample.context})) for sample in samples]
        return [bool(outcome.ran) for outcome in self.run_each(questions)]

    def run_each(self, questions: Sequence[tuple[str, frozenset[Context]]]) -> list[Outcome]:
        plans = [
            [Trial(p, value) for p in self._placements if p.context in contexts and p.admits(value)]
            for value, contexts in questions
        ]
        results = {trial: self._cache.get(trial) for plan in plans for trial in plan}
        unknown = [trial for trial, ran in results.items() if ran is None]
        for start in range(0, len(unknown), FRAMES_PER_LOAD):
            found = self._settle(unknown[start : start + FRAMES_PER_LOAD])
            self._cache.put(found)
            results |= found
        return [
            Outcome(
                frozenset(trial.placement.context for trial in plan if results[trial]),
                frozenset(trial.placement.context for trial in plan if results[trial] is None),
            )
            for plan in plans
        ]

    def _settle(self, trials: Sequence[Trial]) -> dict[Trial, bool]:
        """Split a load that one sample spoilt, until that sample stands alone."""
        ran = self._load(trials)
        found = {trial: index in ran for index, trial in enumerate(trials)} if ran else {}
        if ran and UNKNOWN_FRAME not in ran:
            return found
        if len(trials) == 1:
            if ran is None:
                self._check_controls()
            return dict.fromkeys(found, True)
        open_cases = [trial for trial in trials if not found.get(trial)]
        # Each level of splitting waits out a hang again, so keep the levels few.
        size = 1 if len(open_cases) <= 8 else 8
        for start in range(0, len(open_cases), size):
            part = open_cases[start : start + size]
            found = {t: r for t, r in found.items() if t not in part} | self._settle(part)
        return found

    def _load(self, trials: Sequence[Trial], patience: float | None = None) -> set[int] | None:
        self.frames_loaded += len(trials)
        patience = patience or self._patience * (1 + len(trials) / FRAMES_PER_LOAD)
        ran = self._await(self._stage.perform([*trials, *CONTROLS], patience))
        if ran is not None and len(trials) in ran and len(trials) + 1 not in ran:
            return ran
        self._await(self._stage.close())
        self._stage = self._await(self._open_stage())
        return None

    def _check_controls(self) -> None:
        if self._load((), patience=60) is None:
            raise BrowserError(
                "The browser failed a control: a known attack did not run, or inert text did. "
                f"Its answers cannot be trusted. Check that {self._engine.title()} is up to date."
            )
