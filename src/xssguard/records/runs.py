"""The report of a training run. It holds counts and names, never traffic."""

import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from xssguard.atomic import write_atomically
from xssguard.errors import InputError

FORMAT_VERSION = 1
REPORT = "report.json"


class SiteReport(BaseModel):
    """`epsilon` is the site's own account of all that it ever spent; None if it has said none."""

    declared_values: int = 0
    bytes_sent: int = 0
    bytes_received: int = 0
    epsilon: float | None = None
    delta: float | None = None


class RoundReport(BaseModel):
    """`dropped` maps sites to reasons. The public figures are those of the model that was kept."""

    number: int
    selected: list[str] = []
    contributed: list[str] = []
    dropped: dict[str, str] = {}
    groups: int = 0
    kept: bool = False
    outcome: str = ""
    objections: int | None = None
    refining_rate: float = 0.0
    public_loss: float = 0.0
    public_auc: float = 0.0
    held_out_recall: float | None = None
    bytes_sent: int = 0
    float32_bytes: int = 0
    epsilon: float | None = None
    seconds: float = 0.0


class RunReport(BaseModel):
    """Round 0 describes the starting model. `note` says why a run stopped, or offers nothing.

    `before` and `after` are the coordinator's own checks of the candidate.
    """

    format_version: int = FORMAT_VERSION
    name: str
    kind: Literal["federated", "simulated"]
    state: Literal["running", "stopped", "finished"] = "running"
    note: str = ""
    started: datetime = Field(default_factory=lambda: datetime.now(UTC))
    updated: datetime = Field(default_factory=lambda: datetime.now(UTC))
    planned_rounds: int
    settings: dict[str, Any] = {}
    start_model: str = ""
    candidate: str | None = None
    before: dict[str, int] = {}
    after: dict[str, int] = {}
    offered_to: list[str] = []
    rounds: list[RoundReport] = []
    sites: dict[str, SiteReport] = {}

    @property
    def rounds_done(self) -> int:
        return self.rounds[-1].number if self.rounds else 0


def write_report(folder: Path, report: RunReport) -> None:
    report.updated = datetime.now(UTC)
    write_atomically(folder / REPORT, report.model_dump_json(indent=2).encode() + b"\n")


def read_report(folder: Path) -> RunReport:
    path = folder / REPORT
    try:
        document = json.loads(path.read_text("utf-8-sig"))
        if document["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path} was written by a newer release. Upgrade xssguard.")
        return RunReport.model_validate(document)
    except FileNotFoundError as error:
        raise InputError(f"{folder} holds no run: it has no {REPORT}.") from error
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is damaged. Resume the run to write it again.") from error


def list_reports(runs: Path) -> list[RunReport]:
    """The runs in the folders directly under `runs`, newest first."""
    reports = (read_report(path.parent) for path in runs.glob(f"*/{REPORT}"))
    return sorted(reports, key=lambda report: report.started, reverse=True)
