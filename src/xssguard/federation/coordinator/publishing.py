"""The end of a run: check the candidate as a site would, sign it, and offer it."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from xssguard.detect.bundle import WEIGHTS, Bundle
from xssguard.detect.model import signing
from xssguard.detect.model.amending import amend, copy_bundle
from xssguard.detect.model.lessons import to_json
from xssguard.detect.model.scorer import lessons_in
from xssguard.federation.checks import Contender, bundled, objection, results_of
from xssguard.federation.coordinator.report_page import write_page
from xssguard.federation.coordinator.rounds import Coordinator
from xssguard.federation.coordinator.run_folder import BUNDLE
from xssguard.federation.protocol import messages as m
from xssguard.signatures import Purpose


def publish(coordinator: Coordinator, start: Bundle, key: Path, members: Sequence[str]) -> None:
    """With nothing to offer, the run's bundle is the starting model, unchanged."""
    report, folder = coordinator.report, coordinator.folder / BUNDLE
    if candidate := coordinator.build_candidate(start, folder, members):
        rows = coordinator.public_rows()
        before, after = (results_of(Contender.of(bundle), rows) for bundle in (start, candidate))
        report.before, report.after = before._asdict(), after._asdict()
        baseline = results_of(_baseline(coordinator, start), rows)
        rivals = {"the starting model": before, "the baseline": baseline}
        if why := objection(after, rivals):
            report.note = f"{report.note} The candidate was withheld: {why}.".lstrip()
            candidate = None
    report.candidate, report.offered_to = candidate.model_id if candidate else None, []
    if candidate:
        offer = _offer(candidate, coordinator, key)
        took_part = {name for entry in report.rounds for name in entry.contributed}
        asked = [name for name in members if name in took_part or name in coordinator.present]
        received = coordinator.exchange.ask(dict.fromkeys(asked, offer), m.Received, slow=True)
        report.offered_to = sorted(received)
    else:
        shutil.rmtree(folder, ignore_errors=True)
    signing.sign(candidate or copy_bundle(start, folder), key)
    report.state = "finished"
    write_page(coordinator.folder, report)
    coordinator.state.save(coordinator.folder)


def _baseline(coordinator: Coordinator, start: Bundle) -> Contender:
    """What a site compares with by default, if it has the network that the lessons are for."""
    if coordinator.settings.plan.method == "hybrid":
        return bundled()
    with TemporaryDirectory() as scratch:
        return Contender.of(amend(start, Path(scratch), []))


def _offer(candidate: Bundle, coordinator: Coordinator, key: Path) -> m.Offer:
    is_hybrid = coordinator.settings.plan.method == "hybrid"
    offer = m.Offer(
        run=coordinator.report.name,
        lessons=to_json(lessons_in(candidate)),
        student=candidate.read(WEIGHTS) if is_hybrid else None,
        threshold=candidate.manifest.threshold,
    )
    signature = Purpose.OFFER.sign(signing.read_private_key(key), offer.statement())
    return offer.model_copy(update={"signature": signature})
