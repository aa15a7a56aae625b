"""Begin a run, or find the one to resume."""

from pathlib import Path
from typing import Literal

from xssguard.detect.bundle import Bundle
from xssguard.detect.model.amending import amend
from xssguard.detect.model.lessons import Lesson
from xssguard.detect.model.scorer import lessons_in
from xssguard.errors import BundleError
from xssguard.federation.errors import FederationError
from xssguard.federation.folders import RUN_SETTINGS
from xssguard.federation.protocol.settings import RunSettings
from xssguard.federation.storage import read_model, write_model
from xssguard.records.runs import REPORT, RunReport, list_reports, read_report, write_report

START, BUNDLE = "start", "bundle"


def stored_settings(folder: Path) -> RunSettings | None:
    return read_model(folder / RUN_SETTINGS, RunSettings) if (folder / REPORT).exists() else None


def prepare_run(
    folder: Path, name: str, kind: Literal["federated", "simulated"], settings: RunSettings
) -> RunReport:
    """A run that has begun keeps its settings, except for the number of rounds."""
    if stored := stored_settings(folder):
        report = read_report(folder)
        plan = stored.plan.model_copy(update={"rounds": settings.plan.rounds})
        if stored.model_copy(update={"plan": plan}) != settings:
            raise FederationError(
                f"{folder} holds a run with other settings. Resume with those, or start another."
            )
        # Version 1 offered a candidate at the end of every run, and did not record to whom.
        has_offered = report.offered_to or (stored.format_version, report.state) == (1, "finished")
        if has_offered and kind == "federated":
            if settings.plan.rounds != stored.plan.rounds:
                raise FederationError(f"{name} has made its one offer. Start another run.")
            return report
        if report.state == "stopped" or settings.plan.rounds > report.rounds_done:
            report.state = "running"
    else:
        start = _starting_bundle(settings)
        if missing := [path for path in settings.public if not path.exists()]:
            raise FederationError(f"The public data {missing[0]} does not exist.")
        # A copy, so that an upgrade or a moved folder cannot change a run halfway.
        goes_on = kind == "federated" and settings.start is None
        lessons = _last_offered(folder.parent) if goes_on else lessons_in(start)
        start = amend(start, folder / START, lessons)
        report = RunReport(name=name, kind=kind, planned_rounds=0, start_model=start.model_id)
    report.planned_rounds, report.settings = settings.plan.rounds, settings.model_dump(mode="json")
    report.note = ""
    write_model(folder / RUN_SETTINGS, settings)
    write_report(folder, report)
    return report


def mark_stopped(folder: Path, why: str) -> None:
    report = read_report(folder)
    if report.state != "finished":
        report.state, report.note = "stopped", report.note or why
        write_report(folder, report)


def _last_offered(runs: Path) -> list[Lesson]:
    last = next((report for report in list_reports(runs) if report.offered_to), None)
    return lessons_in(Bundle.load(runs / last.name / BUNDLE)) if last else []


def _starting_bundle(settings: RunSettings) -> Bundle:
    bundle = Bundle.load(settings.start)
    networks = (bundle.manifest.model, bundle.manifest.teacher)
    if settings.plan.method == "hybrid" and networks != ("student", "hybrid"):
        raise BundleError(
            f"{bundle.path} cannot start a run of the hybrid, which needs it and its student. "
            "Train it with --model student."
        )
    return bundle
