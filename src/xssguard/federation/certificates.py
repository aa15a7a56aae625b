"""Reading the certificates that FLARE makes."""

import zipfile
from datetime import datetime
from pathlib import Path

from cryptography import x509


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
