"""What Gaussian releases cost, in Rényi differential privacy."""

import math
from collections.abc import Iterable
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import binom, logsumexp

from xssguard.federation.errors import BUDGET_SPENT, RefusalError
from xssguard.federation.protocol.settings import LEAST_NOISE, MOST_NOISE

ORDERS = (2, 3, 4, 5, 6, 8, 10, 12, 16, 24, 32, 48)
Costs = NDArray[np.float64]


class Allowance:
    """What may be spent, at one order that follows from ε and δ alone.

    Keeping to one order keeps the bound valid although each release's noise is chosen after those
    before it.
    """

    def __init__(self, epsilon: float, delta: float) -> None:
        allowed = epsilon - _conversions(delta)
        # Gaussian noise costs in proportion to the order, so this one buys the most.
        self._order = int(np.argmax(allowed / ORDERS))
        self.whole = float(allowed[self._order])

    def used_by(self, costs: Costs) -> float:
        return float(costs[self._order])

    def noise_for(self, amount: float, sampling_rate: float = 1.0) -> float:
        """The least noise at which one step costs no more than `amount`."""

        def excess(noise: float) -> float:
            return self.used_by(step_cost(sampling_rate, noise)) - amount

        if excess(LEAST_NOISE) <= 0:
            return LEAST_NOISE
        if excess(MOST_NOISE) > 0:
            raise RefusalError(BUDGET_SPENT)
        # Rounded up, so that the root finder's tolerance can never overspend.
        return math.ceil(float(brentq(excess, LEAST_NOISE, MOST_NOISE)) * 1e6 + 1) / 1e6


@cache
def step_cost(sampling_rate: float, noise: float) -> Costs:
    """At each order. `noise` is the deviation, as a multiple of what one value can change."""
    if sampling_rate == 1:
        return np.array([order / (2 * noise**2) for order in ORDERS])
    return np.array([_sampled_cost(sampling_rate, noise, order) for order in ORDERS])


def _sampled_cost(rate: float, noise: float, order: int) -> float:
    """Mironov et al. (2019). Opacus has it too, but loads for longer than a reply may take."""
    k = np.arange(order + 1)
    chances = np.log(binom(order, k)) + k * math.log(rate) + (order - k) * math.log1p(-rate)
    return max(0.0, float(logsumexp(chances + k * (k - 1) / (2 * noise**2))) / (order - 1))


def total(costs: Iterable[Costs]) -> Costs:
    return sum(costs, np.zeros(len(ORDERS)))


def to_epsilon(costs: Costs, delta: float) -> float:
    return max(0.0, float((costs + _conversions(delta)).min())) if costs.any() else 0.0


def _conversions(delta: float) -> Costs:
    """What ε adds to the Rényi divergence (Balle et al., 2020)."""
    orders = np.array(ORDERS)
    conversions: Costs = np.log1p(-1 / orders) - np.log(delta * orders) / (orders - 1)
    return conversions
