"""A real federation on this machine, with generated data."""

import os
import shutil
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from xssguard.federation import membership
from xssguard.federation.coordinator.report_page import CURVES, PAGE, round_line
from xssguard.federation.coordinator.run_folder import BUNDLE
from xssguard.federation.errors import FederationError
from xssguard.federation.flare.driving import drive
from xssguard.federation.flare.services import kill_tree
from xssguard.federation.folders import INVITATION, CoordinatorFolder, SiteFolder
from xssguard.federation.protocol.settings import Plan, RunSettings
from xssguard.federation.site.decisions import read_decisions
from xssguard.learn.data.files import write_rows
from xssguard.learn.data.generate import generate_rows
from xssguard.records.rows import Row
from xssguard.records.runs import REPORT, RunReport

_ROWS_A_SITE = 1000
# About this share of generated rows is left for the network to learn from.
_VALUES_A_ROW = 0.35
_START_SECONDS = 120


class LocalFederation:
    """A coordinator and its sites on loopback, set up by the steps that real ones take."""

    def __init__(self, path: Path, data: Mapping[str, Sequence[Row]]) -> None:
        self.home = membership.create(path / "coordinator", "local", "localhost", _free_port())
        self.sites: dict[str, SiteFolder] = {}
        self._running: dict[Path, subprocess.Popen[bytes]] = {}
        for name, rows in data.items():
            declared = max(1, round(len(rows) * _VALUES_A_ROW))
            request, _ = membership.join(path / name, self.home.path / INVITATION, name, declared)
            self.sites[name] = site = SiteFolder.open(path / name)
            membership.accept(site, membership.approve(self.home, request)[1])
            write_rows(site.path / "data" / "rows.jsonl", rows)
        for site in self.sites.values():
            for name, peer in self.sites.items():
                membership.trust(site, peer.path / f"{name}.pub")

    def start(self, folder: CoordinatorFolder | SiteFolder) -> subprocess.Popen[bytes]:
        role = "site" if isinstance(folder, SiteFolder) else "coordinator"
        command = [sys.executable, "-m", "xssguard", "federate", role, str(folder.path)]
        with (folder.path / "output.log").open("ab") as log:
            self._running[folder.path] = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                # The parties share this machine's cores.
                env=os.environ | {"OMP_NUM_THREADS": "1"},
            )
        return self._running[folder.path]

    def kill(self, path: Path) -> None:
        process = self._running.pop(path)
        if process.poll() is None:
            kill_tree(psutil.Process(process.pid))
        process.wait()

    @contextmanager
    def running(self) -> Iterator[None]:
        try:
            self.start(self.home)
            for site in self.sites.values():
                self.start(site)
            yield
        finally:
            for path in list(self._running):
                self.kill(path)


def run_demo(sites: int, rounds: int, out: Path, say: Callable[[str], None]) -> RunReport:
    """Leaves the bundle in `out`, with the run's report beside its files."""
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise FederationError(f"{out} exists and is not an empty folder. Name a new one.")
    out.mkdir(parents=True, exist_ok=True)
    settings = RunSettings(plan=Plan(rounds=rounds), generated=1000, distillation_epochs=1)
    with TemporaryDirectory(prefix="xssguard-demo-") as scratch:
        say(f"Making keys, certificates and data for {sites} sites.")
        data = {f"site-{n}": generate_rows(_ROWS_A_SITE, n) for n in range(1, sites + 1)}
        federation = LocalFederation(Path(scratch), data)
        say(f"Starting FLARE on localhost:{federation.home.invitation.port}.")
        with federation.running():
            report = drive(
                federation.home, "demo", settings, _START_SECONDS, lambda e: say(round_line(e))
            )
        for name, site in federation.sites.items():
            for decision in read_decisions(site):
                say(f"{name}: {decision}")
        run = federation.home.run("demo")
        shutil.copytree(run / BUNDLE, out, dirs_exist_ok=True)
        public_key = federation.home.bundle_key.with_suffix(".pub")
        for path in (run / REPORT, run / PAGE, run / CURVES, public_key):
            shutil.copy(path, out)
    return report


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])
