"""A site tests a candidate bundle, and installs or refuses it. Nobody else hears which."""

import dataclasses
import logging
import shutil
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from xssguard.captures.reader import read_records
from xssguard.detect.bundle import MANIFEST, Bundle
from xssguard.detect.model import installing, signing
from xssguard.detect.model.scorer import Scorer
from xssguard.federation.folders import SiteFolder
from xssguard.federation.site.checks import Contender, Scores, own_threshold, results_of
from xssguard.federation.site.decisions import Decision, record_decision
from xssguard.guard import Guard
from xssguard.learn.training.examples import Encoded

log = logging.getLogger("xssguard.federation")


def review(site: SiteFolder, held_out: Sequence[Encoded], files: Mapping[str, bytes]) -> Decision:
    with TemporaryDirectory(dir=site.path) as scratch:
        for name, content in files.items():
            Path(scratch, name).write_bytes(content)
        offered = Bundle.load(scratch)
        signing.verify(offered, [site.coordinator_key])
        in_force = site.models / installing.CURRENT
        current = Bundle.load(in_force if in_force.exists() else None)
        score = partial(_score, Scorer(offered))
        benign = np.fromiter(_traffic_scores(site, current, offered), np.float64)
        if not len(benign):
            benign = score([row for row in held_out if not row.label])
        calibrated = own_threshold(benign, site.settings.false_alarm_rate)
        threshold = calibrated or offered.manifest.threshold
        results = results_of(Contender(score, threshold), held_out)
        rival = Contender(partial(_score, Scorer(current)), current.manifest.threshold)
        previous = results_of(rival, held_out)
        decision = Decision(
            time=datetime.now(UTC),
            candidate=offered.model_id,
            refusal=results.shortfall(previous),
            threshold=threshold,
            calibrated=calibrated is not None,
            results=results._asdict(),
            previous_results=previous._asdict(),
        )
        if decision.refusal is None:
            _adopt(site, offered, threshold)
        else:
            shutil.rmtree(site.path / "refused", ignore_errors=True)
            shutil.copytree(scratch, site.path / "refused")
    record_decision(site, decision)
    log.warning("%s", decision)
    return decision


def _adopt(site: SiteFolder, offered: Bundle, threshold: float) -> None:
    """Another threshold makes another manifest, which only the site itself can sign."""
    if threshold != offered.manifest.threshold:
        training = {**offered.manifest.training, "recalibrated_from": offered.model_id}
        manifest = dataclasses.replace(offered.manifest, threshold=threshold, training=training)
        (offered.path / MANIFEST).write_text(manifest.to_json(), "utf-8")
        (offered.path / signing.SIGNATURES).unlink()
    signing.sign(Bundle.load(offered.path), site.signing_key)
    installing.install(offered.path, site.models, Bundle.load)


def _score(scorer: Scorer, rows: Sequence[Encoded]) -> Scores:
    def highest(row: Encoded) -> float:
        return max(scorer.score(row.windows)) if row.windows else 0.0

    return np.array([1.0 if row.conclusive else highest(row) for row in rows])


def _traffic_scores(site: SiteFolder, current: Bundle, offered: Bundle) -> Iterator[float]:
    """The candidate's score for each logged request that the model in force finds clean."""
    old, new = Guard(model=current.path), Guard(model=offered.path)
    for name in site.settings.traffic:
        with (site.path / name).open("rb") as file:
            for record in read_records(file.read1, str(name)):
                clean = (request for request in record.requests if old.inspect(request).is_clean)
                yield from (new.inspect(request).score for request in clean)
