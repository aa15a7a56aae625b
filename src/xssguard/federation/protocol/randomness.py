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
