"""Begin a run, or find the one to resume."""

import shutil
from pathlib import Path
from typing import Literal

from xssguard.detect.bundle import Bundle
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
        if report.state == "stopped" or settings.plan.rounds > report.rounds_done:
            report.state = "running"
    else:
        start = _starting_bundle(settings, folder.parent if kind == "federated" else None)
        if missing := [path for path in settings.public if not path.exists()]:
            raise FederationError(f"The public data {missing[0]} does not exist.")
        # A copy, so that an upgrade or a moved folder cannot change a run halfway.
        shutil.copytree(start.path, folder / START, dirs_exist_ok=True)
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


def _starting_bundle(settings: RunSettings, runs: Path | None) -> Bundle:
    """By default, lessons go on from the last run that offered any."""
    path, learns_lessons = settings.start, settings.plan.method == "lessons"
    if path is None and runs and learns_lessons:
        offered = (
            runs / report.name / BUNDLE for report in list_reports(runs) if report.offered_to
        )
        path = next(offered, None)
    bundle = Bundle.load(path)
    networks = (bundle.manifest.model, bundle.manifest.teacher)
    if not learns_lessons and networks != ("student", "hybrid"):
        raise BundleError(
            f"{bundle.path} cannot start a run of the hybrid, which needs it and its student. "
            "Train it with --model student."
        )
    return bundle
