"""Where a coordinator and a site keep their files."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import Field

from xssguard.detect.model.signing import read_private_key, read_public_key
from xssguard.errors import ConfigError
from xssguard.federation.errors import FederationError
from xssguard.federation.protocol.secure_sum import Identity
from xssguard.federation.protocol.settings import Name, SiteSettings, Strict
from xssguard.federation.site.ledger_file import LedgerFile
from xssguard.federation.storage import FORMAT_VERSION, is_locked, read_model, validated
from xssguard.learn.data.importing.reviews import data_set_files

INVITATION = "invitation.json"
RUN_SETTINGS = "settings.json"


class Invitation(Strict):
    """What a site must get from the coordinator's people by a channel that it trusts."""

    format_version: int = FORMAT_VERSION
    name: Name
    host: str
    port: int = Field(ge=1, le=65535)
    authority_fingerprint: str
    bundle_key: str


class _Named(Strict):
    name: Name


def checked_name(name: str) -> str:
    try:
        return validated(_Named, {"name": name}, "").name
    except FederationError:
        raise FederationError(
            f"{name!r} cannot be a name. Use up to 40 lower-case letters, digits and hyphens."
        ) from None


def make_private_folder(path: Path) -> None:
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise FederationError(f"{path} exists and is not an empty folder. Name a new one.")
    path.mkdir(parents=True, exist_ok=True)
    path.chmod(0o700)


@dataclass(frozen=True)
class _Folder:
    path: Path

    @property
    def kit(self) -> Path:
        return self.path / "kit"

    def is_running(self) -> bool:
        return self.kit.is_dir() and is_locked(self.kit)

    @property
    def invitation(self) -> Invitation:
        return read_model(self.path / INVITATION, Invitation)


class CoordinatorFolder(_Folder):
    @classmethod
    def open(cls, path: Path) -> Self:
        if not (path / "authority").is_dir():
            raise FederationError(f"{path} is no federation. Make one with `federate create`.")
        return cls(path.resolve())

    @property
    def bundle_key(self) -> Path:
        return self.path / "bundles.key"

    @property
    def runs(self) -> Path:
        return self.path / "runs"

    def run(self, name: str) -> Path:
        return self.runs / checked_name(name)

    def is_training(self) -> bool:
        return is_locked(self.runs)

    def member(self, name: str) -> Path:
        """It holds the one certificate that is admitted. An empty file admits any in that name."""
        return self.path / "members" / checked_name(name)

    def seen(self, name: str) -> Path:
        """The certificate with which the site last signed in. Each heartbeat dates the file."""
        return self.path / "seen" / checked_name(name)

    def members(self) -> list[str]:
        return sorted(path.name for path in (self.path / "members").iterdir())


class SiteFolder(_Folder):
    @classmethod
    def open(cls, path: Path) -> Self:
        if not (path / "site.toml").is_file():
            raise FederationError(f"{path} is no site. Make one with `federate join`.")
        return cls(path.resolve())

    @property
    def settings(self) -> SiteSettings:
        return read_model(self.path / "site.toml", SiteSettings)

    @property
    def ledger(self) -> Path:
        return self.path / "ledger.json"

    @property
    def signing_key(self) -> Path:
        return self.path / "signing.key"

    @property
    def coordinator_key(self) -> Path:
        return self.path / "coordinator.pem"

    @property
    def peers(self) -> Path:
        return self.path / "peers"

    @property
    def models(self) -> Path:
        return self.path / "models"

    @property
    def candidate(self) -> Path:
        return self.models / "candidate"

    @property
    def offers(self) -> Path:
        return self.path / "offers"

    @property
    def connected(self) -> Path:
        """Each heartbeat that the coordinator accepts dates this file."""
        return self.path / "connected"

    @property
    def decisions(self) -> Path:
        return self.path / "decisions.jsonl"

    def data_files(self) -> list[Path]:
        path = self.path / self.settings.data
        if not path.exists():
            raise FederationError(f"{path} does not exist. Make it with `xssguard data import`.")
        return data_set_files(path)

    def check_ready(self) -> None:
        """What would otherwise fail only in the middle of somebody's run."""
        if not self.kit.is_dir():
            raise FederationError(
                f"{self.path} has no kit. Give its approval to `federate accept`."
            )
        self.data_files()
        read_model(self.ledger, LedgerFile)
        privacy, peers = self.settings.privacy, self.identity().peers.keys() - {self.settings.name}
        if privacy.secure_sum and len(peers) + 1 < privacy.fewest_sites:
            raise FederationError(
                f"{self.path} needs the keys of {privacy.fewest_sites - 1} peers, and has "
                f"{len(peers)}. Pin them with `federate trust`."
            )
        for name in (*self.settings.traffic, *privacy.not_private):
            if not (self.path / name).is_file():
                raise FederationError(f"site.toml names {name}, which is not a file.")

    def identity(self) -> Identity:
        try:
            key = read_private_key(self.signing_key)
        except ConfigError as error:
            problem = f"{self.signing_key} is not the key that `federate join` made."
            raise FederationError(problem) from error
        peers = {path.stem: read_public_key(path) for path in self.peers.glob("*.pub")}
        return Identity(self.settings.name, key, peers)
