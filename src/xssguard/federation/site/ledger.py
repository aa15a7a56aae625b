"""A site's privacy ledger: what it has spent, for good, and the noise that it can afford.

Training values and held-out values are disjoint, so each account has the whole budget. Spending
is limited at one Rényi order that follows from ε and δ alone. That keeps the bound valid although
each round's noise is chosen after the rounds before it.
"""

import math
import warnings
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from opacus.accountants.analysis import rdp
from scipy.optimize import brentq

from xssguard.federation.errors import BUDGET_SPENT, FederationError, RefusalError
from xssguard.federation.protocol.messages import Terms
from xssguard.federation.protocol.settings import Plan, Privacy
from xssguard.federation.site.ledger_file import Charge, LedgerFile
from xssguard.federation.storage import locked, read_model, write_model

Account = Literal["update", "vote"]
ORDERS = (2, 3, 4, 5, 6, 8, 12, 16, 24, 32, 48)
_LEAST_NOISE, _MOST_NOISE = 0.5, 1e5
# Less than this share of the budget buys nothing but noise.
_CRUMBS = 1e-4


class Ledger:
    def __init__(self, path: Path, privacy: Privacy) -> None:
        self._path, self._privacy = path, privacy
        allowances = [privacy.epsilon - _conversion(order, privacy.delta) for order in ORDERS]
        # Gaussian noise costs in proportion to the order, so this one buys the most steps.
        self._order = max(range(len(ORDERS)), key=lambda i: allowances[i] / ORDERS[i])
        self._budget = allowances[self._order]

    def charges(self) -> tuple[Charge, ...]:
        try:
            return read_model(self._path, LedgerFile).charges
        except FileNotFoundError as error:
            raise FederationError(
                f"{self._path} is missing, so what this site has spent is unknown. Restore it."
            ) from error

    def epsilon(self) -> float | None:
        """None once anything has left without noise: no bound holds then."""
        charges = self.charges()
        if any(not charge.noise for charge in charges):
            return None
        spent = [_cost(c for c in charges if c.account == name) for name in ("update", "vote")]
        if not charges:
            return 0.0
        with warnings.catch_warnings(action="ignore"):
            epsilon, _ = rdp.get_privacy_spent(
                orders=ORDERS, rdp=np.maximum(*spent), delta=self._privacy.delta
            )
        return max(0.0, float(epsilon))

    def allowance(self, account: Account, run: str, plan: Plan) -> float:
        """What the run may still spend."""
        charges = [c for c in self.charges() if c.account == account and c.noise]
        in_all = self._budget - _cost(charges)[self._order]
        by_run = _cost(c for c in charges if c.run == run)[self._order]
        left = float(min(in_all, plan.budget_share * self._budget - by_run))
        if left < _CRUMBS * self._budget:
            raise RefusalError(BUDGET_SPENT)
        return left

    def debit(self, terms: Terms, sampling_rate: float, steps: int) -> float:
        """Record one release on disk, and return the noise multiplier that it must use."""
        with locked(self._path.parent):
            noise = 0.0
            if terms.plan.differential_privacy:
                rounds_left = max(1, terms.plan.rounds - terms.round + 1)
                share = self.allowance(terms.purpose, terms.run, terms.plan) / rounds_left
                noise = _noise_for(share / steps, sampling_rate, ORDERS[self._order])
            charge = Charge(
                account=terms.purpose,
                run=terms.run,
                round=terms.round,
                noise=noise,
                sampling_rate=sampling_rate,
                steps=steps,
            )
            write_model(self._path, LedgerFile(charges=(*self.charges(), charge)))
        return noise


def _conversion(order: int, delta: float) -> float:
    """What ε adds to the Rényi divergence (Balle et al., 2020), as Opacus converts it."""
    return math.log1p(-1 / order) - (math.log(delta) + math.log(order)) / (order - 1)


def _cost(charges: Iterable[Charge]) -> NDArray[np.float64]:
    costs = (c.steps * _step_cost(c.sampling_rate, c.noise) for c in charges)
    return sum(costs, np.zeros(len(ORDERS)))


@cache
def _step_cost(sampling_rate: float, noise: float) -> NDArray[np.float64]:
    return np.array(
        rdp.compute_rdp(q=sampling_rate, noise_multiplier=noise, steps=1, orders=ORDERS)
    )


def _noise_for(cost: float, sampling_rate: float, order: int) -> float:
    def excess(noise: float) -> float:
        found = rdp.compute_rdp(q=sampling_rate, noise_multiplier=noise, steps=1, orders=[order])
        return float(found[0]) - cost

    if excess(_LEAST_NOISE) <= 0:
        return _LEAST_NOISE
    if excess(_MOST_NOISE) > 0:
        raise RefusalError(BUDGET_SPENT)
    # Rounded up, so that the root finder's tolerance can never overspend.
    return math.ceil(float(brentq(excess, _LEAST_NOISE, _MOST_NOISE)) * 1e6 + 1) / 1e6
