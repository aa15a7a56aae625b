"""One real FLARE federation of five sites on loopback. The tests run in order and share it."""

import io
import json
import socket
import ssl
import time
import uuid
import zipfile
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from federating import MARKER, marked_rows
from nvflare.fuel.flare_api.api_spec import AuthorizationError
from nvflare.private.admin_defs import Message
from nvflare.private.defs import RequestHeader

from xssguard import Guard
from xssguard.detect.bundle import Bundle
from xssguard.detect.model import signing
from xssguard.federation import membership
from xssguard.federation.errors import FederationError
from xssguard.federation.flare import jobs
from xssguard.federation.flare.driving import admin_session, connected_members, drive
from xssguard.federation.flare.services import NOT_OUR_JOB, OwnJobOnly
from xssguard.federation.protocol.settings import Privacy, RunSettings
from xssguard.federation.simulation.demo import LocalFederation
from xssguard.federation.simulation.families import members
from xssguard.federation.site import approval
from xssguard.federation.site.decisions import read_decisions
from xssguard.federation.site.ledger import Ledger
from xssguard.federation.status import coordinator_status, site_status
from xssguard.records.runs import read_report

NAMES = ("a", "b", "c", "d", "e")
PATIENCE = 300
pytestmark = pytest.mark.filterwarnings("ignore:ssl_context is deprecated")


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def ledger(federation, name):
    return Ledger(federation.sites[name].ledger, Privacy())


@pytest.fixture(scope="module")
def federation(tmp_path_factory):
    root = tmp_path_factory.mktemp("engine")
    data = {name: marked_rows(20, n) for n, name in enumerate(NAMES)}
    data["a"] += members("key-logger", 300, seed=0)
    # The wait leaves time to kill a process between its charge and its reply.
    federation = LocalFederation(root, data, answer_seconds=1)
    # A careless coordinator, so that it is the sites that must refuse.
    local = federation.home.kit / "local"
    everything = {"format_version": "1.0", "permissions": {"lead": "any"}}
    (local / "authorization.json").write_text(json.dumps(everything))
    resources = json.loads((local / "resources.json").read_text())
    (local / "resources.json").write_text(
        json.dumps(resources | {"class_list_enforcement_mode": "warn"})
    )
    with federation.running():
        with admin_session(federation.home, PATIENCE) as session:
            until(lambda: connected_members(session, federation.home) == list(NAMES))
        yield federation
    assert not [p for p in psutil.process_iter(["cmdline"]) if str(root) in str(p.info["cmdline"])]


def submit(federation, folder, site, change):
    jobs.write_job(folder / "job", "run", [site], 1)
    change(folder / "job" / "site")
    with admin_session(federation.home, PATIENCE) as session:
        job = session.submit_job(str(folder / "job"))
        until(lambda: session.get_job_meta(job)["status"].startswith("FINISHED"))
        return session.get_job_meta(job)


def add_code(app):
    (app / "custom").mkdir()
    (app / "custom" / "extra.py").write_text("VALUE = 1\n")


def name_another_class(app):
    config = app / jobs.SITE_CONFIG
    other = "nvflare.app_common.np.np_trainer.NPTrainer"
    config.write_text(config.read_text().replace(jobs.EXECUTOR, other))


@pytest.mark.parametrize("change", [add_code, name_another_class])
def test_a_job_with_code_or_another_class_is_refused(federation, tmp_path, change):
    meta = submit(federation, tmp_path, "a", change)
    assert meta["status"] == "FINISHED:FAILED_TO_RUN"
    assert NOT_OUR_JOB in str(meta["job_deploy_detail"])
    assert not list(federation.sites["a"].kit.rglob("config_fed_client.json"))


def test_a_hardened_coordinator_gives_no_file_to_an_administrator(tmp_path):
    alone = LocalFederation(tmp_path, {})
    refused = pytest.raises(AuthorizationError)
    with alone.running(), admin_session(alone.home, PATIENCE) as session, refused:
        session.cat_target("server", file="local/resources.json")


def test_a_site_gives_no_file_to_an_administrator(federation):
    with admin_session(federation.home, PATIENCE) as session:
        assert "format_version" in session.cat_target("server", file="local/resources.json")
        try:
            answer = session.cat_target("a", file="local/resources.json")
        except AuthorizationError:
            answer = ""
    assert "format_version" not in answer


def test_a_connection_without_a_members_certificate_is_refused(federation, tmp_path):
    def answer(kit):
        context = ssl.create_default_context(cafile=federation.home.kit / "startup" / "rootCA.pem")
        if kit:
            context.load_cert_chain(kit / "startup" / "client.crt", kit / "startup" / "client.key")
        address = ("127.0.0.1", federation.home.invitation.port)
        with (
            socket.create_connection(address, PATIENCE) as plain,
            context.wrap_socket(plain, server_hostname="localhost") as secure,
        ):
            try:
                secure.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
                return secure.recv(8)
            except (ssl.SSLError, ConnectionError):
                return b""

    stranger = LocalFederation(tmp_path, {"a": []}).sites["a"]
    assert answer(federation.sites["a"].kit) == b"HTTP/1.1"
    assert answer(None) == answer(stranger.kit) == b""


def test_training_survives_a_killed_site_and_a_killed_and_renewed_coordinator(federation):
    home, folder = federation.home, federation.home.run("run")
    settings = RunSettings(generated=4000, reply_seconds=12)
    with ThreadPoolExecutor() as pool:
        first = pool.submit(drive, home, "run", settings, PATIENCE, print)
        # A site is charged after it has handed out its shares, and before it replies.
        until(lambda: ledger(federation, "e").charges() or first.done())
        federation.kill(federation.sites["e"].path)
        until(lambda: len(ledger(federation, "a").charges()) == 2 or first.done())
        federation.kill(home.path)
        with pytest.raises(FederationError, match="does not answer"):
            first.result()
    stopped, charged = read_report(folder), ledger(federation, "a").charges()
    assert (stopped.state, stopped.rounds_done) == ("stopped", 1)
    assert stopped.rounds[1].contributed == ["a", "b", "c", "d"]
    assert stopped.rounds[1].dropped == {"e": "no reply to contribute"}

    membership.remove(home, "e")
    membership.renew_own_certificates(home)
    federation.start(home)
    report = drive(home, "run", settings, PATIENCE, print)
    assert (report.state, report.rounds[:2]) == ("finished", stopped.rounds)
    assert report.rounds[2].contributed == ["a", "b", "c", "d"]
    assert ledger(federation, "a").charges()[:2] == charged
    assert [charge.round for charge in ledger(federation, "a").charges()] == [1, 2, 2, 3, 3]
    assert report.sites["a"].epsilon == ledger(federation, "a").epsilon() <= 2
    assert signing.verify(Bundle.load(folder / "bundle"), [federation.sites["a"].coordinator_key])


def test_a_running_site_tests_its_offer_and_waits_for_approval(federation):
    site, attack = federation.sites["c"], members("key-logger", 301, seed=0)[-1].text
    (decision,) = until(lambda: read_decisions(site))
    assert (decision.is_in_shadow, (site.models / "current").exists()) == (True, False)
    approval.install(site, untried=True)
    assert Guard(model=site.models / "current").check(attack).is_attack
    assert not Guard().check(attack).is_attack
    assert "c is a member of local: running, connected." in site_status(site)
    assert any(line.startswith("  c: connected;") for line in coordinator_status(federation.home))


def test_a_removed_site_is_cut_off_and_cannot_sign_in_again(federation):
    membership.remove(federation.home, "d")
    again = federation.start(federation.sites["e"])
    log = federation.sites["e"].path / "output.log"
    until(lambda: "is revoked" in log.read_text() or again.poll() is not None)
    assert "is revoked" in log.read_text()
    with admin_session(federation.home, PATIENCE) as session:
        until(lambda: {c.name for c in session.get_system_info().client_info} == {*"abc"})


def test_the_marker_is_nowhere_on_the_coordinators_disk(federation):
    def holding(folder):
        files = (path for path in folder.rglob("*") if path.is_file())
        return [path.name for path in files if MARKER.encode() in path.read_bytes()]

    assert (federation.home.run("run") / "bundle").is_dir()
    assert holding(federation.sites["a"].path) == ["rows.jsonl"]
    assert holding(federation.home.path) == []


def test_a_site_that_leaves_stops_and_keeps_its_ledger(federation):
    site, charges = federation.sites["b"], ledger(federation, "b").charges()
    alive = (p for p in psutil.Process().children() if p.status() != psutil.STATUS_ZOMBIE)
    (process,) = (p for p in alive if str(site.path) in p.cmdline())
    membership.leave(site)
    until(lambda: process.status() == psutil.STATUS_ZOMBIE)
    assert ledger(federation, "b").charges() == charges
    assert not list(site.path.rglob("client.key"))


@pytest.mark.parametrize(
    ("job_id", "extra"), [("../up", None), (str(uuid.UUID(int=1)), "config/../../local/x.json")]
)
def test_a_deployment_cannot_name_other_paths(tmp_path, job_id, extra):
    jobs.write_job(tmp_path, "run", ["a"], 1)
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.write(tmp_path / "site" / jobs.SITE_CONFIG, jobs.SITE_CONFIG)
        if extra:
            archive.writestr(extra, "{}")
    request = Message("deploy", data.getvalue())
    request.set_header(RequestHeader.JOB_ID, job_id)
    assert NOT_OUR_JOB in OwnJobOnly().process(request, None).body
    assert jobs.is_site_app(data.getvalue()) == (extra is None)
