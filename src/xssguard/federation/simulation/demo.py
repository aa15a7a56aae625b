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

from xssguard.detect.bundle import Bundle
from xssguard.federation import membership
from xssguard.federation.coordinator.report_page import CURVES, PAGE, round_line
from xssguard.federation.coordinator.run_folder import BUNDLE
from xssguard.federation.errors import FederationError
from xssguard.federation.flare.driving import drive
from xssguard.federation.flare.services import kill_tree
from xssguard.federation.folders import INVITATION, CoordinatorFolder, SiteFolder
from xssguard.federation.protocol.settings import Plan, RunSettings
from xssguard.federation.simulation.families import members
from xssguard.federation.site.approval import in_shadow, install
from xssguard.federation.site.building import in_force_at
from xssguard.federation.site.review import review_waiting
from xssguard.guard import Guard
from xssguard.learn.data.benign import benign_rows
from xssguard.learn.data.files import write_rows
from xssguard.records.rows import Row
from xssguard.records.runs import REPORT, RunReport

_FAMILY, _MET, _UNSEEN, _HONEST_A_SITE = "key-logger", 200, 200, 300
_START_SECONDS = 120


class LocalFederation:
    """A coordinator and its sites on loopback, set up by the steps that real ones take."""

    def __init__(
        self, path: Path, data: Mapping[str, Sequence[Row]], answer_seconds: float = 0
    ) -> None:
        self.home = membership.create(path / "coordinator", "local", "localhost", _free_port())
        self.sites: dict[str, SiteFolder] = {}
        self._answer_seconds = answer_seconds
        self._running: dict[Path, subprocess.Popen[bytes]] = {}
        for name, rows in data.items():
            self.pin_everywhere(self.add(name, rows))

    def add(self, name: str, rows: Sequence[Row]) -> SiteFolder:
        """It pins the others' keys. They do not yet pin its own."""
        path = self.home.path.parent / name
        request, _ = membership.join(path, self.home.path / INVITATION, name, max(1, len(rows)))
        site, file = SiteFolder.open(path), path / "site.toml"
        file.write_text(
            f"answer_seconds = {self._answer_seconds}\n{file.read_text('utf-8')}", "utf-8"
        )
        membership.accept(site, membership.approve(self.home, request)[1])
        write_rows(site.path / "data" / "rows.jsonl", rows)
        for other, peer in self.sites.items():
            membership.trust(site, peer.path / f"{other}.pub")
        self.sites[name] = site
        return site

    def pin_everywhere(self, site: SiteFolder) -> None:
        for peer in (peer for peer in self.sites.values() if peer != site):
            membership.trust(peer, site.path / f"{site.settings.name}.pub", replace=True)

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
    family = members(_FAMILY, _MET + _UNSEEN, seed=0)
    data = {f"site-{n}": list(benign_rows(_HONEST_A_SITE, n)) for n in range(1, sites + 1)}
    data["site-1"] += family[:_MET]
    say(f"site-1 has met {_MET} attacks that the bundled model misses, such as:")
    say(f"  {family[0].text}")
    with TemporaryDirectory(prefix="xssguard-demo-") as scratch:
        say(f"Making keys and certificates for {sites} sites.")
        federation = LocalFederation(Path(scratch), data, answer_seconds=2 * sites)
        say(f"Starting FLARE on localhost:{federation.home.invitation.port}.")
        settings = RunSettings(plan=Plan(rounds=rounds))
        with federation.running():
            report = drive(
                federation.home, "demo", settings, _START_SECONDS, lambda e: say(round_line(e))
            )
        for name, site in federation.sites.items():
            review_waiting(site)
            if in_shadow(site):
                install(site, untried=True)
            old, new = (_caught(b, family[_MET:]) for b in (Bundle.load(), in_force_at(site)))
            say(f"{name} caught {old} of {_UNSEEN} that no site has seen, and now catches {new}.")
        run = federation.home.run("demo")
        shutil.copytree(run / BUNDLE, out, dirs_exist_ok=True)
        public_key = federation.home.bundle_key.with_suffix(".pub")
        for path in (run / REPORT, run / PAGE, run / CURVES, public_key):
            shutil.copy(path, out)
    return report


def _caught(bundle: Bundle, attacks: Sequence[Row]) -> int:
    guard = Guard(model=bundle.path)
    return sum(guard.check(row.text).is_attack for row in attacks)


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])
