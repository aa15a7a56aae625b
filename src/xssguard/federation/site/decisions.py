"""A site's own record of its candidates. A later line about a candidate replaces the earlier."""

import json
from datetime import datetime
from typing import Literal

from xssguard.federation.errors import FederationError
from xssguard.federation.folders import SiteFolder
from xssguard.federation.protocol.settings import Strict
from xssguard.federation.storage import FORMAT_VERSION, validated


class Decision(Strict):
    """With a `refusal`, the site's checks turned it down, whatever `step` says.

    `lessons` are those that it adds, and `left_out` those that flagged the site's honest values.
    `newly_flagged` counts unreviewed values and logged requests that now pass, and would not.
    """

    format_version: int = FORMAT_VERSION
    time: datetime
    candidate: str
    refusal: str | None
    threshold: float
    calibrated: bool
    results: dict[str, int]
    previous_results: dict[str, int]
    run: str = ""
    step: Literal["shadow", "installed", "rejected", "replaced"] = "installed"
    replaces_network: bool = False
    lessons: tuple[str, ...] = ()
    digests: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()
    newly_flagged: int = 0

    @property
    def is_in_shadow(self) -> bool:
        return self.step == "shadow" and not self.refusal

    def __str__(self) -> str:
        name = f"{self.candidate}, from {self.run}" if self.run else self.candidate
        if self.refusal:
            return f"Refused {name}: {self.refusal}."
        outcome = {
            "shadow": "In shadow, awaiting approval:",
            "installed": "Installed",
            "rejected": "Rejected",
            "replaced": "A newer candidate replaced",
        }
        whose = f", with its own threshold of {self.threshold:.4f}" if self.calibrated else ""
        return f"{outcome[self.step]} {name}{whose}."


def record_decision(site: SiteFolder, decision: Decision) -> None:
    with site.decisions.open("a", encoding="utf-8") as file:
        file.write(decision.model_dump_json() + "\n")


def read_decisions(site: SiteFolder) -> list[Decision]:
    lines = site.decisions.read_text("utf-8").splitlines() if site.decisions.exists() else []
    try:
        found = [validated(Decision, json.loads(line), str(site.decisions)) for line in lines]
    except ValueError as error:
        raise FederationError(f"{site.decisions} has a damaged line. Remove it.") from error
    latest = {decision.run or number: decision for number, decision in enumerate(found)}
    return list(latest.values())
