"""Certificates and kits, through `nvflare cert` and `nvflare package`."""

import argparse
import contextlib
import io
import json
import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from nvflare.tool.cert.cert_cli import def_cert_cli_parser, handle_cert_cmd
from nvflare.tool.package.package_cli import def_package_cli_parser, handle_package_cmd

from xssguard.federation.errors import FederationError
from xssguard.federation.flare import hardening
from xssguard.federation.folders import CoordinatorFolder, Invitation

# FLARE wants an address for a name. This domain is reserved, and nothing is ever sent to it.
ADMIN = "lead@xssguard.invalid"
ADMIN_KIT = "admin"
_ORGANISATION = "xssguard"


def make_authority(folder: CoordinatorFolder, name: str, host: str, port: int) -> str:
    """Returns the root certificate's fingerprint."""
    server = {"host": host, "fed_learn_port": port, "admin_port": port}
    profile = {"name": name, "scheme": "http", "connection_security": "mtls", "server": server}
    _profile(folder).write_text(json.dumps(profile), "utf-8")
    _nvflare("cert", "init", "--profile", _profile(folder), "-o", folder.path / "authority")
    about = json.loads((folder.path / "authority" / "ca.json").read_text("utf-8"))
    return str(about["rootCA_fingerprint"])


def make_own_kits(folder: CoordinatorFolder) -> None:
    invitation = folder.invitation
    participants = {
        folder.kit: {"name": invitation.host, "type": "server"},
        folder.path / ADMIN_KIT: {"name": ADMIN, "type": "admin", "role": "lead"},
    }
    for kit, participant in participants.items():
        scratch = folder.path / "request"
        approval = scratch / "approval.signed.zip"
        approve(folder, request(scratch, invitation.name, participant), approval)
        package(scratch, approval, invitation).rename(kit)
        shutil.rmtree(scratch)
    hardening.harden_coordinator(folder.kit)


def request(folder: Path, federation: str, participant: dict[str, str]) -> Path:
    """Make a key in `folder`, and return the request for its certificate."""
    folder.mkdir()
    definition = {"name": federation, "participants": [{**participant, "org": _ORGANISATION}]}
    (folder / "participant.yaml").write_text(json.dumps(definition), "utf-8")
    _nvflare("cert", "request", "-p", folder / "participant.yaml", "--out", folder)
    return folder / f"{participant['name']}.request.zip"


def approve(folder: CoordinatorFolder, asked: Path, approval: Path) -> None:
    authority = ("-c", folder.path / "authority", "--profile", _profile(folder))
    _nvflare("cert", "approve", asked.resolve(), *authority, "--out", approval)


def package(requested: Path, approval: Path, invitation: Invitation) -> Path:
    """Join the approval with the key in `requested`, and return the kit, which lies under it."""
    workspace = requested / "workspace"
    shutil.rmtree(workspace, ignore_errors=True)
    checked = ("--request-dir", requested, "--fingerprint", invitation.authority_fingerprint)
    _nvflare("package", approval.resolve(), *checked, "-w", workspace)
    return next(workspace.glob("*/prod_*/*/startup")).parent


def _profile(folder: CoordinatorFolder) -> Path:
    return folder.path / "profile.yaml"


def _nvflare(*arguments: str | Path) -> None:
    parser = argparse.ArgumentParser()
    commands = parser.add_subparsers()
    def_cert_cli_parser(commands)
    def_package_cli_parser(commands)
    handle = handle_cert_cmd if arguments[0] == "cert" else handle_package_cmd
    said, home = io.StringIO(), Path.home()
    with (
        TemporaryDirectory() as scratch,
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(said),
    ):
        # FLARE would leave a copy of each request in the user's home.
        os.environ["HOME"] = scratch
        try:
            failed = handle(parser.parse_args(list(map(str, arguments))))
        except SystemExit as stop:
            failed = stop.code
        finally:
            os.environ["HOME"] = str(home)
    if failed:
        lines = (line for line in said.getvalue().splitlines() if not line.startswith("Hint"))
        raise FederationError(f"FLARE refused: {' '.join(lines)!a}")
