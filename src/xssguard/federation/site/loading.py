"""A site, built from its folder."""

from functools import partial

from xssguard.federation.folders import SiteFolder
from xssguard.federation.site.ledger import Ledger
from xssguard.federation.site.offers import keep_offer
from xssguard.federation.site.participant import Site
from xssguard.federation.site.values import SiteData, prepare_site_data
from xssguard.learn.data.files import read_rows
from xssguard.learn.data.importing.reviews import read_with_reviews

_FARTHEST_FROM_DECLARED = 3


def open_site(folder: SiteFolder) -> Site:
    settings = folder.settings
    ledger = Ledger(folder.ledger, settings.privacy)
    load, keep = partial(read_site_data, folder), partial(keep_offer, folder)
    return Site(settings, folder.identity(), load, ledger, keep)


def read_site_data(folder: SiteFolder) -> SiteData:
    privacy = folder.settings.privacy
    not_private = (row for path in privacy.not_private for row in read_rows(folder.path / path))
    data = prepare_site_data(read_with_reviews(folder.data_files()), not_private)
    Ledger(folder.ledger, privacy).migrate(value.digest for value in data.values)
    return data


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
    if max(held, declared) > _FARTHEST_FROM_DECLARED * min(held, declared):
        lines.append(
            f"Warning: site.toml declares {declared:,} values, and the site holds {held:,}. Set "
            "declared_values near that. It sets how long a reply takes and, for the hybrid, the "
            "site's weight and noise."
        )
    return lines
