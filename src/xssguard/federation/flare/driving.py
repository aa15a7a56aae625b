"""Drive a run: submit short jobs until its rounds are done. A FLARE job itself cannot resume."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory

from nvflare.fuel.flare_api import api_spec
from nvflare.fuel.flare_api.flare_api import Session, new_secure_session

from xssguard.federation.coordinator.run_folder import mark_stopped, prepare_run
from xssguard.federation.errors import FederationError
from xssguard.federation.flare.jobs import write_job
from xssguard.federation.flare.provisioning import ADMIN, ADMIN_KIT
from xssguard.federation.folders import CoordinatorFolder
from xssguard.federation.protocol.settings import RunSettings
from xssguard.federation.storage import locked
from xssguard.records.runs import RoundReport, RunReport, read_report

_POLL_SECONDS = 1
_LOST = (api_spec.NoConnection, api_spec.InternalError, api_spec.SessionClosed)


@contextmanager
def admin_session(home: CoordinatorFolder, seconds: float) -> Iterator[Session]:
    """An open session would keep the process alive."""
    logging.getLogger("nvflare").setLevel(logging.CRITICAL)
    invitation = home.invitation
    try:
        with redirect_stdout(StringIO()):
            kit = str(home.path / ADMIN_KIT)
            session = new_secure_session(ADMIN, kit, timeout=seconds, command_timeout=30)
        try:
            yield session
        finally:
            with suppress(*_LOST):
                session.close()
    except (*_LOST, api_spec.AuthenticationError) as error:
        raise FederationError(
            f"The coordinator at {invitation.host}:{invitation.port} does not answer. Start it "
            "with `federate coordinator`, then repeat this command to go on from the last round."
        ) from error


def connected_members(session: Session, home: CoordinatorFolder) -> list[str]:
    connected = {client.name for client in session.get_system_info().client_info}
    return [name for name in home.members() if name in connected]


def drive(
    home: CoordinatorFolder,
    name: str,
    settings: RunSettings,
    wait: float,
    show: Callable[[RoundReport], None],
) -> RunReport:
    folder = home.run(name)
    with locked(home.runs, busy="A run is in progress. Watch it with `federate status`."):
        if (count := len(home.members())) < settings.plan.fewest_sites:
            raise FederationError(
                f"A run needs {settings.plan.fewest_sites} sites, and the federation has {count}."
            )
        with admin_session(home, max(wait, 5)) as session:
            _abort_jobs(session)
            # An aborted job holds this lock until it has ended.
            folder.mkdir(exist_ok=True)
            with locked(folder):
                report = prepare_run(folder, name, "federated", settings)
            try:
                while report.state == "running":
                    sites = _await_sites(session, home, settings.plan.fewest_sites, wait)
                    report = _run_job(session, folder, sites, settings, show)
            except BaseException as error:
                known = isinstance(error, FederationError)
                mark_stopped(folder, str(error) if known else "It was interrupted.")
                with suppress(*_LOST):
                    _abort_jobs(session)
                raise
    if report.state == "stopped":
        raise FederationError(f"The run stopped after round {report.rounds_done}. {report.note}")
    return report


def _await_sites(session: Session, home: CoordinatorFolder, fewest: int, wait: float) -> list[str]:
    deadline = time.monotonic() + wait
    while (sites := connected_members(session, home)) != home.members():
        if time.monotonic() > deadline:
            break
        time.sleep(_POLL_SECONDS)
    if len(sites) < fewest:
        absent = ", ".join(sorted({*home.members()} - {*sites}))
        raise FederationError(f"A run needs {fewest} sites. These are not connected: {absent}.")
    return sites


def _run_job(
    session: Session,
    folder: Path,
    sites: list[str],
    settings: RunSettings,
    show: Callable[[RoundReport], None],
) -> RunReport:
    before = shown = read_report(folder).rounds_done
    with TemporaryDirectory() as scratch:
        write_job(Path(scratch, "job"), folder.name, sites, settings.plan.fewest_sites)
        job = session.submit_job(str(Path(scratch, "job")))
    status = ""
    while not status.startswith("FINISHED"):
        time.sleep(_POLL_SECONDS)
        status = session.get_job_meta(job)["status"]
        report = read_report(folder)
        for entry in report.rounds[shown + 1 :]:
            show(entry)
        shown = report.rounds_done
    if report.state == "running" and shown == before:
        raise FederationError(f"FLARE's job ended as {status}. The coordinator's log says why.")
    return report


def _abort_jobs(session: Session) -> None:
    for job in session.list_jobs():
        if not job["status"].startswith("FINISHED"):
            # A job that a killed server left listed as running gives an internal error.
            with suppress(api_spec.JobNotRunning, api_spec.JobNotFound, api_spec.InternalError):
                session.abort_job(job["job_id"])
