"""Randomness that privacy rests on. It comes from the operating system, and takes no seed."""

import os

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri


def uniform(count: int) -> NDArray[np.float64]:
    """Strictly between 0 and 1."""
    bits = np.frombuffer(os.urandom(8 * count), np.uint64) >> np.uint64(12)
    return (bits + 0.5) / 2.0**52


def normal(count: int) -> NDArray[np.float64]:
    draws: NDArray[np.float64] = ndtri(uniform(count))
    return draws


def discrete_normal(count: int, deviation: float) -> NDArray[np.int64]:
    """OpenDP's exact sampler. The sum of several such draws is as good as one wider draw.

    Kairouz et al. (2021) bound the difference by a term that vanishes for deviations over 2.
    """
    from opendp.domains import atom_domain, vector_domain
    from opendp.measurements import make_gaussian
    from opendp.metrics import l2_distance
    from opendp.mod import enable_features

    enable_features("contrib")
    noisy = make_gaussian(vector_domain(atom_domain(T="i32")), l2_distance(T="i32"), deviation)
    return np.array(noisy([0] * count), np.int64)
