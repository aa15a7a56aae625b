"""`xssguard model`: inspect, compare, sign, install and roll back bundles."""

import dataclasses
import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from xssguard.captures.formats import InputFormat
from xssguard.cli.check import ConfigOption
from xssguard.errors import ConfigError
from xssguard.terminal import Terminal

if TYPE_CHECKING:
    from xssguard.detect.bundle import Bundle

app = typer.Typer(
    no_args_is_help=True, help="Inspect, compare, sign, install and roll back models."
)

_BUNDLE_HELP = "A bundle's folder, or `bundled` for the model that comes with xssguard."
BundleArgument = Annotated[str, typer.Argument(metavar="BUNDLE", help=_BUNDLE_HELP)]
StoreArgument = Annotated[
    Path, typer.Argument(metavar="STORE", help="The folder in which `current` is kept.")
]
KeysOption = Annotated[
    list[Path] | None, typer.Option("--key", metavar="FILE", help="A trusted public key.")
]
KeysConfigOption = Annotated[
    Path | None, typer.Option("--config", metavar="FILE", help="Trust this xssguard.toml's keys.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]


@app.command()
def show(bundle: BundleArgument = "bundled", as_json: JsonOption = False) -> None:
    """Describe a bundle, after checking its files."""
    from xssguard.detect.bundle import CARD, Bundle
    from xssguard.detect.model.signing import read_signatures

    loaded = Bundle.load(_folder(bundle))
    manifest, signers = loaded.manifest, list(read_signatures(loaded))
    if as_json:
        about = {"id": loaded.model_id, "path": str(loaded.path), "claimed_signers": signers}
        print(json.dumps(about | dataclasses.asdict(manifest), indent=2))
        return
    rows = {
        "Model": loaded.model_id,
        "Folder": str(loaded.path),
        "Teacher": manifest.teacher or "none",
        "Threshold": f"{manifest.threshold:.6g}",
        "Versions": f"format {manifest.format_version}, encoding {manifest.encoding_version}",
        "Signatures": f"{', '.join(signers)} (not verified here)" if signers else "none",
        "Card": str(loaded.path / CARD) if CARD in manifest.files else "none",
    }
    terminal = Terminal()
    for name, value in rows.items():
        terminal.line((f"{name:<12}", "bold"), str(value))
    terminal.line(("Files", "bold"))
    for name, checksum in manifest.files.items():
        size = (loaded.path / name).stat().st_size
        terminal.line(f"  {name:<22}{size:>12,} bytes  sha256 {checksum[:16]}")


@app.command()
def compare(
    old: Annotated[str, typer.Argument(metavar="OLD", help=_BUNDLE_HELP)],
    new: Annotated[str, typer.Argument(metavar="NEW", help=_BUNDLE_HELP)],
    paths: Annotated[
        list[str], typer.Argument(metavar="PATH...", help="Traffic, as `xssguard scan` takes it.")
    ],
    input_format: Annotated[
        InputFormat, typer.Option(help="Read every file as this, instead of going by its content.")
    ] = InputFormat.AUTO,
    config: ConfigOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one object a change.")] = False,
) -> None:
    """List the records of your traffic on which two models disagree.

    Exits 0 if none does, 1 if some do, 2 on an error or if something went unread.
    """
    from xssguard.cli.model_comparison import run_comparison

    raise typer.Exit(
        run_comparison(_folder(old), _folder(new), paths, input_format, config, as_json)
    )


@app.command()
def keygen(name: Annotated[Path, typer.Argument(help="Writes NAME.key and NAME.pub.")]) -> None:
    """Make an Ed25519 key pair for signing bundles."""
    from xssguard.detect.model.signing import generate_key

    private, public = Path(f"{name}.key"), Path(f"{name}.pub")
    key = generate_key(private, public)
    Terminal().line(f"Made key {key}. Keep {private} private; give {public} to servers.")


@app.command()
def sign(
    bundle: Annotated[Path, typer.Argument(metavar="BUNDLE", help="A bundle's folder.")],
    key: Annotated[Path, typer.Option(metavar="FILE", help="The private key.")],
) -> None:
    """Sign a bundle in place. Its model id does not change."""
    from xssguard.detect.model import signing

    loaded = _check(bundle, keys=[])
    Terminal().line(f"Signed {loaded.model_id} with key {signing.sign(loaded, key)}.")


@app.command()
def verify(bundle: BundleArgument, key: KeysOption = None, config: KeysConfigOption = None) -> None:
    """Check a bundle's signature, checksums and reference vectors."""
    from xssguard.detect.model import signing

    keys = _trusted(key, config)
    if not keys:
        raise ConfigError("No key is trusted. Pass --key, or a --config with model.trusted_keys.")
    loaded = _check(_folder(bundle), keys)
    Terminal().line(f"{loaded.model_id} is intact, and signed by {signing.verify(loaded, keys)}.")


@app.command()
def install(
    bundle: BundleArgument,
    store: StoreArgument,
    key: KeysOption = None,
    config: KeysConfigOption = None,
) -> None:
    """Copy a bundle into a store, check it, and point STORE/current at it in one step."""
    from xssguard.detect.model import installing

    keys = _trusted(key, config)
    _report(installing.install(_folder(bundle), store, partial(_check, keys=keys)), store, keys)


@app.command()
def rollback(store: StoreArgument, key: KeysOption = None, config: KeysConfigOption = None) -> None:
    """Point STORE/current back at the bundle that it replaced."""
    from xssguard.detect.model import installing

    keys = _trusted(key, config)
    _report(installing.rollback(store, partial(_check, keys=keys)), store, keys)


def _folder(bundle: str) -> Path:
    from xssguard.detect.bundle import BUNDLED

    return BUNDLED if bundle == "bundled" else Path(bundle)


def _trusted(keys: list[Path] | None, config: Path | None) -> list[Path]:
    from xssguard.policy.config_file import load_config

    return [*(keys or ()), *(load_config(config).model.trusted_keys if config else ())]


def _check(folder: Path, keys: list[Path]) -> "Bundle":
    from xssguard.detect.detector import Detector
    from xssguard.policy.state import load_trusted

    return Detector(load_trusted(folder, keys)).bundle


def _report(bundle: "Bundle", store: Path, keys: list[Path]) -> None:
    from xssguard.detect.model.installing import CURRENT

    Terminal().line(f"{store / CURRENT} is now {bundle.model_id}.")
    if not keys:
        Terminal(stderr=True).line("No signature was checked, as no trusted key was given.")
