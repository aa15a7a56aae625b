"""Create a federation, join it, change keys and leave it. Private keys are made where they stay."""

import json
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from xssguard.atomic import write_atomically
from xssguard.detect.bundle import Bundle
from xssguard.detect.model.signing import generate_key, key_id, read_public_key, sign
from xssguard.federation.certificates import certificate_in, extended
from xssguard.federation.errors import FederationError
from xssguard.federation.flare import hardening, provisioning
from xssguard.federation.folders import (
    INVITATION,
    CoordinatorFolder,
    Invitation,
    SiteFolder,
    checked_name,
    make_private_folder,
)
from xssguard.federation.site.ledger_file import LedgerFile
from xssguard.federation.storage import read_model, write_model

# FLARE's own name for the coordinator.
_RESERVED = "server"
_SITE_FILE = """\
format_version = 2
name = "{name}"
# Public. `xssguard federate status` counts the true number. Give a round figure near it.
declared_values = {declared}
# A folder of data sets, or one file.
data = "data"
# Logs or captures on which each candidate is tried.
traffic = []
# How long a reply takes that needed the site's data. The default follows declared_values.
# answer_seconds = 20

# Minimums. The site refuses any job that asks for less.
[privacy]
differential_privacy = true
epsilon = 2.0
delta = 1e-5
period_days = 7
secure_sum = true
fewest_sites = 3
# With true, the bound holds even if all other sites collude, but everyone learns less.
own_noise = false
# Data sets of reviewed attacks that may be shared without noise. Honest rows in them stay private.
not_private = []
"""


def create(path: Path, name: str, host: str, port: int) -> CoordinatorFolder:
    checked_name(name)
    with _filling(path):
        folder = CoordinatorFolder(path.resolve())
        fingerprint = provisioning.make_authority(folder, name, host, port)
        generate_key(folder.bundle_key, folder.bundle_key.with_suffix(".pub"))
        invitation = Invitation(
            name=name,
            host=host,
            port=port,
            authority_fingerprint=fingerprint,
            bundle_key=folder.bundle_key.with_suffix(".pub").read_text("utf-8"),
        )
        write_model(path / INVITATION, invitation)
        provisioning.make_own_kits(folder)
        (path / "members").mkdir()
        folder.runs.mkdir()
    return folder


def join(path: Path, invitation_file: Path, name: str, declared: int) -> tuple[Path, Path]:
    """Returns the request for the coordinator, and the public key for the other sites."""
    invitation = read_model(invitation_file, Invitation)
    if checked_name(name) in (_RESERVED, invitation.host):
        raise FederationError(f"{name!r} is the coordinator's name. Choose another.")
    with _filling(path):
        site = SiteFolder(path.resolve())
        (path / "site.toml").write_text(_SITE_FILE.format(name=name, declared=declared), "utf-8")
        write_model(path / INVITATION, invitation)
        write_model(site.ledger, LedgerFile(charges=()))
        site.coordinator_key.write_text(invitation.bundle_key, "utf-8")
        read_public_key(site.coordinator_key)
        generate_key(site.signing_key, path / f"{name}.pub")
        site.peers.mkdir()
        (path / "data").mkdir()
        return path / request_certificate(site).name, path / f"{name}.pub"


def request_certificate(site: SiteFolder) -> Path:
    """With a new key. The old certificate serves until the coordinator approves this request."""
    shutil.rmtree(site.path / "request", ignore_errors=True)
    participant = {"name": site.settings.name, "type": "client"}
    request = provisioning.request(site.path / "request", site.invitation.name, participant)
    return request.replace(site.path / request.name)


def renew_own_certificates(folder: CoordinatorFolder) -> None:
    """The keys stay, since the sites' sign-in tokens are signed with the coordinator's."""
    _require_stopped(folder)
    admin = folder.path / provisioning.ADMIN_KIT
    for path in (folder.kit / "startup" / "server.crt", admin / "startup" / "client.crt"):
        write_atomically(path, extended(path.read_bytes(), folder.path / "authority"))


def approve(folder: CoordinatorFolder, request: Path, renew: bool = False) -> tuple[str, Path]:
    """Renewing revokes the site's earlier certificate."""
    try:
        with zipfile.ZipFile(request) as archive, archive.open("request.json") as file:
            asked = json.loads(file.read(1 << 16))
        name, kind = str(asked["name"]), asked["cert_type"]
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, TypeError, RuntimeError) as error:
        raise FederationError(f"{request} is not a request from `federate join`.") from error
    if kind != "client":
        raise FederationError(f"{request} asks for more than a site's certificate.")
    if checked_name(name) in (_RESERVED, folder.invitation.host):
        raise FederationError(f"{request} asks for the coordinator's name.")
    approval = folder.path / "approvals" / f"{name}.signed.zip"
    if approval.exists() and not renew:
        raise FederationError(
            f"{name} was approved before. If this request is surely that site's, pass --renew."
        )
    approval.parent.mkdir(exist_ok=True)
    with TemporaryDirectory(dir=folder.path) as scratch:
        provisioning.approve(folder, request, made := Path(scratch, approval.name))
        made.replace(approval)
    write_atomically(folder.member(name), certificate_in(approval))
    return name, approval


def accept(site: SiteFolder, approval: Path) -> None:
    if not (site.path / "request").exists():
        raise FederationError(f"{site.path} awaits no approval. Ask for one with `federate renew`.")
    _require_stopped(site)
    kit = provisioning.package(site.path / "request", approval, site.invitation)
    hardening.harden_site(kit)
    shutil.rmtree(site.kit, ignore_errors=True)
    kit.rename(site.kit)
    shutil.rmtree(site.path / "request")


def trust(site: SiteFolder, key: Path, replace: bool = False) -> str:
    """Pin a peer's key under its file's name, and return the key's id."""
    offered, pinned = read_public_key(key), site.peers / f"{checked_name(key.stem)}.pub"
    if pinned.exists() and read_public_key(pinned) != offered and not replace:
        raise FederationError(
            f"Another key is pinned for {key.stem}. If this one is surely its own, pass --replace."
        )
    identity = site.identity()
    for name, known in (*identity.peers.items(), (identity.name, identity.key.public_key())):
        if known == offered and name != key.stem:
            raise FederationError(f"{key} holds {name}'s key. One site cannot count as two.")
    write_atomically(pinned, key.read_bytes())
    return key_id(offered)


def untrust(site: SiteFolder, name: str) -> None:
    if not (pinned := site.peers / f"{checked_name(name)}.pub").exists():
        raise FederationError(f"No key is pinned for {name}.")
    pinned.unlink()


def rotate(site: SiteFolder) -> Path:
    """Make a new signing key, and return its public half. The ledger is not touched."""
    public = site.path / f"{site.settings.name}.pub"
    with TemporaryDirectory(dir=site.path) as scratch:
        generate_key(new := Path(scratch, "key"), new_public := Path(scratch, "pub"))
        # A guard that trusts the public key's file must still take these.
        for folder in (*site.models.glob("[0-9]*/bundle"), *site.models.glob(site.candidate.name)):
            sign(Bundle.load(folder), new)
        new.replace(site.signing_key)
        new_public.replace(public)
    return public


def leave(site: SiteFolder) -> None:
    """The certificate and its key go. The ledger, the data and the installed models stay."""
    if not site.kit.exists():
        raise FederationError(f"{site.path} is not a member of a federation.")
    # A running site stops when its kit is gone.
    shutil.rmtree(site.kit.rename(site.path / ".left"), ignore_errors=True)


def remove(folder: CoordinatorFolder, name: str) -> None:
    if name not in folder.members():
        raise FederationError(f"{name!r} is not a member.")
    folder.member(name).unlink()


def _require_stopped(folder: CoordinatorFolder | SiteFolder) -> None:
    if folder.is_running():
        raise FederationError(f"{folder.path} is running. Stop it first, and start it afterwards.")


@contextmanager
def _filling(path: Path) -> Iterator[None]:
    """The folder was new or empty, so a failure can leave it empty for the next try."""
    make_private_folder(path)
    try:
        yield
    except BaseException:
        for entry in path.iterdir():
            shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
        raise
