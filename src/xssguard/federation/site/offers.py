"""Offers wait here, one for each run, until the site tests them in its own time."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path

from xssguard.atomic import write_atomically
from xssguard.detect.model.signing import read_public_key
from xssguard.federation.errors import FederationError, RefusalError
from xssguard.federation.folders import SiteFolder
from xssguard.federation.protocol import messages as m
from xssguard.federation.storage import locked
from xssguard.signatures import Purpose


def keep_offer(site: SiteFolder, offer: m.Offer) -> None:
    """The same offer may come again, since the coordinator may have missed the reply."""
    key = read_public_key(site.coordinator_key)
    if not Purpose.OFFER.is_signed(key, offer.statement(), offer.signature):
        raise RefusalError("the offer is not signed with the coordinator's key")
    site.offers.mkdir(exist_ok=True)
    receipt = site.offers / f"{offer.run}.receipt"
    if not receipt.exists():
        write_atomically(receipt.with_suffix(".waiting"), m.pack(offer))
        write_atomically(receipt, offer.statement())
    elif receipt.read_bytes() != offer.statement():
        raise RefusalError("it has had that run's offer")


def deciding(site: SiteFolder) -> AbstractContextManager[None]:
    """The lock under which an offer is tested, installed or rejected."""
    site.offers.mkdir(exist_ok=True)
    return locked(site.offers)


def waiting_files(site: SiteFolder) -> list[Path]:
    """Oldest first."""
    return sorted(site.offers.glob("*.waiting"), key=lambda path: path.stat().st_mtime_ns)


def take_offers(site: SiteFolder) -> Iterator[m.Offer]:
    """Each is removed once the caller has dealt with it."""
    for path in waiting_files(site):
        try:
            offer = m.unpack_request(path.read_bytes())
        except ValueError:
            offer = None
        if not isinstance(offer, m.Offer):
            raise FederationError(f"{path} is damaged, or from another release. Remove it.")
        yield offer
        path.unlink()
