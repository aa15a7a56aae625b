"""What can go wrong in a federation."""

from xssguard.errors import XssGuardError

FAILED = "it failed; the site's own log says why"
BUDGET_SPENT = "its privacy budget is spent"


class FederationError(XssGuardError):
    """A federation cannot be set up, reached or trained."""


class RefusalError(FederationError):
    """A site declines a request. The message is sent, so it never depends on the site's data."""


class SumFailedError(FederationError):
    """Too few sites finished a sum for it to be opened."""


class BudgetsSpentError(FederationError):
    """Too few sites have any privacy budget left for another round."""
