"""A run's folder, and its rounds from the checkpoint on."""

from collections.abc import Callable, Sequence
from pathlib import Path

from xssguard.detect.bundle import Bundle
from xssguard.federation.coordinator.exchange import Transport
from xssguard.federation.coordinator.lesson_rounds import LessonCoordinator, honest_rows
from xssguard.federation.coordinator.publishing import publish
from xssguard.federation.coordinator.report_page import write_page
from xssguard.federation.coordinator.rounds import Coordinator, Measure
from xssguard.federation.coordinator.run_folder import START
from xssguard.federation.errors import BudgetsSpentError
from xssguard.federation.folders import RUN_SETTINGS
from xssguard.federation.protocol.settings import RunSettings
from xssguard.federation.storage import read_model
from xssguard.records.runs import RoundReport, RunReport, read_report


def open_coordinator(
    folder: Path,
    report: RunReport,
    settings: RunSettings,
    start: Bundle,
    transport: Transport,
    measure: Measure = lambda score: None,
) -> Coordinator:
    if settings.plan.method == "lessons":
        rows = honest_rows(settings)
        return LessonCoordinator(folder, report, settings, start, rows, transport, measure)
    # Only these need PyTorch, which takes seconds to load.
    from xssguard.federation.coordinator.hybrid_rounds import HybridCoordinator
    from xssguard.federation.coordinator.public import PublicData
    from xssguard.learn.training.export import load_network

    hybrid, public = load_network(start, "hybrid"), PublicData.gather(settings)
    return HybridCoordinator(folder, report, settings, hybrid, public, transport, measure)


def advance(
    folder: Path,
    transport: Transport,
    members: Callable[[], Sequence[str]],
    key: Path,
    *,
    most_rounds: int | None = None,
    measure: Measure = lambda score: None,
    show: Callable[[RoundReport], None] = lambda entry: None,
) -> None:
    """Play the rounds that are left, or `most_rounds` of them. After the last, publish."""
    settings = read_model(folder / RUN_SETTINGS, RunSettings)
    start = Bundle.load(folder / START)
    coordinator = open_coordinator(folder, read_report(folder), settings, start, transport, measure)
    report = coordinator.report
    report.planned_rounds, report.settings = settings.plan.rounds, settings.model_dump(mode="json")
    report.note = ""
    left = settings.plan.rounds - report.rounds_done
    show(report.rounds[-1])
    try:
        for _ in range(min(left, most_rounds or left)):
            if coordinator.can_learn_more():
                show(coordinator.play_round(members()))
    except BudgetsSpentError:
        if not report.rounds_done:
            raise
        # A crash in the last round leaves nothing to repeat it with. What was paid for is kept.
        report.note = "It ended early: the sites have spent their privacy budgets for this run."
    if (
        report.note
        or report.rounds_done >= settings.plan.rounds
        or not coordinator.can_learn_more()
    ):
        publish(coordinator, start, key, members())
    else:
        write_page(folder, report)
