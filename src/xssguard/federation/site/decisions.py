"""A site's own record of the candidates that it installed or refused."""

import json
from datetime import datetime

from xssguard.federation.errors import FederationError
from xssguard.federation.folders import SiteFolder
from xssguard.federation.protocol.settings import Strict
from xssguard.federation.storage import FORMAT_VERSION, validated


class Decision(Strict):
    """`refusal` is None if the candidate was installed."""

    format_version: int = FORMAT_VERSION
    time: datetime
    candidate: str
    refusal: str | None
    threshold: float
    calibrated: bool
    results: dict[str, int]
    previous_results: dict[str, int]

    def __str__(self) -> str:
        if self.refusal:
            return f"Refused {self.candidate}: {self.refusal}."
        whose = "its own" if self.calibrated else "the bundle's"
        return f"Installed {self.candidate} with {whose} threshold, {self.threshold:.4f}."


def record_decision(site: SiteFolder, decision: Decision) -> None:
    with site.decisions.open("a", encoding="utf-8") as file:
        file.write(decision.model_dump_json() + "\n")


def read_decisions(site: SiteFolder) -> list[Decision]:
    lines = site.decisions.read_text("utf-8").splitlines() if site.decisions.exists() else []
    try:
        return [validated(Decision, json.loads(line), str(site.decisions)) for line in lines]
    except ValueError as error:
        raise FederationError(f"{site.decisions} has a damaged line. Remove it.") from error
