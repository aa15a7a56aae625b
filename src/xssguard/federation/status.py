"""What `federate status` says of a coordinator or a site."""

import math
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

from xssguard.detect.model.installing import rolled_back
from xssguard.detect.model.signing import key_id
from xssguard.errors import XssGuardError
from xssguard.federation.certificates import certificate_in, expiry
from xssguard.federation.coordinator.report_page import candidate_lines
from xssguard.federation.folders import CoordinatorFolder, SiteFolder
from xssguard.federation.site.approval import describe_candidate
from xssguard.federation.site.building import in_force_at
from xssguard.federation.site.decisions import read_decisions
from xssguard.federation.site.ledger import Ledger
from xssguard.federation.site.loading import describe_data, read_site_data
from xssguard.federation.site.offers import waiting_files
from xssguard.records.runs import list_reports

_SILENT_SECONDS = 15
_NOTICE = timedelta(days=60)


def coordinator_status(home: CoordinatorFolder) -> Iterator[str]:
    is_running, invitation = home.is_running(), home.invitation
    where = f"running on {invitation.host}:{invitation.port}" if is_running else "not running"
    yield f"The coordinator of {invitation.name} is {where}."
    yield from _certificates(home.kit, "server.crt")
    yield f"Members: {', '.join(home.members()) or 'none'}"
    for name in home.members():
        approval = home.path / "approvals" / f"{name}.signed.zip"
        ends = f"; certificate {_ends(certificate_in(approval))}" if approval.exists() else ""
        yield f"  {name}: {_connection(home.seen(name), is_running)}{ends}"
    for report in list_reports(home.runs)[::-1]:
        progress = f"{report.state}, {report.rounds_done} of {report.planned_rounds} rounds"
        outcome = f"Candidate {report.candidate}." if report.candidate else "No candidate."
        yield f"{report.name}: {progress}. {outcome} {report.note}".strip()
        yield from (f"  {line}" for line in candidate_lines(report))


def site_status(site: SiteFolder) -> Iterator[str]:
    identity, federation = site.identity(), site.invitation.name
    if site.kit.exists():
        is_running = site.is_running()
        state = f"{'' if is_running else 'not '}running, {_connection(site.connected, is_running)}"
        yield f"{identity.name} is a member of {federation}: {state}."
        yield from _certificates(site.kit, "client.crt")
    else:
        yield f"{identity.name} is not a member of {federation}."
    yield f"Its key: {key_id(identity.key.public_key())}"
    for name, key in sorted(identity.peers.items()):
        yield f"Pinned for {name}: {key_id(key)}"
    yield from _budget(site)
    try:
        yield from describe_data(site, read_site_data(site))
    except XssGuardError as error:
        yield str(error)
    yield from model_status(site)


def model_status(site: SiteFolder) -> Iterator[str]:
    yield f"Model in force: {in_force_at(site).model_id}"
    undone = rolled_back(site.models)
    for decision in read_decisions(site):
        is_undone = decision.step == "installed" and decision.candidate in undone
        yield f"{decision.time:%Y-%m-%d %H:%M} {decision}{' Since rolled back.' * is_undone}"
        yield from (f"  {line}" for line in describe_candidate(site, decision))
    for path in waiting_files(site):
        yield f"The offer from {path.stem} is not tested yet. `federate review` tests it now."


def _budget(site: SiteFolder) -> Iterator[str]:
    privacy = site.settings.privacy
    ledger = Ledger(site.ledger, privacy)
    paid, paid_alone = ledger.by_period(), ledger.by_period(trusting=False)
    if math.inf in paid.values():
        yield "It has trained without differential privacy, so no bound on ε holds."
        return
    if before := paid.pop(0, 0.0):
        yield f"The values that it held before its budget had periods have paid ε = {before:.2f}."
    spent = max(paid.values(), default=0.0)
    alone = max((paid_alone[period] for period in paid), default=0.0)
    which = "any other value" if before else "any value"
    yield f"Spent ε = {spent:.2f} of {privacy.epsilon:g}, at δ = {privacy.delta:g}, on {which}."
    if alone > spent:
        yield f"If the coordinator and all other sites colluded, that would be ε = {alone:.2f}."
    if end := ledger.period_end(book := ledger.read()):
        number = len(book.periods)
        used = paid.get(number, 0.0)
        yield f"Period {number} has used ε = {used:.2f}, and ends at {end:%Y-%m-%d %H:%M} UTC."
    else:
        yield "The next run begins a new period, with the whole budget for values not yet used."


def _certificates(kit: Path, own: str) -> Iterator[str]:
    for title, name in (("Its certificate", own), ("The federation's root", "rootCA.pem")):
        if (path := kit / "startup" / name).exists():
            yield f"{title} {_ends(path.read_bytes())}."


def _ends(certificate: bytes) -> str:
    end, now = expiry(certificate), datetime.now(UTC)
    if end < now:
        return f"EXPIRED on {end:%Y-%m-%d}"
    return f"expires {'SOON, ' if end - now < _NOTICE else ''}on {end:%Y-%m-%d}"


def _connection(sign_of_life: Path, is_running: bool) -> str:
    if not sign_of_life.exists():
        return "no connection on record"
    last = sign_of_life.stat().st_mtime
    if is_running and time.time() - last < _SILENT_SECONDS:
        return "connected"
    return f"last connected at {datetime.fromtimestamp(last, UTC):%Y-%m-%d %H:%M} UTC"
