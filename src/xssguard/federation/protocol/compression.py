"""Weight, sparsify and quantise an update, so that a group's updates add up in a small ring."""

import math
import statistics

import numpy as np
from numpy.typing import NDArray

from xssguard.federation.protocol.masks import Ring, ring_type
from xssguard.federation.protocol.messages import Terms

Vector = NDArray[np.float32]
# Only sizes the range. Each site works out its real noise from its own ledger.
_TYPICAL_NOISE = 1.5
# About the size below which privacy noise outweighs sampling noise.
_NOISE_IN_VALUES = 1000


def effective_sizes(terms: Terms) -> dict[str, float]:
    """Eq. 4's sizes, none above the cap times the median.

    Under differential privacy a small site's update is mostly noise, so each site counts in
    inverse proportion to its variance. For large sites that is eq. 4 again.
    """
    cap = terms.plan.weight_cap * statistics.median(terms.roster.values())
    drowned = _NOISE_IN_VALUES if terms.plan.differential_privacy else 0
    capped = {name: min(size, cap) for name, size in terms.roster.items()}
    return {name: size**2 / (size + drowned) for name, size in capped.items()}


def site_weights(terms: Terms) -> dict[str, float]:
    """With a mean of 1."""
    sizes = effective_sizes(terms)
    mean = statistics.fmean(sizes.values())
    return {name: size / mean for name, size in sizes.items()}


class Codec:
    """Follows from the terms alone, so all sites of a sum share coordinates and scale."""

    def __init__(self, terms: Terms, length: int) -> None:
        plan = terms.plan
        self._length, self._ring = length, ring_type(terms)
        # A window moves round one shuffle, so every coordinate has its turn.
        kept = plan.kept(length)
        shuffled = np.random.RandomState(terms.seed).permutation(length)
        self.coordinates = np.roll(shuffled, -kept * terms.round % length)[:kept]
        # The whole roster at its limit still cannot wrap the sum round.
        self.levels = (2 ** (plan.bits - 1) - 1) // len(terms.roster)
        # Wider rings spend a quarter of their extra bits on range, the rest on precision.
        self.limit = _expected_range(terms, length) * 2 ** ((plan.bits - 8) / 4)
        self.step = self.limit / self.levels

    def encode(self, update: Vector, rng: np.random.Generator) -> tuple[Ring, Vector]:
        """The integers to send, and what they leave out, to be added to the next update."""
        scaled = update[self.coordinates].astype(np.float64) / self.step
        rounded = np.floor(scaled + rng.random(len(scaled)))
        integers = np.clip(rounded, -self.levels, self.levels).astype(self._ring)
        # Unbounded, the remainder would go on pushing long after the gradient has turned.
        most = self.limit * self._length / len(self.coordinates)
        return integers, np.clip(update - self.decode(integers), -most, most)

    def decode(self, integers: Ring) -> Vector:
        update = np.zeros(self._length, np.float32)
        update[self.coordinates] = integers * self.step
        return update


def _expected_range(terms: Terms, length: int) -> float:
    """How far one coordinate moves in a round, judged from public settings only."""
    plan = terms.plan
    if not plan.differential_privacy:
        # Adam moves a coordinate by about its rate at most in each step.
        return 1.5 * plan.learning_rate * plan.local_steps + 3 * plan.update_noise
    signal, noise = (
        plan.local_steps / math.sqrt(length),
        _TYPICAL_NOISE * math.sqrt(plan.local_steps),
    )
    batches = {name: plan.sampling_rate(size) * size for name, size in terms.roster.items()}
    widest = max(w * (signal + noise / batches[name]) for name, w in site_weights(terms).items())
    return 2 * plan.private_learning_rate * plan.clip_norm * widest + 3 * plan.update_noise
