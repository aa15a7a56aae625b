"""What every page needs: the database, the detector and the folder of runs."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated

from fastapi import Depends, Request

from xssguard.alerts.browser.limits import Throttle
from xssguard.console.quota import Quota
from xssguard.console.store.database import Database
from xssguard.detect.bundle import TEACHER_NETWORK, Bundle
from xssguard.detect.detector import analyse_value
from xssguard.detect.model.scorer import Scorer
from xssguard.guard import Guard
from xssguard.limits import Budget, Limits, OutOfWorkError
from xssguard.policy.config import Config
from xssguard.policy.field_types import FieldType


@dataclass
class Site:
    database: Database
    guard: Guard
    bundle: Bundle
    runs: Path
    throttle: Throttle = field(default_factory=Throttle)
    quota: Quota = field(default_factory=Quota)

    @cached_property
    def _teacher(self) -> Scorer | None:
        has_teacher = TEACHER_NETWORK in self.bundle.manifest.files
        return Scorer(self.bundle, TEACHER_NETWORK) if has_teacher else None

    @cached_property
    def typed_guards(self) -> dict[FieldType, Guard]:
        """Their `check` judges a value as one of that type."""
        return {
            each: Guard(Config(fields={"value": each}), self.bundle.path)
            for each in (FieldType.HTML, FieldType.MARKDOWN, FieldType.TEXT)
        }

    def second_opinion(self, text: str) -> float | None:
        """The teacher's highest score; 0 if the gate passes the text, None if it has no opinion."""
        if self._teacher is None or not text:
            return None
        budget = Budget(Limits().work)
        try:
            windows = {
                (window.tokens, window.signs)
                for _, analysis in analyse_value(text, budget)
                if analysis
                for window in analysis.windows()
            }
        except OutOfWorkError:
            return None
        return max(self._teacher.score(list(windows))) if windows else 0.0


async def _site(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


TheSite = Annotated[Site, Depends(_site)]
