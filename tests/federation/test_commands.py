import json
import zipfile
from datetime import UTC, datetime, timedelta

import pytest
from federating import MARKER, marked_rows
from typer.testing import CliRunner

from xssguard import Guard
from xssguard.cli.main import build_app
from xssguard.detect.bundle import BUNDLED, Bundle
from xssguard.detect.model import installing, signing
from xssguard.federation.coordinator.schedule import next_run
from xssguard.federation.errors import FederationError
from xssguard.federation.flare import jobs, provisioning
from xssguard.federation.flare.admission import admits
from xssguard.federation.folders import CoordinatorFolder, SiteFolder
from xssguard.federation.protocol.messages import unpack_reply
from xssguard.learn.data.files import write_rows
from xssguard.records.runs import RunReport, read_report, write_report


def federate(*arguments):
    command = ["federate", *map(str, arguments)]
    result = CliRunner().invoke(build_app(("federate",)), command, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def join(root, name, home="home"):
    federate("join", root / name, root / home / "invitation.json", "--name", name)
    return root / name / f"{name}.request.zip"


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("federation")
    federate("create", root / "home")
    federate("approve", root / "home", join(root, "shop"))
    federate("accept", root / "shop", root / "home" / "approvals" / "shop.signed.zip")
    write_rows(root / "shop" / "data" / "rows.jsonl", marked_rows(60, 1))
    return root


def test_a_sites_private_keys_never_reach_the_coordinator(root):
    with zipfile.ZipFile(root / "shop" / "shop.request.zip") as request:
        assert not any(b"PRIVATE KEY" in request.read(name) for name in request.namelist())
    assert (root / "shop").stat().st_mode & 0o777 == 0o700
    assert "Members: shop" in federate("status", root / "home")


@pytest.mark.parametrize(("party", "allowed"), [("shop", jobs.EXECUTOR), ("home", jobs.CONTROLLER)])
def test_kits_are_hardened(root, party, allowed):
    local = root / party / "kit" / "local"
    resources = json.loads((local / "resources.json").read_text())
    assert resources["class_allow_list"] == [allowed]
    assert resources["class_list_enforcement_mode"] == "enforce"
    assert resources["allow_log_streaming"] is False
    assert not [c for c in resources["components"] if "Log" in c["path"]]
    assert "/tmp/nvflare" not in json.dumps(resources)
    permissions = json.loads((local / "authorization.json").read_text())["permissions"]
    granted = {right for right, whom in permissions.pop("lead").items() if whom != "none"}
    assert granted == {"submit_job", "view"} | ({"manage_job"} if party == "home" else set())
    assert not permissions


def test_only_a_new_sites_request_is_approved(root):
    with pytest.raises(FederationError, match="approved before"):
        federate("approve", root / "home", root / "shop" / "shop.request.zip")
    with pytest.raises(FederationError, match="not a request"):
        federate("approve", root / "home", root / "shop" / "site.toml")
    admin = {"name": "boss@example.org", "type": "admin", "role": "lead"}
    with pytest.raises(FederationError, match="more than a site's"):
        federate("approve", root / "home", provisioning.request(root / "boss", "xssguard", admin))
    with pytest.raises(FederationError, match="cannot be a name"):
        join(root, "Shop 2")
    with pytest.raises(FederationError, match="not an empty folder"):
        join(root, "shop")


@pytest.mark.parametrize("fault", ["nested", "corrupt", "encrypted"])
def test_a_damaged_request_gets_a_message(root, tmp_path, fault):
    request = tmp_path / "bank.request.zip"
    with zipfile.ZipFile(request, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("request.json", "[" * 60_000)
    data = bytearray(request.read_bytes())
    if fault == "corrupt":
        data[data.index(b"request.json") + len("request.json")] = 0xFF
    if fault == "encrypted":
        data[data.index(b"PK\x01\x02") + 8] |= 1
    request.write_bytes(data)
    with pytest.raises(FederationError, match="not a request"):
        federate("approve", root / "home", request)


def test_a_damaged_signing_key_gets_a_message(root):
    join(root, "school")
    (root / "school" / "signing.key").write_text("")
    with pytest.raises(FederationError, match="not the key that"):
        federate("status", root / "school")


def test_an_approval_from_another_authority_is_not_accepted(root):
    federate("create", root / "impostor")
    federate("approve", root / "impostor", join(root, "bank"))
    with pytest.raises(FederationError, match="fingerprint"):
        federate("accept", root / "bank", root / "impostor" / "approvals" / "bank.signed.zip")
    with pytest.raises(FederationError, match="no kit"):
        federate("site", root / "bank")


def test_a_pinned_key_is_not_replaced(root):
    join(root, "clinic")
    federate("trust", root / "shop", root / "clinic" / "clinic.pub")
    (root / "clinic.pub").write_bytes((root / "shop" / "shop.pub").read_bytes())
    with pytest.raises(FederationError, match="Another key is pinned"):
        federate("trust", root / "shop", root / "clinic.pub")
    for owner in ("clinic", "shop"):
        (root / "twin.pub").write_bytes((root / owner / f"{owner}.pub").read_bytes())
        with pytest.raises(FederationError, match=f"holds {owner}'s key"):
            federate("trust", root / "shop", root / "twin.pub")


def test_a_dry_run_shows_every_message_and_charges_nothing(root, tmp_path):
    shown = federate("dry-run", root / "shop", "--out", tmp_path / "sent")
    sent = [path.read_bytes() for path in sorted((tmp_path / "sent").iterdir())]
    one_sum = ["present", "advert", "sealed-shares", "upload", "confirmation", "revealed"]
    assert [unpack_reply(data).kind for data in sent] == [*one_sum * 2, "received"]
    assert f"{len(sent[3]):,} bytes" in shown
    assert MARKER.encode() not in b"".join(sent)
    assert "Spent ε = 0.00 of 2" in federate("status", root / "shop")


def test_a_declared_size_far_from_the_true_one_is_warned_of(root):
    for command in ("status", "dry-run"):
        assert "declares 1,000 values, and the site holds 6" in federate(command, root / "shop")


def test_keys_are_rotated_replaced_and_unpinned_with_the_ledger_kept(root):
    join(root, "library")
    site, key = SiteFolder.open(root / "library"), root / "library" / "library.pub"
    federate("trust", root / "shop", key)
    installing.install(BUNDLED, site.models, Bundle.load)
    ledger, old = site.ledger.read_bytes(), key.read_bytes()
    federate("rotate", site.path)
    assert (site.ledger.read_bytes(), key.read_bytes() == old) == (ledger, False)
    assert signing.verify(Bundle.load(site.models / "current"), [key])
    with pytest.raises(FederationError, match="--replace"):
        federate("trust", root / "shop", key)
    federate("trust", root / "shop", key, "--replace")
    shop = SiteFolder.open(root / "shop")
    assert shop.identity().peers["library"] == site.identity().key.public_key()
    federate("untrust", shop.path, "library")
    assert "library" not in shop.identity().peers


def test_renewing_a_certificate_revokes_the_old_one_and_removal_revokes_both(root):
    home, site = CoordinatorFolder.open(root / "home"), root / "museum"
    approval = home.path / "approvals" / "museum.signed.zip"

    def accepted():
        federate("accept", site, approval)
        return (site / "kit" / "startup" / "client.crt").read_bytes()

    federate("approve", home.path, join(root, "museum"))
    old = accepted()
    federate("renew", site)
    assert admits(home, "museum", old)
    federate("approve", home.path, site / "museum.request.zip", "--renew")
    new = accepted()
    assert [admits(home, "museum", each) for each in (old, new)] == [False, True]
    assert "museum: no connection on record; certificate expires on" in federate(
        "status", home.path
    )
    federate("remove", home.path, "museum")
    assert not admits(home, "museum", new)


def test_the_coordinator_renews_its_own_certificate_under_the_same_root(root):
    startup = root / "home" / "kit" / "startup"
    before = {name: (startup / name).read_bytes() for name in ("server.crt", "rootCA.pem")}
    federate("renew", root / "home")
    assert [(startup / name).read_bytes() == old for name, old in before.items()] == [False, True]


def test_a_schedule_resumes_a_stopped_run_and_waits_after_a_finished_one(tmp_path):
    home, week = CoordinatorFolder(tmp_path), timedelta(days=7)
    now = datetime.now(UTC)
    assert next_run(home, "weekly", week, now) == ("weekly-1", now)
    home.run("weekly-9").mkdir(parents=True)
    report = RunReport(name="weekly-9", kind="federated", planned_rounds=3, state="stopped")
    write_report(home.run("weekly-9"), report)
    assert next_run(home, "weekly", week, now) == ("weekly-9", now)
    assert next_run(home, "weekly", week, now + 2 * week) == ("weekly-10", now + 2 * week)
    report.state = "finished"
    write_report(home.run("weekly-9"), report)
    assert next_run(home, "weekly", week, now) == ("weekly-10", report.updated + week)


def test_a_simulation_leaves_a_bundle_and_a_report_and_is_not_repeated(tmp_path):
    file, out = tmp_path / "settings.toml", tmp_path / "out"
    file.write_text(
        "generated = 200\nrefine = false\ndistillation_epochs = 1\n[plan]\nrounds = 1\n"
    )
    write_rows(tmp_path / "rows.jsonl", marked_rows(200, 1))
    command = ("simulate", tmp_path / "rows.jsonl", "--sites", 3, "--settings", file, "--out", out)
    federate(*command)
    report = read_report(out)
    assert (report.state, report.settings["plan"]["method"]) == ("finished", "hybrid")
    assert Guard(model=out / "bundle").model_id == (report.candidate or report.start_model)
    assert 0.5 < report.rounds[1].held_out_recall <= 1
    assert f"| {report.rounds[1].bytes_sent:,} |" in (out / "report.md").read_text()
    assert (out / "curves.png").read_bytes().startswith(b"\x89PNG")
    federate(*command)
    assert read_report(out).rounds == report.rounds
    with pytest.raises(FederationError, match="other sites"):
        federate(*command, "--split", "dirichlet")
    file.write_text("momentum = 0\n")
    with pytest.raises(FederationError, match="other settings"):
        federate(*command)
    file.write_text("[plan]\nepsilon = 100\n")
    with pytest.raises(FederationError, match=r"plan\.epsilon"):
        federate(*command)
