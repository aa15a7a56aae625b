"""A site, built from its folder."""

from functools import partial

from xssguard.federation.folders import SiteFolder
from xssguard.federation.ledger import Ledger
from xssguard.federation.review import review
from xssguard.federation.site import Site
from xssguard.federation.values import prepare_site_data
from xssguard.learn.importing.reviews import read_with_reviews


def open_site(folder: SiteFolder) -> Site:
    settings = folder.settings
    data = prepare_site_data(read_with_reviews(folder.data_files()))
    ledger = Ledger(folder.ledger, settings.privacy)
    return Site(settings, folder.identity(), data, ledger, partial(review, folder, data.held_out))
