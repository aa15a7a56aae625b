"""Reading and extending the certificates that FLARE makes."""

import zipfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, load_pem_private_key

from xssguard.federation.errors import FederationError

_LIFE = timedelta(days=1095)


def certificate_in(approval: Path) -> bytes:
    with zipfile.ZipFile(approval) as archive:
        return archive.read(next(name for name in archive.namelist() if name.endswith(".crt")))


def is_same(one: bytes, other: bytes) -> bool:
    """Of a chain, the first counts."""
    try:
        return x509.load_pem_x509_certificate(one) == x509.load_pem_x509_certificate(other)
    except ValueError:
        return False


def expiry(certificate: bytes) -> datetime:
    return x509.load_pem_x509_certificate(certificate).not_valid_after_utc


def extended(certificate: bytes, authority: Path) -> bytes:
    """The same certificate with a new term, which ends no later than the root's."""
    old = x509.load_pem_x509_certificate(certificate)
    key = load_pem_private_key((authority / "rootCA.key").read_bytes(), password=None)
    if not isinstance(key, RSAPrivateKey):
        raise FederationError(f"{authority} is not the authority that `federate create` made.")
    builder = x509.CertificateBuilder(
        issuer_name=old.issuer,
        subject_name=old.subject,
        public_key=old.public_key(),
        serial_number=x509.random_serial_number(),
        extensions=list(old.extensions),
    )
    end = min(datetime.now(UTC) + _LIFE, expiry((authority / "rootCA.pem").read_bytes()))
    dated = builder.not_valid_before(old.not_valid_before_utc).not_valid_after(end)
    return dated.sign(key, SHA256()).public_bytes(Encoding.PEM)
