import json
import zipfile

import pytest
from federating import MARKER, marked_rows
from typer.testing import CliRunner

from xssguard import Guard
from xssguard.cli.main import build_app
from xssguard.federation.errors import FederationError
from xssguard.federation.flare import jobs, provisioning
from xssguard.federation.protocol.messages import unpack_reply
from xssguard.learn.data.files import write_rows
from xssguard.records.runs import read_report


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
    one_sum = ["advert", "sealed-shares", "upload", "confirmation", "revealed"]
    assert [unpack_reply(data).kind for data in sent] == ["present", *one_sum * 2, "received"]
    assert f"{len(sent[3]):,} bytes" in shown
    assert MARKER.encode() not in b"".join(sent)
    assert "Spent ε = 0.00 of 8" in federate("status", root / "shop")


def test_a_simulation_leaves_a_bundle_and_a_report_and_is_not_repeated(tmp_path):
    file, out = tmp_path / "settings.toml", tmp_path / "out"
    file.write_text(
        "generated = 200\nrefine = false\ndistillation_epochs = 1\n[plan]\nrounds = 1\n"
    )
    write_rows(tmp_path / "rows.jsonl", marked_rows(200, 1))
    command = ("simulate", tmp_path / "rows.jsonl", "--sites", 3, "--settings", file, "--out", out)
    federate(*command)
    report = read_report(out)
    assert (report.state, report.candidate) == ("finished", Guard(model=out / "bundle").model_id)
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
