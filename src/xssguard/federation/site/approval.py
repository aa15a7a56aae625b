"""The candidate in shadow, and the operator's word on it. Nothing else installs a model."""

import shutil
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from xssguard.detect.bundle import Bundle
from xssguard.detect.model import installing, signing
from xssguard.detect.model.amending import copy_bundle
from xssguard.federation.checks import describe_change
from xssguard.federation.errors import FederationError
from xssguard.federation.folders import SiteFolder
from xssguard.federation.site.building import baseline_of
from xssguard.federation.site.decisions import Decision, read_decisions, record_decision
from xssguard.federation.site.offers import deciding
from xssguard.records.shadow import read_trial, trial_file
from xssguard.terminal import counted

_MOST_EXAMPLES = 10


def in_shadow(site: SiteFolder) -> Decision | None:
    return next((decision for decision in read_decisions(site) if decision.is_in_shadow), None)


def put_in_shadow(site: SiteFolder, folder: Path) -> None:
    _close(site, "replaced")
    signing.sign(Bundle.load(folder), site.signing_key)
    site.models.mkdir(exist_ok=True)
    folder.rename(site.candidate)


def install(site: SiteFolder, *, untried: bool = False) -> Decision:
    with deciding(site):
        decision = _waiting(site)
        if not (untried or read_trial(site.candidate, decision.candidate).requests):
            raise FederationError(
                f"No guard has tried {decision.candidate} on live traffic. Put shadow = "
                f'"{site.candidate}" in its [model] table and let it serve for a minute, or pass '
                "--untried."
            )
        if not (site.models / installing.CURRENT).exists():
            _install_baseline(site)
        installing.install(site.candidate, site.models, Bundle.load)
        _close(site, "installed")
    return decision.model_copy(update={"step": "installed"})


def reject(site: SiteFolder) -> Decision:
    """Its lessons are left out of every later candidate too."""
    with deciding(site):
        decision = _waiting(site)
        _close(site, "rejected")
    return decision.model_copy(update={"step": "rejected"})


def describe_candidate(site: SiteFolder, decision: Decision) -> list[str]:
    lines = []
    if decision.results:
        lines.append(f"Tests: {describe_change(decision.previous_results, decision.results)}.")
    if decision.replaces_network:
        lines.append("It replaces the network, so it may also let attacks through.")
    if decision.lessons:
        lines.append(f"New lessons: {', '.join(decision.lessons)}.")
    if decision.left_out:
        lines.append(f"Left out, as they flag honest values: {', '.join(decision.left_out)}.")
    if decision.newly_flagged:
        lines.append(f"It flags {decision.newly_flagged:,} more unreviewed values or log lines.")
    if decision.is_in_shadow:
        trial = read_trial(site.candidate, decision.candidate)
        lines.append(
            f"Live traffic: of {counted(trial.requests, 'request')} it would newly flag "
            f"{trial.newly_flagged:,} and newly pass {trial.newly_passed:,}."
            if trial.requests
            else "No guard has reported a trial on live traffic yet."
        )
        lines += (f"  {example}" for example in trial.examples[:_MOST_EXAMPLES])
    return lines


def _install_baseline(site: SiteFolder) -> None:
    """So that the first candidate too can be rolled back."""
    with TemporaryDirectory(dir=site.path) as scratch:
        signing.sign(copy_bundle(baseline_of(site), Path(scratch)), site.signing_key)
        installing.install(Path(scratch), site.models, Bundle.load)


def _waiting(site: SiteFolder) -> Decision:
    if (decision := in_shadow(site)) is None:
        raise FederationError(f"{site.path} has no candidate in shadow. See `federate status`.")
    return decision


def _close(site: SiteFolder, step: Literal["installed", "rejected", "replaced"]) -> None:
    if decision := in_shadow(site):
        record_decision(site, decision.model_copy(update={"step": step, "time": datetime.now(UTC)}))
    shutil.rmtree(site.candidate, ignore_errors=True)
    trial_file(site.candidate).unlink(missing_ok=True)
