"""A site, built from its folder."""

from functools import partial

from xssguard.federation.folders import SiteFolder
from xssguard.federation.site.ledger import Ledger
from xssguard.federation.site.participant import Site
from xssguard.federation.site.review import review
from xssguard.federation.site.values import prepare_site_data
from xssguard.learn.data.importing.reviews import read_with_reviews


def open_site(folder: SiteFolder) -> Site:
    settings = folder.settings
    data = prepare_site_data(read_with_reviews(folder.data_files()))
    ledger = Ledger(folder.ledger, settings.privacy)
    return Site(settings, folder.identity(), data, ledger, partial(review, folder, data.held_out))
