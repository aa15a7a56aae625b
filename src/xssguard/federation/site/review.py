"""A site tests an offer, and puts it in shadow or refuses it. Nobody else hears which, or when."""

import shutil
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from xssguard.detect.bundle import Bundle
from xssguard.detect.model.amending import amend
from xssguard.detect.model.scorer import lessons_in
from xssguard.errors import BundleError
from xssguard.federation.checks import Contender, Scores, objection, results_of
from xssguard.federation.errors import RefusalError
from xssguard.federation.folders import SiteFolder
from xssguard.federation.protocol.messages import Offer
from xssguard.federation.protocol.questions import read_lessons
from xssguard.federation.site import approval, building
from xssguard.federation.site.decisions import Decision, read_decisions, record_decision
from xssguard.federation.site.loading import read_site_data
from xssguard.federation.site.offers import deciding, take_offers
from xssguard.federation.site.values import SiteData
from xssguard.learn.data.importing.reviews import read_unreviewed
from xssguard.learn.training.examples import encode


def review_waiting(site: SiteFolder) -> list[Decision]:
    with deciding(site):
        return [review(site, read_site_data(site), offer) for offer in take_offers(site)]


def review(site: SiteFolder, data: SiteData, offer: Offer) -> Decision:
    with TemporaryDirectory(dir=site.path) as scratch:
        folder = Path(scratch, "bundle")
        try:
            decision = _test(site, data, offer, folder)
        except (RefusalError, BundleError) as error:
            decision = Decision(
                time=datetime.now(UTC),
                run=offer.run,
                candidate="an offer",
                refusal=str(error).rstrip("."),
                threshold=offer.threshold,
                calibrated=False,
                results={},
                previous_results={},
            )
        if decision.is_in_shadow:
            approval.put_in_shadow(site, folder)
        elif folder.exists():
            shutil.rmtree(site.path / "refused", ignore_errors=True)
            folder.rename(site.path / "refused")
    record_decision(site, decision)
    return decision


def _test(site: SiteFolder, data: SiteData, offer: Offer, folder: Path) -> Decision:
    """Lessons move to a newer baseline if they can. If not, that must not bar them for good."""
    if offer.student is None and building.is_outdated(site):
        decision = _test_on(building.baseline_of(site), site, data, offer, folder)
        if not decision.refusal:
            return decision
    return _test_on(building.network_for(site, offer, folder), site, data, offer, folder)


def _test_on(
    network: Bundle, site: SiteFolder, data: SiteData, offer: Offer, folder: Path
) -> Decision:
    current, is_trained = building.in_force_at(site), offer.student is not None
    in_force = Contender.of(current)
    honest = [value for value in data.values if not value.label]
    honest = [v for v, flagged in zip(honest, in_force.flags(honest), strict=True) if not flagged]
    rejected = {each for d in read_decisions(site) if d.step == "rejected" for each in d.digests}
    taken, left_out = building.sort_lessons(read_lessons(offer.lessons), current, rejected, honest)
    candidate = amend(network, folder, lessons := [*lessons_in(current), *taken])

    logged = np.array(building.traffic_scores(site, current, candidate))
    own_threshold = _own_threshold(site, data, candidate, logged) if is_trained else None
    candidate = amend(candidate, folder, lessons, own_threshold)
    new, threshold = Contender.of(candidate), candidate.manifest.threshold

    # A network has trained on the other values. A lesson has seen no honest one.
    own = data.held_out if is_trained else data.values
    results, before = results_of(new, own), results_of(in_force, own)
    fixed = building.baseline_of(site)
    if not (is_trained or building.share_network(network, fixed)):
        # Lessons answer only for what they add to their network.
        fixed = amend(network, folder.with_name("bare"), [])
    baseline = results_of(Contender.of(fixed), own)
    if not is_trained:
        # A value that was labelled after an install must not bar every later lesson.
        baseline = baseline._replace(caught=before.caught, false_alarms=before.false_alarms)
    refusal = objection(results, {"the model in force": before, "the baseline": baseline})
    if not (refusal or taken or is_trained):
        refusal = "it flags honest values here" if left_out else "it adds nothing new"
    unreviewed = [encode(row) for row in read_unreviewed(site.data_files())]
    newly_flagged = (new.flags(unreviewed) > in_force.flags(unreviewed)).sum()
    return Decision(
        time=datetime.now(UTC),
        run=offer.run,
        candidate=candidate.model_id,
        refusal=refusal,
        step="shadow",
        threshold=threshold,
        calibrated=own_threshold is not None,
        results=results._asdict(),
        previous_results=before._asdict(),
        replaces_network=is_trained or not building.share_network(network, current),
        lessons=tuple(lesson.name for lesson in taken),
        digests=tuple(map(building.digest_of_lesson, taken)),
        left_out=tuple(lesson.name for lesson in left_out),
        newly_flagged=int(newly_flagged + (logged >= threshold).sum()),
    )


def _own_threshold(
    site: SiteFolder, data: SiteData, candidate: Bundle, logged: Scores
) -> float | None:
    """None if the site has too little benign traffic to tell."""
    from xssguard.learn.training.calibration import can_confirm, choose_threshold

    rate, held_out = site.settings.false_alarm_rate, [v for v in data.held_out if not v.label]
    benign = logged if len(logged) else Contender.of(candidate).score(held_out)
    return choose_threshold(benign, rate) if can_confirm(len(benign), rate) else None
