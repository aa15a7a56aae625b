"""Ed25519 signatures over a bundle's manifest, which holds the checksum of every other file."""

import base64
import hashlib
import json
import os
from collections.abc import Iterable
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from xssguard.detect.bundle import Bundle
from xssguard.detect.operator.files import read_text
from xssguard.errors import BundleError, ConfigError
from xssguard.signatures import Purpose

SIGNATURES = "signatures.json"
SIGNATURES_VERSION = 1


def key_id(key: Ed25519PublicKey) -> str:
    return hashlib.sha256(key.public_bytes_raw()).hexdigest()[:16]


def generate_key(private: Path, public: Path) -> str:
    for path in (private, public):
        if os.path.lexists(path):
            raise ConfigError(f"{path} exists, and a key is never overwritten. Use another name.")
    key, pem = Ed25519PrivateKey.generate(), serialization.Encoding.PEM
    private.parent.mkdir(parents=True, exist_ok=True)
    private.touch(mode=0o600, exist_ok=False)
    private.write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    public.write_bytes(
        key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo)
    )
    return key_id(key.public_key())


def sign(bundle: Bundle, private: Path) -> str:
    """Other keys' signatures stay, so that a key can be replaced without a flag day."""
    key = read_private_key(private)
    signer = key_id(key.public_key())
    signatures = read_signatures(bundle) | {signer: Purpose.BUNDLE.sign(key, bundle.manifest_bytes)}
    document = {
        "version": SIGNATURES_VERSION,
        "signatures": {name: base64.b64encode(s).decode() for name, s in signatures.items()},
    }
    unfinished = bundle.path / f".{SIGNATURES}.new"
    unfinished.write_text(json.dumps(document, indent=2) + "\n", "utf-8")
    unfinished.replace(bundle.path / SIGNATURES)
    return signer


def verify(bundle: Bundle, trusted: Iterable[Path]) -> str:
    """The id of a trusted key that signed this manifest."""
    keys = {key_id(key): key for key in map(read_public_key, trusted)}
    signatures = read_signatures(bundle)
    if not signatures:
        raise BundleError(f"{bundle.path} is not signed. Sign it with `xssguard model sign`.")
    signers = sorted(keys.keys() & signatures.keys())
    if not signers:
        raise BundleError(
            f"{bundle.path} is not signed by a trusted key ({', '.join(keys)}). "
            "Sign it with one, or add its signer's public key to model.trusted_keys."
        )
    for signer in signers:
        if Purpose.BUNDLE.is_signed(keys[signer], bundle.manifest_bytes, signatures[signer]):
            return signer
    raise BundleError(f"{bundle.path} was changed after it was signed. Fetch it again.")


def read_signatures(bundle: Bundle) -> dict[str, bytes]:
    path = bundle.path / SIGNATURES
    try:
        document = json.loads(path.read_text("utf-8-sig"))
        if document["version"] > SIGNATURES_VERSION:
            raise BundleError(f"{path} was written by a newer release. Upgrade xssguard.")
        return {name: base64.b64decode(text) for name, text in document["signatures"].items()}
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise BundleError(f"{path} is damaged. Fetch it again, or remove it and sign.") from error


def read_public_key(path: Path) -> Ed25519PublicKey:
    problem = f"{path} is not an Ed25519 public key in PEM form. Name keygen's .pub file."
    try:
        key = serialization.load_pem_public_key(read_text(path).encode())
    except (ValueError, UnsupportedAlgorithm) as error:
        raise ConfigError(problem) from error
    if not isinstance(key, Ed25519PublicKey):
        raise ConfigError(problem)
    return key


def read_private_key(path: Path) -> Ed25519PrivateKey:
    problem = f"{path} is not an unencrypted Ed25519 private key. Name keygen's .key file."
    try:
        key = serialization.load_pem_private_key(read_text(path).encode(), password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm) as error:
        raise ConfigError(problem) from error
    if not isinstance(key, Ed25519PrivateKey):
        raise ConfigError(problem)
    return key
