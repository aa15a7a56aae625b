"""A site, built from its folder."""

from functools import partial
from itertools import chain

from xssguard.federation.folders import SiteFolder
from xssguard.federation.site.ledger import Ledger
from xssguard.federation.site.offers import keep_offer
from xssguard.federation.site.participant import Site
from xssguard.federation.site.values import SiteData, every_digest, prepare_site_data
from xssguard.learn.data.importing.reviews import data_set_files, read_unreviewed, read_with_reviews

_FARTHEST_FROM_DECLARED, _FEW = 3, 10


def open_site(folder: SiteFolder) -> Site:
    settings = folder.settings
    ledger = Ledger(folder.ledger, settings.privacy)
    load, keep = partial(read_site_data, folder), partial(keep_offer, folder)
    return Site(settings, folder.identity(), load, ledger, keep)


def read_site_data(folder: SiteFolder) -> SiteData:
    privacy = folder.settings.privacy
    files = [file for path in privacy.not_private for file in data_set_files(folder.path / path)]
    rows, not_private = read_with_reviews(folder.data_files()), read_with_reviews(files)
    unreviewed = read_unreviewed(folder.data_files())
    Ledger(folder.ledger, privacy).migrate(every_digest(chain(rows, not_private, unreviewed)))
    return prepare_site_data(rows, not_private)


def describe_data(folder: SiteFolder, data: SiteData) -> list[str]:
    """What the site has to teach with, and whether its declared size is far out."""
    used = Ledger(folder.ledger, folder.settings.privacy).read().values or {}
    missed = [value for value in data.passed if value.label]
    private = [value for value in missed if value.is_private]
    held, declared = len(data.values), folder.settings.declared_values
    lines = [
        f"Data: {held:,} labelled values, of which {len(missed):,} are attacks that the bundled "
        f"model misses ({sum(value.digest not in used for value in private):,} private and unused, "
        f"{len(missed) - len(private):,} not private)."
    ]
    if max(held, declared) > _FARTHEST_FROM_DECLARED * max(min(held, declared), _FEW):
        lines.append(
            f"Warning: site.toml declares {declared:,} values, and the site holds {held:,}. Set "
            f"declared_values near {max(held, _FEW):,}. It sets how long a reply takes and, for "
            "the hybrid, the site's weight and noise."
        )
    return lines
